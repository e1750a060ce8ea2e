import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { ON, OUTPUT } from '../../runtime/parameters.ts';

const COMMANDS = {
  validate: {
    summary: 'Qualify this machine, and print a Markdown report',
    parameters: {
      device: {
        type: 'string',
        value: 'cuda[:N]|cpu',
        help: 'What to validate (default: KW_DEVICE, else an idle GPU)',
      },
      out: {
        writes: 'markdown',
        type: 'string',
        value: 'file',
        help: 'Where to save the report (default: in the output folder)',
      },
      ...ON,
      ...OUTPUT,
    },
    examples: ['kw validate --out validation.md'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  validate: async () => (await import('./validate.ts')).validate,
});
