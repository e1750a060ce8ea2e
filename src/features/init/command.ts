import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { BUILDING, COMPILER_FLAG } from '../../runtime/parameters.ts';

const COMMANDS = {
  init: {
    summary: 'Write a declaration for a CUDA or Triton file, or for one launch of a trace',
    parameters: {
      file: {
        writes: 'neighbour',
        type: 'string',
        positional: true,
        value: 'file.cu',
        help: 'The file that has the kernels',
      },
      kernel: {
        type: 'list',
        value: 'name',
        help: 'Declare this kernel or launcher (repeatable; default: the first launcher, else the first kernel, and those like it)',
      },
      from: {
        type: 'string',
        value: 'trace',
        help: 'Lift a launch out of this trace, with its inputs, and its outputs as the reference',
      },
      launch: { type: 'integer', min: 0, value: 'n', help: 'With --from: the launch, from 0' },
      ...BUILDING,
      ...COMPILER_FLAG,
      force: { type: 'flag', help: 'Replace an existing declaration' },
    },
    examples: ['kw init scale.cu', 'kw init --from before --launch 3'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  init: async () => (await import('./init.ts')).init,
});
