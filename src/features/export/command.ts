import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { PLANNING } from '../../runtime/parameters.ts';

const COMMANDS = {
  export: {
    summary: 'Write the chosen plan as a CMake project with a C interface (no GPU needed)',
    parameters: {
      ...PLANNING,
      out: {
        type: 'string',
        writes: 'folder',
        required: true,
        value: 'dir',
        help: 'The folder to write',
      },
      force: { type: 'flag', help: 'Write into a folder that is not empty' },
    },
    examples: ['kw export gemm --tier h100 --shape m=4096,n=4096,k=4096 --out gemm-4096'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  export: async () => (await import('./export.ts')).exportProject,
});
