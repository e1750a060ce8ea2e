import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { PLANNING } from '../../runtime/parameters.ts';

const COMMANDS = {
  inspect: {
    summary:
      'Show what the compiler made: registers, spills, occupancy, instructions (no GPU needed)',
    parameters: PLANNING,
    examples: [
      'kw inspect gemm --tier h100',
      'kw inspect scale.kernel.ts --tier rtx4090 --variant all',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  inspect: async () => (await import('./inspect.ts')).inspect,
});
