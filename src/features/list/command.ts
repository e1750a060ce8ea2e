import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { OPERATOR } from '../../runtime/parameters.ts';

const COMMANDS = {
  list: {
    summary:
      'List the built-in operators, those declared here and the tiers, or describe one operator',
    parameters: { operator: { ...OPERATOR.operator, required: false } },
    examples: ['kw list', 'kw list gemm'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  list: async () => (await import('./list.ts')).list,
});
