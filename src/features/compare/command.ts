import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { LIMIT, OPERATOR, RUNNING, TIMING } from '../../runtime/parameters.ts';

const LEDGER = {
  type: 'string',
  value: 'file',
  help: 'The ledger (default: ledger.jsonl in the output folder)',
} as const;

const COMMANDS = {
  compare: {
    summary: 'Keep or revert: against a git revision or a variant, or between two saved runs',
    parameters: {
      ...RUNNING,
      operator: {
        ...OPERATOR.operator,
        value: 'op|before.json',
        help: 'The operator, or the earlier saved benchmark',
      },
      variant: { ...RUNNING.variant, help: 'The variant to race (default: those that changed)' },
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
      ledger: { ...LEDGER, writes: 'ledger' },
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

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  compare: async () => (await import('./compare.ts')).compare,
  ledger: async () => (await import('./ledger.ts')).ledger,
});
