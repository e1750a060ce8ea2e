/** The commands of the loop: declare, check, time, compare. */
import type { Command } from '../command.ts';
import { DEVICE, LIMIT, OPERATOR, PEERS, PLANNING, RUNNING, TIMING } from '../parameters.ts';

const LEDGER = {
  type: 'string',
  value: 'file',
  help: 'The ledger (default: ledger.jsonl in the output folder)',
} as const;

export const KERNEL_COMMANDS = {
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
} as const satisfies Record<string, Command>;
