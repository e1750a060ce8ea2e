/** Times timeables against each other. docs/timing.md gives the method and the reasons. */
import { setTimeout as sleep } from 'node:timers/promises';
import { clamp, range, sum } from '../../core/numbers.ts';
import { type ClockSummary, isHeldBack, Meter, type Sensors, summarize } from './meter.ts';
import { halfWidth, median } from './statistics.ts';
import { pairedRatio, type Timings, timeOf } from './timings.ts';

export interface Timeable {
  /** Sets how many launches a round has. Launch `i` uses input set `i % sets`. */
  prepare(launches: number): void | Promise<void>;
  /** Runs rounds back to back, and `meanwhile` on the host. It gives their device time in microseconds. */
  time(rounds?: number, meanwhile?: () => void): number | Promise<number>;
}

export interface Sampling {
  /** A round holds enough launches to last this long. */
  roundUs: number;
  /** Short turns warm up for at least this long, and at most four times it. */
  warmupMs: number;
  /** Short turns stop between these times, once every interval is within `precision`. */
  minMs: number;
  maxMs: number;
  precision: number;
  minRounds: number;
  /** For work that reaches the power limit, or is uneven. Without it, turns are always short. */
  long: LongTurns | null;
  /** Fixed counts of rounds, in place of the rules above. */
  warmupRounds?: number;
  rounds?: number;
}

export interface LongTurns {
  /** How long each contender runs alone, to see whether it reaches the limit. */
  probeMs: number;
  /** The period of the card's power controller. Any other length cuts its cycle in two. */
  turnMs: number;
  /** Run before a turn and not counted, while the clock leaves the level that the rival set. */
  leadMs: number;
  fewest: number;
  most: number;
  precision: number;
  /** Whether bursts and energy are reported. If not, a probe ends once it is far from the limit. */
  details: boolean;
}

export const LONG_TURNS: LongTurns = {
  probeMs: 400,
  turnMs: 1000,
  leadMs: 200,
  fewest: 3,
  most: 6,
  precision: 0.008,
  details: true,
};
export const GPU_SAMPLING: Sampling = {
  roundUs: 4000,
  warmupMs: 50,
  minMs: 250,
  maxMs: 1500,
  precision: 0.002,
  minRounds: 9,
  long: LONG_TURNS,
};
export const CPU_SAMPLING: Sampling = {
  roundUs: 4000,
  warmupMs: 10,
  minMs: 100,
  maxMs: 500,
  precision: 0.005,
  minRounds: 9,
  long: null,
};

export interface TimingResult {
  timings: Timings[];
  turns: 'short' | 'long';
  warmupRounds: number;
  clocks: ClockSummary | null;
}

const MAX_LAUNCHES = 2048;
const MAX_ROUNDS = 1000;
const STABLE_WITHIN = 0.01;
const CLOCK_READ_MS = 50;
/** Rounds run in pieces this long, which hide the reading of the energy counter. */
const PIECE_US = 20000;
const [BURST_ROUNDS, BURST_REST_MS, LONGEST_REST_MS] = [3, 10, 1200];
/** A card that does not say why it slows is taken to be at its limit beyond this loss. */
const UNEXPLAINED_SLOWING = 1.02;
const [UNEVEN_BEYOND, FEWEST_PIECES] = [0.004, 4];

function stopwatch(): () => number {
  const start = performance.now();
  return () => performance.now() - start;
}

class Contender {
  readonly samplesUs: number[] = [];
  turnsUs: number[] | null = null;
  burstUs: number | null = null;
  meter: Meter;
  /** Whether it reached the limit when it last ran alone. */
  limited: boolean | undefined;
  launches = 1;
  #roundUs = 0;

  constructor(
    readonly timeable: Timeable,
    sensors: Sensors,
  ) {
    this.meter = new Meter(sensors);
  }

  /** Finds how many launches fill a round: a whole number of passes over the input sets. */
  async calibrate(sets: number, roundUs: number): Promise<void> {
    await this.timeable.prepare(sets);
    let passUs = await this.timeable.time();
    if (passUs < roundUs * 4) passUs = await this.timeable.time();
    const passes = clamp(Math.round(roundUs / passUs), 1, Math.ceil(MAX_LAUNCHES / sets));
    this.launches = passes * sets;
    this.#roundUs = passes * passUs;
    if (passes > 1) await this.timeable.prepare(this.launches);
  }

  async round(): Promise<number> {
    return (await this.timeable.time()) / this.launches;
  }

  /** Runs with no rival and no pause, for `ms` or until `enough`, and gives each piece's time per launch. */
  async alone(ms: number, meter: Meter, enough = () => false): Promise<number[]> {
    const [pieces, held, elapsed] = [[] as number[], [] as boolean[], stopwatch()];
    const read = () => {
      const clocks = meter.readClocks();
      if (clocks) held.push(isHeldBack(clocks));
      meter.readEnergy();
    };
    meter.beginStretch();
    do {
      const rounds = Math.max(1, Math.round(PIECE_US / this.#roundUs));
      this.#roundUs = (await this.timeable.time(rounds, read)) / rounds;
      pieces.push(this.#roundUs / this.launches);
    } while (elapsed() * (1 + 0.5 / pieces.length) < ms && !enough());
    // The first half may still show the state that a rival left.
    const late = <T>(all: T[]) => all.slice(Math.floor(all.length / 2));
    this.limited = held.length
      ? late(held).includes(true)
      : median(late(pieces)) > UNEXPLAINED_SLOWING * (this.burstUs ?? pieces[0]!);
    return pieces;
  }

  get timings(): Timings {
    const { samplesUs, turnsUs, burstUs, launches, meter } = this;
    return { samplesUs, turnsUs, burstUs, launchesPerRound: launches, watts: meter.watts };
  }
}

const widestInterval = ([first, ...others]: Contender[]): number =>
  Math.max(
    ...(others.length ? others.map((other) => pairedRatio(other, first!)) : [timeOf(first!)]).map(
      halfWidth,
    ),
  );

/** Some kernels have two or more speeds. A median would pick one, so they need the means of long turns. */
function isUneven(pieces: number[]): boolean {
  if (pieces.length < FEWEST_PIECES) return false;
  const middle = median(pieces);
  const gaps = pieces.map((us) => Math.abs(us / middle - 1)).sort((a, b) => b - a);
  // One slow piece is more likely an interruption.
  return sum(gaps.slice(1)) / pieces.length > UNEVEN_BEYOND;
}

async function timeBursts(contenders: Contender[], sensors: Sensors): Promise<void> {
  const resting = stopwatch();
  while (isHeldBack(sensors.clocks()) && resting() < LONGEST_REST_MS) await sleep(BURST_REST_MS);
  const samples = contenders.map((): number[] => []);
  for (const _ of range(BURST_ROUNDS)) {
    for (const [i, contender] of contenders.entries()) {
      await sleep(BURST_REST_MS);
      samples[i]!.push(await contender.round());
    }
  }
  for (const [i, contender] of contenders.entries()) contender.burstUs = median(samples[i]!);
}

/** For work under the power limit, where one's round cannot affect another's. It gives the rounds of warm-up. */
async function takeShortTurns(contenders: Contender[], sampling: Sampling): Promise<number> {
  /** Who goes first rotates, so that nobody always follows the same rival. */
  const runRound = async (samples: number[][]) => {
    const turn = samples[0]!.length;
    for (const place of range(contenders.length)) {
      const i = (place + turn) % contenders.length;
      samples[i]!.push(await contenders[i]!.round());
    }
  };
  const warm = contenders.map((): number[] => []);
  const stable = (samples: number[]) =>
    samples.length >= 6 &&
    Math.abs(median(samples.slice(-3)) / median(samples.slice(-6, -3)) - 1) < STABLE_WITHIN;
  const warming = stopwatch();
  const isWarm = () =>
    sampling.warmupRounds !== undefined
      ? warm[0]!.length >= sampling.warmupRounds
      : warming() > 4 * sampling.warmupMs || (warming() > sampling.warmupMs && warm.every(stable));
  while (!isWarm()) await runRound(warm);

  const samples = contenders.map(({ samplesUs }) => samplesUs);
  const elapsed = stopwatch();
  const isDone = () => {
    const { length } = samples[0]!;
    if (sampling.rounds !== undefined) return length >= sampling.rounds;
    if (length < sampling.minRounds) return length >= 3 && elapsed() > 4 * sampling.maxMs;
    if (length >= MAX_ROUNDS || elapsed() > sampling.maxMs) return true;
    return elapsed() > sampling.minMs && widestInterval(contenders) < sampling.precision;
  };
  for (let nextRead = 0; !isDone(); ) {
    await runRound(samples);
    if (elapsed() < nextRead) continue;
    nextRead = elapsed() + CLOCK_READ_MS;
    contenders[0]!.meter.readClocks();
  }
  return warm[0]!.length;
}

/**
 * For work at the power limit, or uneven work, where `hungry` has just run its probe. A turn counts only if the card
 * entered it as it leaves it, at the limit or under it; otherwise it leads in to one that does.
 */
async function takeLongTurns(
  contenders: Contender[],
  hungry: Contender,
  { rounds, roundUs, long }: Sampling & { long: LongTurns },
  sensors: Sensors,
): Promise<void> {
  await hungry.alone(long.turnMs - long.probeMs, new Meter(sensors));
  for (const contender of contenders)
    Object.assign(contender, { turnsUs: [], meter: new Meter(sensors) });
  const fixed = rounds && Math.ceil((rounds * roundUs) / 1000 / long.turnMs);
  const isDone = (turns: number) =>
    turns >= (fixed ?? long.most) ||
    (!fixed && turns >= long.fewest && widestInterval(contenders) < long.precision);
  const start = contenders.indexOf(hungry);
  let [last, wasLimited] = [hungry, hungry.limited];
  for (let turn = 0; !isDone(turn); turn++) {
    for (const place of range(contenders.length)) {
      const contender = contenders[(start + place) % contenders.length]!;
      if (contender !== last) await contender.alone(long.leadMs, new Meter(sensors));
      let pieces = await contender.alone(long.turnMs, contender.meter);
      if (contender.limited !== wasLimited)
        pieces = await contender.alone(long.turnMs, contender.meter);
      [last, wasLimited] = [contender, contender.limited];
      contender.samplesUs.push(...pieces);
      contender.turnsUs!.push(sum(pieces) / pieces.length);
    }
  }
}

export async function timeInTurns(
  timeables: Timeable[],
  sets: number,
  sampling: Sampling,
  sensors: Sensors,
): Promise<TimingResult> {
  const contenders = timeables.map((timeable) => new Contender(timeable, sensors));
  for (const contender of contenders) await contender.calibrate(sets, sampling.roundUs);
  const result = (turns: TimingResult['turns'], warmupRounds: number) => ({
    timings: contenders.map(({ timings }) => timings),
    turns,
    warmupRounds,
    clocks: summarize(contenders.flatMap(({ meter }) => meter.readings)),
  });
  const { long } = sampling;
  if (long?.details) await timeBursts(contenders, sensors);
  for (const contender of long ? contenders : []) {
    const { meter } = contender;
    const enough = () => !long!.details && meter.isFarUnderLimit;
    const pieces = await contender.alone(long!.probeMs, meter, enough);
    if (!contender.limited && !isUneven(pieces.slice(1))) continue;
    await takeLongTurns(contenders, contender, { ...sampling, long: long! }, sensors);
    return result('long', Math.round((1000 * long!.turnMs) / sampling.roundUs));
  }
  return result('short', await takeShortTurns(contenders, sampling));
}
