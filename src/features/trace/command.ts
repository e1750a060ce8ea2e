import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import {
  DEVICE,
  LIMIT,
  runningOrProgram,
  SELECTION,
  TOLERANCES,
} from '../../runtime/parameters.ts';

const COMMANDS = {
  trace: {
    summary: "Record each launch's arguments and buffers, for `kw diff`",
    parameters: {
      ...runningOrProgram('A CUDA or SYCL program to record, with its arguments'),
      out: {
        writes: 'folder',
        type: 'string',
        value: 'dir',
        help: 'A new folder for the trace (default: one in the output folder)',
      },
      source: {
        type: 'list',
        value: 'file|dir',
        help: "The program's source, for names and lines, where it has no debug information (repeatable)",
      },
      noTensors: {
        type: 'flag',
        help: "Do not watch PyTorch's operations for their tensors' types, modules and lines",
      },
      budget: {
        type: 'string',
        value: 'size',
        help: 'Contents to store; later ones keep a hash and statistics (default: 1GB)',
      },
      kernel: { type: 'string', value: 'regex', help: 'Only kernels of this name' },
      skip: { type: 'integer', min: 0, value: 'n', help: 'Matching launches to pass over first' },
      launches: { type: 'integer', min: 1, value: 'n', help: 'The most launches to record' },
    },
    examples: [
      'kw trace gemm --shape m=64,n=64,k=64 --out before',
      'kw trace --kernel softmax --out before -- python train.py',
    ],
  },
  diff: {
    summary: 'Find the first launch at which two traces, or two CodePin logs, part (no GPU needed)',
    parameters: {
      a: { type: 'string', positional: true, required: true, help: 'The run that is trusted' },
      b: { type: 'string', positional: true, required: true, help: 'The other run' },
      ...TOLERANCES,
      epsilon: { type: 'string', value: 'file', help: "Tolerances in CodePin's format" },
      dtype: {
        type: 'string',
        value: 'name',
        help: 'What buffers of unknown type hold (default: compare their bytes)',
      },
      doubts: {
        type: 'flag',
        help: 'List what could not be compared, which is otherwise only counted',
      },
      csv: {
        writes: 'csv',
        type: 'string',
        value: 'file|-',
        help: 'Also write every launch as CSV; with -, print that in place of the text',
      },
      graph: {
        writes: 'graph',
        type: 'list',
        value: 'file',
        help: 'Write the data-flow graph as .svg, .dot or .txt (repeatable)',
      },
      ...LIMIT,
    },
    examples: [
      'kw diff before after --graph flow.svg',
      'kw diff CodePin_CUDA.json CodePin_SYCL.json --epsilon epsilon.json',
    ],
  },
  replay: {
    summary: 'Rerun a recorded launch on its recorded inputs, and compare the outputs',
    parameters: {
      trace: {
        type: 'string',
        positional: true,
        required: true,
        help: 'A trace of an operator or of the library',
      },
      launch: { type: 'integer', min: 0, required: true, value: 'n', help: 'The launch, from 0' },
      ...SELECTION,
      variant: {
        type: 'string',
        value: 'name',
        help: 'The variant to run (default: the recorded one)',
      },
      operator: {
        type: 'string',
        value: 'declaration',
        help: 'Where the declaration is now, if it has moved',
      },
      out: {
        type: 'string',
        writes: 'folder',
        value: 'dir',
        help: "A new folder for the replay's own trace",
      },
      ...TOLERANCES,
      ...DEVICE,
    },
    examples: ['kw replay before --launch 0 --device cpu --variant naive'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  trace: async () => (await import('./trace.ts')).trace,
  diff: async () => (await import('./diff.ts')).diff,
  replay: async () => (await import('./replay.ts')).replay,
});
