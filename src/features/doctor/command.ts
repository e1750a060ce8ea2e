import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { ON, OUTPUT } from '../../runtime/parameters.ts';

const COMMANDS = {
  doctor: {
    summary: 'Prove what works on this machine, and say what to mend',
    parameters: {
      device: {
        type: 'string',
        value: 'cuda[:N]|cpu',
        help: 'Where to run the proofs (default: KW_DEVICE, else an idle GPU)',
      },
      timeout: {
        type: 'number',
        min: 0.001,
        value: 'seconds',
        help: 'Limit for each probe (default: 60)',
      },
      ...ON,
      ...OUTPUT,
    },
    examples: ['kw doctor'],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  doctor: async () => (await import('./doctor.ts')).doctor,
});
