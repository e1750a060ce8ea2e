/** Where each command's code is. It loads on demand, so that `kw --help` starts quickly. */
import type { Context, Outcome } from './command.ts';
import type { CommandName, Input } from './definitions.ts';

type Loaders = {
  [N in CommandName]: () => Promise<(input: Input<N>, context: Context) => Promise<Outcome>>;
};

export const LOADERS: Loaders = {
  list: async () => (await import('./list.ts')).list,
  check: async () => (await import('./check.ts')).check,
  bench: async () => (await import('./bench.ts')).bench,
};
