/** Times timeables against each other. docs/timing.md gives the method and the reasons. */
import { clamp, range } from '../../core/numbers.ts';
import type { Clocks } from '../../devices/backend.ts';
import { halfWidth, median, medianInterval, pairedRatio } from './statistics.ts';

export interface Timeable {
  /** Sets how many launches a round has. Launch `i` uses input set `i % sets`. */
  prepare(launches: number): void | Promise<void>;
  /** Runs one round, and gives its device time in microseconds. */
  time(): number | Promise<number>;
}

export interface Sampling {
  /** A round holds enough launches to last this long. */
  roundUs: number;
  /** Warm-up lasts at least this long, and at most four times it. */
  warmupMs: number;
  /** Measuring stops between these times, once every interval is within `precision`. */
  minMs: number;
  maxMs: number;
  precision: number;
  minRounds: number;
  /** Fixed counts of rounds, in place of the rules above. */
  warmupRounds?: number;
  rounds?: number;
}

export const GPU_SAMPLING: Sampling = {
  roundUs: 4000,
  warmupMs: 200,
  minMs: 400,
  maxMs: 1500,
  precision: 0.002,
  minRounds: 9,
};
export const CPU_SAMPLING: Sampling = {
  roundUs: 4000,
  warmupMs: 10,
  minMs: 100,
  maxMs: 500,
  precision: 0.005,
  minRounds: 9,
};

export interface Timings {
  /** Microseconds per launch, one for each round. */
  samplesUs: number[];
  launchesPerRound: number;
}

export interface TimingResult {
  timings: Timings[];
  warmupRounds: number;
  /** Medians over the rounds, with every throttle reason that was seen. */
  clocks: (Clocks & { minSmMhz: number }) | null;
}

const MAX_LAUNCHES = 2048;
const MAX_ROUNDS = 1000;
const STABLE_WITHIN = 0.01;
const CLOCK_READ_MS = 50;

function summarize(readings: Clocks[]): TimingResult['clocks'] {
  if (!readings.length) return null;
  const middle = (key: 'smMhz' | 'memoryMhz' | 'watts' | 'celsius') => {
    const known = readings.flatMap((reading) => reading[key] ?? []);
    return known.length ? median(known) : null;
  };
  return {
    smMhz: middle('smMhz')!,
    minSmMhz: Math.min(...readings.map(({ smMhz }) => smMhz)),
    memoryMhz: middle('memoryMhz')!,
    watts: middle('watts'),
    celsius: middle('celsius'),
    throttle: [...new Set(readings.flatMap(({ throttle }) => throttle))],
  };
}

/** Finds how many launches fill a round: a whole number of passes over the input sets. */
async function calibrate(timeable: Timeable, sets: number, sampling: Sampling): Promise<number> {
  await timeable.prepare(sets);
  let passUs = await timeable.time();
  if (passUs < sampling.roundUs * 4) passUs = await timeable.time();
  const passes = clamp(Math.round(sampling.roundUs / passUs), 1, Math.ceil(MAX_LAUNCHES / sets));
  if (passes > 1) await timeable.prepare(passes * sets);
  return passes * sets;
}

export async function timeInTurns(
  timeables: Timeable[],
  sets: number,
  sampling: Sampling,
  readClocks: () => Clocks | null,
): Promise<TimingResult> {
  const launches: number[] = [];
  for (const timeable of timeables) launches.push(await calibrate(timeable, sets, sampling));

  /** One round each. Who goes first rotates, so that nobody always follows the same rival. */
  const runRound = async (samples: number[][]) => {
    const turn = samples[0]!.length;
    for (const place of range(timeables.length)) {
      const i = (place + turn) % timeables.length;
      samples[i]!.push((await timeables[i]!.time()) / launches[i]!);
    }
  };
  const stopwatch = () => {
    const start = performance.now();
    return () => performance.now() - start;
  };

  const warm = timeables.map((): number[] => []);
  const stable = (samples: number[]) =>
    samples.length >= 6 &&
    Math.abs(median(samples.slice(-3)) / median(samples.slice(-6, -3)) - 1) < STABLE_WITHIN;
  const warming = stopwatch();
  const isWarm = () =>
    sampling.warmupRounds !== undefined
      ? warm[0]!.length >= sampling.warmupRounds
      : warming() > 4 * sampling.warmupMs || (warming() > sampling.warmupMs && warm.every(stable));
  while (!isWarm()) await runRound(warm);

  const samples = timeables.map((): number[] => []);
  const [first, ...others] = samples as [number[], ...number[][]];
  const intervals = () =>
    others.length ? others.map((other) => pairedRatio(other, first)) : [medianInterval(first)];
  const elapsed = stopwatch();
  const isDone = () => {
    if (sampling.rounds !== undefined) return first.length >= sampling.rounds;
    if (first.length < sampling.minRounds)
      return first.length >= 3 && elapsed() > 4 * sampling.maxMs;
    if (first.length >= MAX_ROUNDS || elapsed() > sampling.maxMs) return true;
    return (
      elapsed() > sampling.minMs &&
      intervals().every((interval) => halfWidth(interval) < sampling.precision)
    );
  };
  const readings: Clocks[] = [];
  for (let nextRead = 0; !isDone(); ) {
    await runRound(samples);
    if (elapsed() < nextRead) continue;
    nextRead = elapsed() + CLOCK_READ_MS;
    const clocks = readClocks();
    if (clocks) readings.push(clocks);
  }
  return {
    timings: samples.map((samplesUs, i) => ({ samplesUs, launchesPerRound: launches[i]! })),
    warmupRounds: warm[0]!.length,
    clocks: summarize(readings),
  };
}
