import { type Command, entries, type InputOf } from '../../runtime/command.ts';
import { PEERS, RUNNING, SHAPES_FROM, TIMING } from '../../runtime/parameters.ts';

const COMMANDS = {
  bench: {
    summary: 'Check, then time beside the peers',
    parameters: { ...RUNNING, ...SHAPES_FROM, ...PEERS, ...TIMING },
    examples: [
      'kw bench gemm --shape m=4096,n=4096,k=4096,dtype=bf16',
      'kw bench gemm --variant all',
      'kw bench gemm --shape m=1..4096',
      'kw bench gemm --shapes-from trace.json',
    ],
  },
} as const satisfies Record<string, Command>;

export type Input<N extends keyof typeof COMMANDS> = InputOf<(typeof COMMANDS)[N]['parameters']>;

export default entries(COMMANDS, {
  bench: async () => (await import('./bench.ts')).bench,
});
