import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { BUILDING } from '../../runtime/parameters.ts';

const COMMANDS = {
  init: {
    summary: 'Write a declaration for a CUDA file',
    parameters: {
      file: {
        writes: 'neighbour',
        type: 'string',
        positional: true,
        required: true,
        value: 'file.cu',
        help: 'The file that has the kernels',
      },
      kernel: {
        type: 'list',
        value: 'name',
        help: 'Declare this kernel or launcher (repeatable; default: the first launcher, else the first kernel, and those like it)',
      },
      ...BUILDING,
      force: { type: 'flag', help: 'Replace an existing declaration' },
    },
    examples: ['kw init scale.cu'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  init: async () => (await import('./init.ts')).init,
});
