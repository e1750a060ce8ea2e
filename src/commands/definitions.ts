/** Every command's parameters and examples. Keep this file's imports light. */
import type { Command, InputOf } from './command.ts';
import { DEVICE, OPERATOR, OUTPUT, PEERS, PLANNING, RUNNING, TIMING } from './parameters.ts';

const LEDGER = {
  type: 'string',
  value: 'file',
  help: 'The ledger (default: ledger.jsonl in the output folder)',
} as const;

const FORMAT = {
  type: 'string',
  choices: ['text', 'markdown'],
  help: 'How to print the record',
} as const;
const LIMIT = {
  limit: { type: 'integer', min: 1, value: 'n', help: 'The most rows to give' },
  ...OUTPUT,
} as const;
const SESSION = {
  type: 'string',
  positional: true,
  required: true,
  help: "A session's id, the start of one, or `latest`",
} as const;
const LAUNCH = {
  type: 'integer',
  min: 0,
  value: 'n',
  help: 'The launch, from 0 (default: the longest)',
} as const;

export const COMMANDS = {
  list: {
    summary: 'List the operators and tiers, or describe one operator',
    parameters: { operator: { ...OPERATOR.operator, required: false } },
    examples: ['kw list', 'kw list gemm'],
  },
  init: {
    summary: 'Write a declaration for a CUDA file',
    parameters: {
      file: {
        type: 'string',
        positional: true,
        required: true,
        value: 'file.cu',
        help: 'The file that has the kernels',
      },
      kernel: {
        type: 'list',
        value: 'name',
        help: 'Declare this kernel (repeatable; default: the first, and those like it)',
      },
      force: { type: 'flag', help: 'Replace an existing declaration' },
    },
    examples: ['kw init scale.cu'],
  },
  check: {
    summary: 'Check every variant against the reference',
    parameters: {
      ...RUNNING,
      sanitize: { type: 'flag', help: 'Also run compute-sanitizer, which names source lines' },
      sanitizeTool: {
        type: 'list',
        choices: ['memcheck', 'racecheck', 'synccheck'],
        help: 'Run only this sanitizer tool (repeatable)',
      },
    },
    examples: ['kw check gemm --shape m=100,n=72,k=40', 'kw check scale.kernel.ts --sanitize'],
  },
  bench: {
    summary: 'Check, then time beside the peers',
    parameters: { ...RUNNING, ...PEERS, ...TIMING },
    examples: [
      'kw bench gemm --shape m=4096,n=4096,k=4096,dtype=bf16',
      'kw bench gemm --variant all',
    ],
  },
  suite: {
    summary: 'Check and time a grid of workloads',
    parameters: {
      operators: {
        type: 'list',
        positional: true,
        value: 'op',
        help: 'Built-in operators (default: all that the preset has)',
      },
      preset: {
        type: 'string',
        choices: ['smoke', 'llama3-8b', 'llama3-70b', 'qwen2.5-7b'],
        help: "A model's sizes (default: smoke)",
      },
      batch: { type: 'string', value: 'n,...', help: 'Sequences' },
      length: { type: 'string', value: 'n,...', help: 'Tokens in each sequence' },
      vocab: { type: 'string', value: 'n,...', help: 'Vocabulary sizes' },
      dtype: { type: 'string', value: 'name,...', help: 'Element types (default: bf16)' },
      file: {
        type: 'string',
        value: 'file',
        help: 'Workloads, one `operator k=v,...` a line, in place of the grid',
      },
      csv: {
        type: 'string',
        value: 'file|-',
        help: 'Also write the rows as CSV; with -, print them in place of the table',
      },
      ...DEVICE,
      ...TIMING,
    },
    examples: [
      'kw suite',
      'kw suite logp sample --preset llama3-8b --batch 1,8 --length 512,2048 --csv rows.csv',
    ],
  },
  inspect: {
    summary:
      'Show what the compiler made: registers, spills, occupancy, instructions (no GPU needed)',
    parameters: PLANNING,
    examples: [
      'kw inspect gemm --tier h100',
      'kw inspect scale.kernel.ts --tier rtx4090 --variant all',
    ],
  },
  compare: {
    summary: 'Keep or revert: against a git revision or a variant, or between two saved runs',
    parameters: {
      ...RUNNING,
      operator: {
        ...OPERATOR.operator,
        value: 'op|before.json',
        help: 'The operator, or the earlier saved benchmark',
      },
      other: {
        type: 'string',
        positional: true,
        value: 'after.json',
        help: 'The later saved benchmark',
      },
      against: { type: 'string', value: 'rev|variant', help: 'The baseline' },
      threshold: {
        type: 'number',
        min: 0,
        value: 'percent',
        help: 'The least difference that counts (default: 1; 3 for saved runs; 5 on cpu)',
      },
      ...TIMING,
      evidence: {
        type: 'string',
        value: 'session',
        help: 'The profile that prompted the change; adds a ledger entry',
      },
      note: { type: 'string', value: 'text', help: 'What was changed; adds a ledger entry' },
      ledger: LEDGER,
    },
    examples: [
      'kw compare scale.kernel.ts --against HEAD',
      'kw compare gemm --against naive',
      'kw compare before.json after.json',
    ],
  },
  ledger: {
    summary: 'Print the record of decisions, as Markdown',
    parameters: { ledger: LEDGER, ...LIMIT },
    examples: ['kw ledger'],
  },
  profile: {
    summary: 'Find the bottleneck, its source lines, and the next change',
    parameters: {
      ...RUNNING,
      operator: { ...OPERATOR.operator, required: false },
      program: {
        type: 'list',
        afterDashes: true,
        help: 'A program to profile, with its arguments',
      },
      import: {
        type: 'list',
        variadic: true,
        value: 'file',
        help: 'Read exports of ncu, `nsys stats` or the PyTorch profiler',
      },
      kernel: { type: 'string', value: 'regex', help: 'For a program: only kernels of this name' },
      launches: {
        type: 'integer',
        min: 1,
        value: 'n',
        help: 'For a program: how many launches (default: 10)',
      },
      skip: {
        type: 'integer',
        min: 0,
        value: 'n',
        help: 'For a program: matching launches to pass over first',
      },
      decimal: {
        type: 'string',
        choices: ['point', 'comma'],
        help: "An import's decimal mark, where its numbers do not show it",
      },
      cache: TIMING.cache,
      format: FORMAT,
      ...LIMIT,
    },
    examples: [
      'kw profile gemm --shape m=2048',
      'kw profile --kernel softmax -- python train.py',
      'kw profile --import raw.csv source.csv',
    ],
  },
  'session list': {
    summary: 'List the stored captures',
    parameters: LIMIT,
    examples: ['kw session list'],
  },
  'session show': {
    summary: "Show a capture's evidence, or one launch's",
    parameters: {
      session: SESSION,
      launch: { ...LAUNCH, help: 'Only this launch, from 0' },
      format: FORMAT,
      ...LIMIT,
    },
    examples: ['kw session show latest --launch 0'],
  },
  'session find': {
    summary: 'Find launches by kernel name',
    parameters: {
      pattern: {
        type: 'string',
        positional: true,
        help: 'Text that the name contains (default: any)',
      },
      session: { type: 'string', value: 'id', help: 'Look in this session only' },
      ...LIMIT,
    },
    examples: ['kw session find transpose'],
  },
  'session lines': {
    summary: "Show a launch's source lines by cost, or one line's instructions",
    parameters: {
      session: SESSION,
      launch: LAUNCH,
      line: { type: 'string', value: '[file:]n', help: "Show this line's instructions" },
      ...LIMIT,
    },
    examples: ['kw session lines latest --launch 0 --line 14'],
  },
  'session metrics': {
    summary: "Show a launch's metrics, in base units",
    parameters: {
      session: SESSION,
      pattern: { type: 'string', positional: true, help: 'Text that the names contain' },
      launch: LAUNCH,
      ...LIMIT,
    },
    examples: ['kw session metrics latest dram__bytes'],
  },
  'session diff': {
    summary: 'Set a launch of two sessions side by side',
    parameters: { before: SESSION, after: SESSION, launch: LAUNCH, ...OUTPUT },
    examples: ['kw session diff 3f2a latest'],
  },
  'session remove': {
    summary: 'Delete stored captures',
    parameters: { sessions: { ...SESSION, type: 'list' }, ...OUTPUT },
    examples: ['kw session remove latest'],
  },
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

export type CommandName = keyof typeof COMMANDS;
export type Input<N extends CommandName> = InputOf<(typeof COMMANDS)[N]['parameters']>;

/** Commands of two words, by their first. `default` runs when the second is left out. */
export const GROUPS: Record<string, { summary: string; default?: string }> = {
  session: { summary: 'Ask more of a stored profile (no GPU needed)', default: 'list' },
  spec: { summary: 'Explain and verify tuning specs' },
};
