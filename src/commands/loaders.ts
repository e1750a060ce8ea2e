/** Where each command's code is. It loads on demand, so that `kw --help` starts quickly. */
import type { Context, Outcome } from './command.ts';
import type { CommandName, Input } from './definitions.ts';

type Loaders = {
  [N in CommandName]: () => Promise<(input: Input<N>, context: Context) => Promise<Outcome>>;
};

export const LOADERS: Loaders = {
  list: async () => (await import('./list.ts')).list,
  init: async () => (await import('./init.ts')).init,
  inspect: async () => (await import('./inspect.ts')).inspect,
  compare: async () => (await import('./compare.ts')).compare,
  ledger: async () => (await import('./ledger.ts')).ledger,
  profile: async () => (await import('./profile.ts')).profile,
  'session list': async () => (await import('./session.ts')).list,
  'session show': async () => (await import('./session.ts')).show,
  'session find': async () => (await import('./session.ts')).find,
  'session lines': async () => (await import('./session.ts')).lines,
  'session metrics': async () => (await import('./session.ts')).metrics,
  'session diff': async () => (await import('./session.ts')).diff,
  'session remove': async () => (await import('./session.ts')).remove,
  export: async () => (await import('./export.ts')).exportProject,
  trace: async () => (await import('./trace.ts')).trace,
  diff: async () => (await import('./diff.ts')).diff,
  replay: async () => (await import('./replay.ts')).replay,
  doctor: async () => (await import('./doctor.ts')).doctor,
  validate: async () => (await import('./validate.ts')).validate,
  report: async () => (await import('./report.ts')).report,
  'agents init': async () => (await import('./agents.ts')).init,
  suite: async () => (await import('./suite.ts')).suite,
  tune: async () => (await import('./tune.ts')).tune,
  'spec explain': async () => (await import('./spec.ts')).explain,
  'spec verify': async () => (await import('./spec.ts')).verify,
  'spec schema': async () => (await import('./spec.ts')).schema,
  check: async () => (await import('./check.ts')).check,
  bench: async () => (await import('./bench.ts')).bench,
};
