/** The command's side of trial.ts: which worker runs a trial, and what its errors mean. */
import { type Candidate, whyNot } from '../../core/candidate.ts';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { hasCode } from '../../core/errors.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { cpuTarget, type Target } from '../../core/tiers.ts';
import type { Runner } from '../../runtime/runner.ts';
import { Worker } from '../../runtime/worker/client.ts';
import { jobsBeside, runOf } from '../../runtime/worker/protocol.ts';
import { faultsOf } from './faults.ts';
import { Sizes } from './sizes.ts';
import type { Trial, TrialOptions } from './trial.ts';

export const CHECK_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

export interface Tried extends Trial {
  /** Why it could not run. */
  refusal: string | null;
  /** Whether the kernel crashed, hung, or was not launched. */
  fatal: boolean;
}

/** A trial is small, so one that takes longer has hung, or is not worth the wait. */
const PATIENCE_SECONDS = 10;

const REFUSALS = [
  'unsupported',
  'no-compiler',
  'compile-error',
  'bad-argument',
  'bad-declaration',
  'bad-shape',
  'bad-file',
  'out-of-memory',
] as const;

const NOTHING: Tried = { faults: [], accesses: [], scales: {}, refusal: null, fatal: false };

/** Beside a GPU, the cpu device does the analysis, and acts as its tier. */
export const analysisTargetOf = ({ info, target }: Runner): Target =>
  capabilitiesOf(info).seesAccesses ? target : cpuTarget(info.tier ?? undefined);

export function whyNotAnalysed(
  runner: Runner,
  operator: Operator,
  shape: Shape,
  candidate: Candidate,
): string | null {
  const target = analysisTargetOf(runner);
  const asked = capabilitiesOf(runner.info).seesAccesses;
  return (
    whyNot(operator, candidate, shape, target) ??
    new Sizes(operator, candidate, target).whyNotEmulated(shape, asked)
  );
}

export class Trials implements Disposable {
  /** Whether the device under test does the analysis. */
  readonly onDevice: boolean;
  readonly #analyst: Worker;

  constructor(
    readonly runner: Runner,
    readonly operator: Operator,
  ) {
    const { info, worker } = runner;
    const tier = info.tier ?? undefined;
    this.onDevice = capabilitiesOf(info).seesAccesses;
    this.#analyst = this.onDevice ? worker : new Worker({ ...worker.options, device: 'cpu', tier });
  }

  async run(
    shape: Shape,
    candidate: Candidate,
    asked: TrialOptions,
    seconds = PATIENCE_SECONDS,
  ): Promise<Tried> {
    const { operator, runner } = this;
    const isPython = Boolean(operator.variants[candidate.variant]?.python);
    if (isPython && !asked.values)
      return { ...NOTHING, refusal: 'Python runs outside the analysis' };
    const options = isPython ? { ...asked, analysed: false } : asked;
    const worker = options.analysed ? this.#analyst : runner.worker;
    const limit = worker.timeoutSeconds;
    worker.timeoutSeconds = Math.min(runner.worker.timeoutSeconds, seconds);
    try {
      const refusal = options.analysed && whyNotAnalysed(runner, operator, shape, candidate);
      if (refusal) return { ...NOTHING, refusal };
      const run = { ...runOf(operator, shape, candidate), ...options, seed: runner.seed };
      return { ...NOTHING, ...(await worker.call(CHECK_JOBS.trial, run)) };
    } catch (error) {
      if (hasCode(error, ...REFUSALS))
        return { ...NOTHING, refusal: error.message.split('\n')[0]!.replace(/[.:]$/, '') };
      return { ...NOTHING, faults: faultsOf(error), fatal: true };
    } finally {
      worker.timeoutSeconds = limit;
    }
  }

  [Symbol.dispose](): void {
    if (!this.onDevice) this.#analyst[Symbol.dispose]();
  }
}

export const timedOut = ({ faults }: Pick<Tried, 'faults'>): boolean =>
  faults.some(({ kind }) => kind === 'timeout');
