import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { TUNING } from './parameters.ts';

const COMMANDS = {
  tune: {
    summary: 'Search variants and knobs, and write the winners into a spec',
    parameters: TUNING,
    examples: [
      'kw tune gemm --shape m=512,n=4096,k=4096 --budget 25% --out tuned.yaml',
      'kw tune gemm --merge shard-1.json shard-2.json --out tuned.yaml',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  tune: async () => (await import('./tune.ts')).tune,
});
