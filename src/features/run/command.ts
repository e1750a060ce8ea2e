import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { BUILDING, COMPILER_FLAG, DEVICE, ON, OUTPUT } from '../../runtime/parameters.ts';

const COMMANDS = {
  run: {
    summary: 'Build a whole CUDA program and run it, checked, with or without a GPU',
    parameters: {
      files: {
        type: 'list',
        positional: true,
        required: true,
        value: 'file.cu',
        runsPrograms: true,
        help: 'Its source files',
      },
      args: { type: 'list', afterDashes: true, help: "The program's own arguments" },
      ...BUILDING,
      ...COMPILER_FLAG,
      device: DEVICE.device,
      tier: {
        type: 'string',
        value: 'name',
        help: 'The GPU that the cpu device acts as (default: a100), or that the real one must be',
      },
      timeout: {
        ...DEVICE.timeout,
        help: 'Limit for one kernel run (default: 30 on a GPU; on cpu, 30 without finishing a block)',
      },
      sanitize: {
        type: 'flag',
        help: 'On a GPU, run it under compute-sanitizer. The cpu device always checks',
      },
      unchecked: {
        type: 'flag',
        help: 'On the cpu device, judge no accesses, and run several times faster',
      },
      profile: {
        type: 'flag',
        help: "On the cpu device, count each source line's memory transactions",
      },
      trace: {
        type: 'string',
        writes: 'folder',
        value: 'dir',
        help: "Record each launch's arguments and buffers in this new folder, for `kw diff`",
      },
      ...ON,
      ...OUTPUT,
    },
    examples: [
      'kw run examples/dot/dot.cu',
      'kw run main.cu kernels.cu -I include -D TILE=32 -- 1024',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, { run: async () => (await import('./run.ts')).run });
