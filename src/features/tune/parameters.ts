import type { Parameter } from '../../runtime/command.ts';
import { RUNNING, SHAPES_FROM, TIMING } from '../../runtime/parameters.ts';

/** Apart from the command's entry, since a Slurm job repeats them. */
export const TUNING = {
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
    writes: ({ shard }) => (shard ? 'shard' : 'spec'),
    type: 'string',
    value: 'spec',
    help: 'The spec to write or merge into; with --shard, the result file',
  },
  ...SHAPES_FROM,
  budget: {
    type: 'string',
    value: 'n|n%|time',
    help: 'For each shape: 40 candidates, 25% of them, or 90s (default: all)',
  },
  fresh: { type: 'flag', help: 'Time everything again, changed or not' },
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
} as const satisfies Record<string, Parameter>;
