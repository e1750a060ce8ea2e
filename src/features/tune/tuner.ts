/** Tunes one shape on one model of GPU: search, screen, then race the finalists. */

import type { Candidate } from '../../core/candidate.ts';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { minBy } from '../../core/collections.ts';
import { hasCode } from '../../core/errors.ts';
import { clamp } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { sourceHash } from '../../runtime/dispatch/staleness.ts';
import type { Builders } from '../../runtime/worker/builders.ts';
import type { Worker } from '../../runtime/worker/client.ts';
import { jobsBeside, runOf } from '../../runtime/worker/protocol.ts';
import { BENCH_JOBS } from '../bench/bench.ts';
import type { CacheMode } from '../bench/input-sets.ts';
import { median, pairedRatio, round } from '../bench/statistics.ts';
import { faultsOf } from '../check/faults.ts';
import { occupancyOf } from '../inspect/occupancy.ts';
import type { Journal } from './journal.ts';
import type { Trial, TuneResult } from './results.ts';
import { type Budget, Search } from './search.ts';
import { idOf, type Point } from './space.ts';

export const TUNE_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

export interface Tuning {
  operator: Operator;
  shape: Shape;
  target: Target;
  /** One for each GPU, all of the same model. */
  workers: Worker[];
  builders: Builders;
  points: Point[];
  incumbent: Point;
  journal: Journal;
  budget: Budget | null;
  seed: number;
  cache: CacheMode;
  progress(done: number, total: number, best: Trial | undefined): void;
}

const FINALISTS = 4;
const DROP_FACTOR = 1.6;
/** A challenger must be faster by more than this, with its whole interval. */
const TIE = 0.003;
const MOST_AHEAD = 32;

const scoreOf = (trial: Trial) => trial.relative ?? trial.medianUs!;
const trialOf = (
  { variant, knobs }: Candidate,
  status: Trial['status'],
  note: string | null = null,
): Trial => ({ variant, knobs, status, medianUs: null, relative: null, note });

/** A failure that is the candidate's own. Anything else is thrown on. */
function failedTrial(candidate: Candidate, error: unknown): Trial {
  if (hasCode(error, 'compile-error')) return trialOf(candidate, 'compile-error', error.message);
  if (hasCode(error, 'unsupported', 'bad-argument', 'out-of-memory'))
    return trialOf(candidate, 'pruned', error.message);
  const { kind, message } = faultsOf(error)[0]!;
  return trialOf(candidate, kind === 'timeout' ? 'timeout' : 'crash', message);
}

class Tuner {
  readonly trials: Trial[] = [];
  compiler: string | null = null;
  #anchor: Candidate | null = null;

  constructor(readonly tuning: Tuning) {}

  get #ranked(): Trial[] {
    return this.trials
      .filter(({ status }) => status === 'ok')
      .sort((a, b) => scoreOf(a) - scoreOf(b));
  }

  /** Compiles, and returns a trial if the candidate need not run. */
  async #build(point: Point): Promise<Trial | undefined> {
    const { operator, shape, builders, target, journal } = this.tuning;
    if (journal.earlier.has(point.id) && this.compiler) return journal.earlier.get(point.id);
    try {
      const launches = await builders.build(runOf(operator, shape, point));
      this.compiler ??= launches[0]!.compiler;
      const full = launches
        .map(({ launch, resources }) => resources && occupancyOf(launch, resources, target))
        .find((occupancy) => occupancy?.blocksPerSm === 0);
      return (
        journal.earlier.get(point.id) ??
        (full
          ? trialOf(point, 'pruned', `one block needs more ${full.limiter} than an SM has`)
          : undefined)
      );
    } catch (error) {
      return failedTrial(point, error);
    }
  }

  async #screen(point: Point, worker: Worker): Promise<Trial> {
    const { operator, shape, seed, cache } = this.tuning;
    const fastest = minBy(this.#ranked, ({ medianUs }) => medianUs!)?.medianUs;
    const options = {
      seed,
      cache,
      anchor: this.#anchor,
      dropAboveUs: fastest ? DROP_FACTOR * fastest : null,
    };
    try {
      const { faults, medianUs, relative, dropped } = await worker.call(TUNE_JOBS.screen, {
        ...runOf(operator, shape, point),
        ...options,
      });
      if (faults.length)
        return trialOf(point, 'wrong', `${faults[0]!.kind}: ${faults[0]!.message}`);
      return {
        ...trialOf(point, dropped ? 'slow' : 'ok'),
        medianUs: round(medianUs!),
        relative: relative && round(relative),
      };
    } catch (error) {
      return failedTrial(point, error);
    }
  }

  #record(trial: Trial): void {
    this.trials.push(trial);
    if (!this.tuning.journal.earlier.has(idOf(trial))) this.tuning.journal.add(trial);
  }

  async search(): Promise<void> {
    const { points, incumbent, workers, builders, budget, seed, journal, progress, target } =
      this.tuning;
    const search = new Search(points, seed);
    const size = new Set([incumbent.id, ...points.map(({ id }) => id)]).size;
    const allowed =
      !budget || 'seconds' in budget
        ? size
        : Math.min(size, 'share' in budget ? Math.ceil(budget.share * size) : budget.candidates);
    const deadline =
      budget && 'seconds' in budget
        ? performance.now() + 1000 * budget.seconds
        : Number.POSITIVE_INFINITY;
    const settle = (point: Point, trial: Trial) => {
      this.#record(trial);
      const unit = this.#ranked.length
        ? (this.trials.find(({ status }) => status === 'ok')!.medianUs ?? 1)
        : 1;
      search.learn(point, trial.relative ?? (trial.medianUs && trial.medianUs / unit));
      progress(this.trials.length, allowed, this.#ranked[0]);
    };

    let drawn = 0;
    const queue: { point: Point; built: Promise<Trial | undefined> }[] = [];
    const enqueue = (point: Point) => {
      drawn++;
      const built = this.#build(point);
      built.catch(() => {});
      queue.push({ point, built });
    };
    // Compiling runs ahead of the GPU; under a budget not far, since each result informs the next pick.
    const ahead =
      allowed < size
        ? clamp(Math.floor(allowed / 5), 1, builders.size)
        : !capabilitiesOf(target).gpuTimes
          ? 2
          : Math.min(MOST_AHEAD, 2 * builders.size);
    const refill = () => {
      while (
        queue.length < ahead + workers.length - 1 &&
        drawn < allowed &&
        performance.now() < deadline
      ) {
        const point = search.next();
        if (!point) break;
        enqueue(point);
      }
    };
    for (const point of [
      incumbent,
      ...points.filter(({ id }) => id !== incumbent.id && journal.earlier.has(id)),
    ]) {
      search.take(point);
      enqueue(point);
    }
    refill();

    const first = queue.shift()!;
    const opening = (await first.built) ?? (await this.#screen(incumbent, workers[0]!));
    if (opening.status === 'ok') {
      this.#anchor = { variant: incumbent.variant, knobs: incumbent.knobs };
      opening.relative = 1;
    }
    settle(incumbent, opening);
    const drain = async (worker: Worker) => {
      for (refill(); queue.length && performance.now() < deadline; refill()) {
        const { point, built } = queue.shift()!;
        settle(point, (await built) ?? (await this.#screen(point, worker)));
      }
    };
    await Promise.all(workers.map(drain));
  }

  /** Checks the best few in full and races them, interleaved. The incumbent wins a tie. */
  async final(): Promise<TuneResult['best']> {
    const { operator, shape, incumbent } = this.tuning;
    const ranked = this.#ranked;
    const holder = ranked.find((trial) => idOf(trial) === incumbent.id);
    const finalists = [
      ...(holder ? [holder] : []),
      ...ranked.filter((trial) => trial !== holder).slice(0, FINALISTS),
    ];
    if (!finalists.length) return null;
    const runs = finalists.map((trial) => runOf(operator, shape, trial));
    const demote = (trial: Trial, to: Trial) => Object.assign(trial, to);
    let candidates: Awaited<ReturnType<typeof this.race>>;
    try {
      candidates = await this.race(runs);
    } catch (error) {
      // One of them fails only now and then. Each runs alone, to find which.
      faultsOf(error)[0]!;
      for (const [i, trial] of finalists.entries())
        await this.race([runs[i]!]).catch((own) => demote(trial, failedTrial(trial, own)));
      if (finalists.every(({ status }) => status === 'ok')) throw error;
      return this.final();
    }
    const faulty = finalists.filter(
      (trial, i) =>
        candidates[i]!.faults.length &&
        demote(trial, trialOf(trial, 'wrong', candidates[i]!.faults[0]!.message)),
    );
    if (faulty.length) return this.final();

    const raced = finalists.map((trial, i) => {
      const { samplesUs } = candidates[i]!.timings!;
      return {
        trial,
        medianUs: round(median(samplesUs)),
        gain: pairedRatio(candidates[0]!.timings!.samplesUs, samplesUs),
      };
    });
    const timeables = holder
      ? raced.filter(({ trial, gain }) => trial === holder || (gain.low ?? 0) > 1 + TIE)
      : raced;
    const { trial, medianUs, gain } = minBy(timeables, (one) => -one.gain.value)!;
    const source = sourceHash(operator.variants[trial.variant]!);
    return {
      variant: trial.variant,
      knobs: trial.knobs,
      medianUs,
      gain: holder ? round(gain.value) : null,
      source,
    };
  }

  async race(runs: ReturnType<typeof runOf>[]) {
    const { workers, seed, cache } = this.tuning;
    return (
      await workers[0]!.call(BENCH_JOBS.measure, {
        runs,
        seed,
        cache,
        peers: [],
        sampling: { maxMs: 800 },
      })
    ).candidates;
  }
}

export async function tuneShape(
  tuning: Tuning,
): Promise<Pick<TuneResult, 'best' | 'candidates' | 'compiler' | 'resumed'>> {
  const tuner = new Tuner(tuning);
  await tuner.search();
  const best = await tuner.final();
  const resumed = tuner.trials.filter((trial) => tuning.journal.earlier.has(idOf(trial))).length;
  return { best, candidates: tuner.trials, compiler: tuner.compiler, resumed };
}
