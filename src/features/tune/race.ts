/** Checks a few candidates in full, and times them against each other. */
import type { Candidate } from '../../core/candidate.ts';
import { hasCode } from '../../core/errors.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import type { Fingerprints } from '../../runtime/fingerprint.ts';
import type { Worker } from '../../runtime/worker/client.ts';
import { runOf } from '../../runtime/worker/protocol.ts';
import { BENCH_JOBS } from '../bench/bench.ts';
import type { CacheMode } from '../bench/input-sets.ts';
import { LONG_TURNS, type Sampling } from '../bench/timer.ts';
import { pairedRatio, sustainedUs, type Timings } from '../bench/timings.ts';
import { faultsOf } from '../check/faults.ts';
import type { Journal } from './journal.ts';
import type { Trial } from './results.ts';

/** One shape on one model of GPU. */
export interface Track {
  operator: Operator;
  shape: Shape;
  /** One for each GPU. */
  workers: Worker[];
  fingerprints: Fingerprints;
  journal: Journal;
  seed: number;
  cache: CacheMode;
}

export interface Raced<C> {
  /** Microseconds, of those that passed. */
  times: Map<C, number>;
  failures: Map<C, Trial>;
  /** Whether the times came from the journal, and nothing ran. */
  recalled: boolean;
}

/** One long turn is within about 0.3% of the next, which is less than counts as a tie. */
export const FULL_RACE: Partial<Sampling> = {
  maxMs: 800,
  long: { ...LONG_TURNS, fewest: 1, most: 1, details: false },
};
export const QUICK_RACE: Partial<Sampling> = { long: null, warmupRounds: 1, rounds: 9 };

export const trialOf = (
  { variant, knobs }: Candidate,
  status: Trial['status'],
  note: string | null = null,
): Trial => ({ variant, knobs, status, medianUs: null, relative: null, note });

/** A failure that is the candidate's own. Anything else is thrown on. */
export function failedTrial(candidate: Candidate, error: unknown): Trial {
  if (hasCode(error, 'compile-error')) return trialOf(candidate, 'compile-error', error.message);
  if (hasCode(error, 'unsupported', 'bad-argument', 'out-of-memory'))
    return trialOf(candidate, 'pruned', error.message);
  const { kind, message } = faultsOf(error)[0]!;
  return trialOf(candidate, kind === 'timeout' ? 'timeout' : 'crash', message);
}

/** Those that fail go into `failures`, and the rest race again. */
async function timeSurvivors<C extends Candidate>(
  track: Track,
  entrants: C[],
  sampling: Partial<Sampling>,
  failures: Map<C, Trial>,
): Promise<Map<C, Timings>> {
  const { operator, shape, workers, seed, cache } = track;
  const left = entrants.filter((entrant) => !failures.has(entrant));
  if (!left.length) return new Map();
  const measure = async (some: C[], how: Partial<Sampling>) => {
    const runs = some.map((entrant) => runOf(operator, shape, entrant));
    const { candidates } = await workers[0]!.call(BENCH_JOBS.measure, {
      runs,
      seed,
      cache,
      peers: [],
      sampling: how,
    });
    for (const [i, { faults }] of candidates.entries())
      if (faults.length) failures.set(some[i]!, trialOf(some[i]!, 'wrong', faults[0]!.message));
    return candidates;
  };
  const anyFailed = () => left.some((entrant) => failures.has(entrant));
  try {
    const candidates = await measure(left, sampling);
    if (!anyFailed()) return new Map(left.map((entrant, i) => [entrant, candidates[i]!.timings!]));
  } catch (error) {
    // Each runs alone, to find whose failure it was.
    failedTrial(left[0]!, error);
    for (const entrant of left)
      await measure([entrant], QUICK_RACE).catch((own) =>
        failures.set(entrant, failedTrial(entrant, own)),
      );
    if (!anyFailed()) throw error;
  }
  return timeSurvivors(track, entrants, sampling, failures);
}

/** All at the first one's clock. */
function timesOf<C>(timings: Map<C, Timings>): Map<C, number> {
  const [first] = timings.values();
  return new Map(
    [...timings].map(([entrant, own]) => [
      entrant,
      sustainedUs(first!) * pairedRatio(own, first!).value,
    ]),
  );
}

export async function race<C extends Candidate>(
  track: Track,
  entrants: C[],
  sampling: Partial<Sampling>,
  compiler: string | null,
): Promise<Raced<C>> {
  const { operator, shape, fingerprints, journal } = track;
  const failures = new Map<C, Trial>();
  const keys = await Promise.all(
    entrants.map(
      async (entrant) =>
        `${sampling.long ? '' : 'quick '}${await fingerprints.of(operator, shape, entrant)}`,
    ),
  );
  const earlier = journal.raceOf(keys, compiler);
  if (earlier)
    return {
      times: new Map(entrants.map((entrant, i) => [entrant, earlier[keys[i]!]!])),
      failures,
      recalled: true,
    };

  const times = timesOf(await timeSurvivors(track, entrants, sampling, failures));
  const recorded = [...times].map(([entrant, us]) => [keys[entrants.indexOf(entrant)], us]);
  journal.add({ race: Object.fromEntries(recorded), compiler });
  return { times, failures, recalled: false };
}
