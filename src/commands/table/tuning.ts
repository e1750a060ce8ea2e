/** The commands that search, explain and ship plans. */
import type { Command } from '../command.ts';
import { PLANNING, RUNNING, TIMING } from '../parameters.ts';

export const TUNING_COMMANDS = {
  tune: {
    summary: 'Search variants and knobs, and write the winners into a spec',
    parameters: {
      ...RUNNING,
      results: {
        type: 'list',
        positional: true,
        value: 'shard.json',
        help: 'With --merge: the results of the shards',
      },
      device: {
        ...RUNNING.device,
        value: 'name,...',
        help: 'cuda[:N] or cpu; a list, or cuda:all, gives each GPU a worker',
      },
      timeout: { ...RUNNING.timeout, help: 'Limit for one kernel run (default: 3; 60 on cpu)' },
      out: {
        type: 'string',
        value: 'spec',
        help: 'The spec to write or merge into; with --shard, the result file',
      },
      shapesFrom: {
        type: 'string',
        value: 'file',
        help: 'Shapes, one a line, as KW_RECORD_SHAPES records them',
      },
      budget: {
        type: 'string',
        value: 'n|n%|time',
        help: 'For each shape: 40 candidates, 25% of them, or 90s (default: all)',
      },
      cache: TIMING.cache,
      shard: {
        type: 'string',
        value: 'I/N',
        help: 'Try only the I-th of N parts of the space, from 1',
      },
      merge: { type: 'flag', help: "Join shards' results; needs no GPU" },
      slurm: { type: 'flag', help: 'Run the shards as a Slurm job array, and merge them' },
      shards: { type: 'integer', min: 1, value: 'n', help: 'With --slurm: how many (default: 4)' },
      sbatch: {
        type: 'list',
        value: 'flag',
        runsPrograms: true,
        help: 'With --slurm: passed on to sbatch (repeatable)',
      },
    },
    examples: [
      'kw tune gemm --shape m=512,n=4096,k=4096 --budget 25% --out tuned.yaml',
      'kw tune gemm --merge shard-1.json shard-2.json --out tuned.yaml',
    ],
  },
  export: {
    summary: 'Write the chosen plan as a CMake project with a C interface (no GPU needed)',
    parameters: {
      ...PLANNING,
      out: { type: 'string', required: true, value: 'dir', help: 'The folder to write' },
      force: { type: 'flag', help: 'Write into a folder that is not empty' },
    },
    examples: ['kw export gemm --tier h100 --shape m=4096,n=4096,k=4096 --out gemm-4096'],
  },
  'spec explain': {
    summary: 'Show which rule wins for a shape, and why earlier ones do not (no GPU needed)',
    parameters: PLANNING,
    examples: ['kw spec explain gemm --tier h100 --shape m=512 --spec tuned.yaml'],
  },
  'spec verify': {
    summary: 'Find errors, and shadowed or stale rules, in specs',
    parameters: {
      files: {
        type: 'list',
        positional: true,
        required: true,
        value: 'file',
        help: 'Specs, in order of precedence',
      },
      operator: {
        type: 'list',
        value: 'declaration',
        help: 'An operator of your own that the rules name (repeatable)',
      },
    },
    examples: ['kw spec verify tuned.yaml --operator scale.kernel.ts'],
  },
  'spec schema': {
    summary: "Print the specs' JSON Schema, for editors",
    parameters: {},
    examples: ['kw spec schema'],
  },
} as const satisfies Record<string, Command>;
