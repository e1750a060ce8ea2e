import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { PLANNING } from '../../runtime/parameters.ts';

const COMMANDS = {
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

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  'spec explain': async () => (await import('./spec.ts')).explain,
  'spec verify': async () => (await import('./spec.ts')).verify,
  'spec schema': async () => (await import('./spec.ts')).schema,
});
