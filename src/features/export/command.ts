import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { PLANNING } from '../../runtime/parameters.ts';

const COMMANDS = {
  export: {
    summary:
      'Write the chosen plan as a CMake project with a C interface, or as a PyTorch package (no GPU needed)',
    parameters: {
      ...PLANNING,
      out: {
        type: 'string',
        writes: 'folder',
        required: true,
        value: 'dir',
        help: 'The folder to write',
      },
      name: {
        type: 'string',
        value: 'prefix',
        help: "The library's name, and its functions' prefix (default: kw_ and the operator's)",
      },
      dynamic: {
        type: 'list',
        value: 'KEY=FROM..TO',
        help: 'Make this key an argument of the C function (repeatable)',
      },
      builds: {
        type: 'integer',
        min: 1,
        value: 'n',
        help: 'With --dynamic: the most sets of knobs to compile, beside those of rules (default: all)',
      },
      torch: { type: 'flag', help: 'Write a Python package that needs no Node, in place of C' },
      largeTest: { type: 'flag', help: 'Write the self-test even where its data is over 32 MB' },
      force: { type: 'flag', help: 'Write into a folder that is not empty' },
    },
    examples: [
      'kw export gemm --tier h100 --shape m=4096,n=4096,k=4096 --out gemm-4096',
      'kw export gemm --shape n=4096,k=4096 --dynamic m=1..16384 --out gemm-any-m',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  export: async () => (await import('./export.ts')).exportProject,
});
