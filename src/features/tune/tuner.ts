/** Tunes one shape on one model of GPU: search, screen, then race the finalists. */

import { capabilitiesOf } from '../../core/capabilities.ts';
import { minBy, unique } from '../../core/collections.ts';
import { clamp } from '../../core/numbers.ts';
import type { Target } from '../../core/tiers.ts';
import { sourceHash } from '../../runtime/dispatch/staleness.ts';
import type { Builders } from '../../runtime/worker/builders.ts';
import type { Worker } from '../../runtime/worker/client.ts';
import { jobsBeside, runOf } from '../../runtime/worker/protocol.ts';
import { round } from '../bench/statistics.ts';
import { BETWEEN_RUNS } from '../bench/timings.ts';
import { faultsOf } from '../check/faults.ts';
import { CHECK_JOBS } from '../check/trials.ts';
import { occupancyOf } from '../inspect/occupancy.ts';
import { FULL_RACE, failedTrial, race, type Track, trialOf } from './race.ts';
import type { Trial, TuneResult } from './results.ts';
import { type Budget, Search } from './search.ts';
import { idOf, type Point } from './space.ts';

export const TUNE_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

export interface Tuning extends Track {
  target: Target;
  builders: Builders;
  points: Point[];
  incumbent: Point;
  budget: Budget | null;
  progress(done: number, total: number, best: Trial | undefined): void;
}

interface Tried {
  point: Point;
  trial: Trial;
  /** See the journal's. */
  scoreUs: number | null;
  from?: 'resumed' | 'reused';
}

const FASTEST_FINALISTS = 4;
/** Screening shares one clock, so it cannot see who wastes power. Estimates may, and name more finalists. */
const [ESTIMATED_FINALISTS, WITHIN_REACH] = [3, 1.12];
const DROP_FACTOR = 1.6;
const MOST_AHEAD = 32;

class Tuner {
  readonly tried: Tried[] = [];
  compiler: string | null = null;
  /** Raced beside each candidate, so that scores taken at different clocks compare. */
  #anchor: Tried | undefined;

  constructor(readonly tuning: Tuning) {}

  get #ranked(): Tried[] {
    return this.tried
      .filter(({ trial }) => trial.status === 'ok')
      .sort((a, b) => a.scoreUs! - b.scoreUs!);
  }

  /** The incumbent's trial, if it passed. */
  get holder(): Tried | undefined {
    return this.tried.find(
      ({ point, scoreUs }) => point.id === this.tuning.incumbent.id && scoreUs,
    );
  }

  /** Compiles, and returns a trial if the candidate need not run. */
  async #build(point: Point): Promise<Trial | undefined> {
    const { operator, shape, builders, target } = this.tuning;
    try {
      const launches = await builders.build(runOf(operator, shape, point));
      this.compiler ??= launches[0]?.compiler ?? null;
      const full = launches
        .map(({ launch, resources }) => resources && occupancyOf(launch, resources, target))
        .find((occupancy) => occupancy?.blocksPerSm === 0);
      return full
        ? trialOf(point, 'pruned', `one block needs more ${full.limiter} than an SM has`)
        : undefined;
    } catch (error) {
      return failedTrial(point, error);
    }
  }

  async #screen(point: Point, worker: Worker): Promise<Tried> {
    const { operator, shape, seed, cache, incumbent } = this.tuning;
    const anchor = this.#anchor;
    const fastest = minBy(this.#ranked, ({ trial }) => trial.medianUs!)?.trial.medianUs;
    const failed = (trial: Trial) => ({ point, trial, scoreUs: null });
    try {
      const { faults, medianUs, relative, dropped } = await worker.call(TUNE_JOBS.screen, {
        ...runOf(operator, shape, point),
        seed,
        cache,
        anchor: anchor ? { variant: anchor.point.variant, knobs: anchor.point.knobs } : null,
        dropAboveUs: fastest && point !== incumbent ? DROP_FACTOR * fastest : null,
      });
      if (faults.length)
        return failed(trialOf(point, 'wrong', `${faults[0]!.kind}: ${faults[0]!.message}`));
      const trial = { ...trialOf(point, dropped ? 'slow' : 'ok'), medianUs: round(medianUs!) };
      return { point, trial, scoreUs: relative ? relative * anchor!.scoreUs! : medianUs };
    } catch (error) {
      return failed(failedTrial(point, error));
    }
  }

  async #record({ point, trial, scoreUs }: Tried): Promise<void> {
    const { operator, shape, fingerprints, journal } = this.tuning;
    const fingerprint = await fingerprints.of(operator, shape, point);
    journal.add({ trial, scoreUs, fingerprint, compiler: this.compiler });
  }

  /** The journal's trials that still hold: the incumbent's first, then the fastest. */
  async #recall(): Promise<Tried[]> {
    const { operator, shape, points, incumbent, fingerprints, journal } = this.tuning;
    if (!journal.trials.size) return [];
    await this.#build(incumbent);
    const recalled: Tried[] = [];
    for (const point of [incumbent, ...points.filter(({ id }) => id !== incumbent.id)]) {
      const entry = journal.trials.get(point.id);
      if (!entry || (entry.compiler && entry.compiler !== this.compiler)) continue;
      if (entry.fingerprint !== (await fingerprints.of(operator, shape, point))) continue;
      recalled.push({
        point,
        trial: { ...entry.trial },
        scoreUs: entry.scoreUs,
        from: entry.resumed ? 'resumed' : 'reused',
      });
    }
    const rank = ({ point, scoreUs }: Tried) =>
      point === incumbent ? 0 : (scoreUs ?? Number.MAX_VALUE);
    return recalled.sort((a, b) => rank(a) - rank(b));
  }

  async search(): Promise<void> {
    const { points, incumbent, workers, builders, budget, seed, progress, target } = this.tuning;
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
    const settle = (tried: Tried) => {
      this.tried.push(tried);
      if (tried.trial.status === 'ok') this.#anchor ??= tried;
      search.learn(tried.point, tried.scoreUs && tried.scoreUs / (this.#anchor ?? tried).scoreUs!);
      if (!tried.from) progress(this.tried.length, allowed, this.#ranked[0]?.trial);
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
    const tryNext = async (worker: Worker) => {
      const { point, built } = queue.shift()!;
      const trial = await built;
      const tried = trial ? { point, trial, scoreUs: null } : await this.#screen(point, worker);
      await this.#record(tried);
      settle(tried);
    };

    const recalled = await this.#recall();
    if (recalled[0]?.point !== incumbent) {
      search.take(incumbent);
      enqueue(incumbent);
    }
    for (const tried of recalled.slice(0, allowed - drawn)) {
      drawn++;
      search.take(tried.point);
      settle(tried);
    }
    refill();
    if (queue.length) await tryNext(workers[0]!);
    const drain = async (worker: Worker) => {
      for (refill(); queue.length && performance.now() < deadline; refill()) await tryNext(worker);
    };
    await Promise.all(workers.map(drain));
  }

  #finalists(): Point[] {
    const ranked = this.#ranked;
    const estimated = ranked
      .filter(
        ({ point, scoreUs }) => point.estimate && scoreUs! < WITHIN_REACH * ranked[0]!.scoreUs!,
      )
      .sort((a, b) => a.point.estimate! - b.point.estimate!);
    return unique([
      ...(this.holder ? [this.holder] : []),
      ...ranked.slice(0, FASTEST_FINALISTS),
      ...estimated.slice(0, ESTIMATED_FINALISTS),
    ]).map(({ point }) => point);
  }

  /** The fastest wins. Only a challenger that cannot be told from the incumbent leaves it in place. */
  async final(): Promise<Pick<TuneResult, 'best' | 'finalists' | 'tied'>> {
    const { operator, shape, incumbent, workers, seed, journal } = this.tuning;
    const entrants = this.#finalists();
    if (!entrants.length) return { best: null, finalists: [], tied: [] };
    const { times, failures, recalled } = await race(
      this.tuning,
      entrants,
      FULL_RACE,
      this.compiler,
    );
    for (const tried of this.tried.filter(({ point }) => failures.has(point)))
      await this.#record(
        Object.assign(tried, { trial: failures.get(tried.point)!, scoreUs: null }),
      );
    if (!times.size) return this.final();

    const order = [...times].sort(([, a], [, b]) => a - b);
    const tie = order
      .filter(([, us]) => us < (1 + BETWEEN_RUNS) * order[0]![1])
      .map(([point]) => point);
    const winner = tie.includes(incumbent) ? incumbent : tie[0]!;
    // The journal cannot see every change to a reference, such as one to a function that it calls.
    if (recalled) {
      const faults = await workers[0]!
        .call(CHECK_JOBS.check, { ...runOf(operator, shape, winner), seed })
        .then((verdict) => verdict.faults, faultsOf);
      if (faults.length) {
        journal.clear();
        this.tried.length = 0;
        this.#anchor = undefined;
        await this.search();
        return this.final();
      }
    }
    const held = times.get(incumbent);
    const finalistOf = (point: Point) => ({
      variant: point.variant,
      knobs: point.knobs,
      medianUs: round(times.get(point)!),
      gain: held ? round(held / times.get(point)!) : null,
    });
    return {
      best: { ...finalistOf(winner), source: sourceHash(operator.variants[winner.variant]!) },
      finalists: order.map(([point]) => finalistOf(point)),
      tied: tie.filter((point) => point !== winner).map(idOf),
    };
  }
}

export async function tuneShape(tuning: Tuning) {
  const tuner = new Tuner(tuning);
  await tuner.search();
  const raced = await tuner.final();
  // Where all fail, the fault may lie in the reference, so none of it is worth keeping.
  if (!raced.best) tuning.journal.clear();
  const { tried, holder, compiler } = tuner;
  const count = (source: Tried['from']) => tried.filter(({ from }) => from === source).length;
  const candidates = tried.map(({ trial, scoreUs }) => ({
    ...trial,
    relative: holder && trial.status === 'ok' ? round(scoreUs! / holder.scoreUs!) : null,
  }));
  return { ...raced, candidates, compiler, resumed: count('resumed'), reused: count('reused') };
}
