import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { COMPILER_FLAG, PLANNING } from '../../runtime/parameters.ts';

const COMMANDS = {
  inspect: {
    summary:
      'Show what the compiler made: registers, spills, occupancy, instructions (no GPU needed)',
    parameters: {
      ...PLANNING,
      operator: {
        ...PLANNING.operator,
        value: 'op|file.cu',
        help: "A built-in operator's name, a declaration's path, or a CUDA file",
      },
      kernel: {
        type: 'list',
        value: 'text',
        help: 'For a file: only kernels whose name has this text, or this template instance (repeatable)',
      },
      ...COMPILER_FLAG,
      emit: {
        type: 'string',
        choices: ['ptx', 'sass'],
        help: 'Print the code, with its source lines',
      },
      against: {
        type: 'string',
        value: 'rev',
        help: 'Show what has changed since this git revision',
      },
      limit: {
        type: 'integer',
        min: 1,
        value: 'n',
        help: 'For a file: the most instances of one template (default: 4)',
      },
    },
    examples: [
      'kw inspect gemm --tier h100',
      'kw inspect scale.cu --emit sass',
      'kw inspect scale.cu --tier mi300x',
      'kw inspect scale.cu --against HEAD',
      'kw inspect scale.kernel.ts --tier rtx4090 --variant all',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  inspect: async () => (await import('./inspect.ts')).inspect,
});
