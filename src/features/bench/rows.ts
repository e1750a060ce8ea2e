/** Turns measurements into the rows that `bench` reports and stores. */

import type { Problem } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import type { Knobs, Shape } from '../../core/operator.ts';
import type { DeviceInfo, Habit } from '../../devices/backend.ts';
import type { Choice } from '../../runtime/dispatch/dispatch.ts';
import type { BuildFacts } from '../../runtime/executable.ts';
import type { ReferenceKind } from '../../runtime/reference.ts';
import { shortPath } from '../../system/paths.ts';
import { type Roofline, rooflineOf, whyImpossible } from './ceilings.ts';
import { fitsGraph } from './input-sets.ts';
import type { Measurement, PeerResult } from './measure.ts';
import type { Savings } from './savings.ts';
import { quantile, round, roundInterval } from './statistics.ts';
import { ratioOf, sustainedUs, type Timings } from './timings.ts';

/** Names the timing method. */
export const METHOD = 'graph-events-sustained@1';
/** Its times mean the same as today's, except at the power limit. */
export const EARLIER_METHOD = 'graph-events-interleaved@1';

/** What a GPU gives beside the sustained time. */
interface Effort {
  /** The time of a few milliseconds' work on a card that had rested. */
  burstUs: number | null;
  /** The whole card's energy for one call. */
  joules: number | null;
  /** The mean of each long turn, where the work reached the power limit or was uneven. */
  turnsUs: number[] | null;
}

export interface PeerRow extends Effort {
  name: string;
  version: string | null;
  medianUs: number | null;
  tflops: number | null;
  /** The peer's time over ours: above 1 we win. */
  ratio: number | null;
  ratioLow: number | null;
  ratioHigh: number | null;
  relativeError: number | null;
  difference: number | null;
  unavailable: Problem | null;
  samplesUs: number[];
}

export interface BenchRow extends Effort {
  variant: string;
  knobs: Knobs;
  shape: Shape;
  status: 'ok' | 'fail' | 'skip' | 'invalid';
  /** Why it was skipped, or is invalid. */
  note: string | null;
  dispatch: Pick<Choice, 'kind' | 'source' | 'reason'>;
  faults: Fault[];
  /** Sustained. */
  medianUs: number | null;
  p95Us: number | null;
  tflops: number | null;
  gbPerS: number | null;
  tokensPerS: number | null;
  flops: number | null;
  bytes: number | null;
  roofline: Roofline | null;
  peers: PeerRow[];
  reference: ReferenceKind | null;
  relativeError: number | null;
  timing:
    | (NonNullable<Measurement['timing']> & {
        launchesPerRound: number;
        /** `calls` includes the host's share, for a launcher whose `habits` no graph can hold. */
        timedAs: 'graph' | 'calls';
        habits: Habit[];
      })
    | null;
  build: BuildFacts | null;
  samplesUs: number[];
}

export interface BenchData {
  operator: string;
  device: DeviceInfo;
  method: string;
  cache: 'cold' | 'hot';
  seed: number;
  /** The keys of the shape, and the knobs, that were swept. */
  swept: string[];
  results: BenchRow[];
  /** Where a trace gave the shapes. */
  savings?: Savings;
}

const roundSamples = (timings: Timings | null) =>
  timings?.samplesUs.map((us) => round(us, 5)) ?? [];

function effortOf(timings: Timings | null): Effort {
  if (!timings) return { burstUs: null, joules: null, turnsUs: null };
  const { burstUs, watts, turnsUs } = timings;
  return {
    burstUs: burstUs && round(burstUs),
    joules: watts && round((watts * sustainedUs(timings)) / 1e6, 3),
    turnsUs: turnsUs?.map((us) => round(us, 5)) ?? null,
  };
}

export function emptyRow(
  choice: Choice,
  shape: Shape,
  status: BenchRow['status'],
  note: string | null = null,
): BenchRow {
  const { variant, knobs, kind, source, reason } = choice;
  return {
    variant,
    knobs,
    shape,
    status,
    note,
    dispatch: { kind, source, reason },
    faults: [],
    medianUs: null,
    p95Us: null,
    ...effortOf(null),
    tflops: null,
    gbPerS: null,
    tokensPerS: null,
    flops: null,
    bytes: null,
    roofline: null,
    peers: [],
    reference: null,
    relativeError: null,
    timing: null,
    build: null,
    samplesUs: [],
  };
}

function peerRow({ timings, ...peer }: PeerResult, ours: Timings, flops: number | null): PeerRow {
  const us = timings && sustainedUs(timings);
  const ratio = timings && roundInterval(ratioOf(timings, ours));
  return {
    ...peer,
    medianUs: us && round(us, 5),
    ...effortOf(timings),
    tflops: us && flops && round(flops / us / 1e6),
    ratio: ratio?.value ?? null,
    ratioLow: ratio?.low ?? null,
    ratioHigh: ratio?.high ?? null,
    samplesUs: roundSamples(timings),
  };
}

export function benchRow(
  choice: Choice,
  shape: Shape,
  device: DeviceInfo,
  measurement: Measurement,
  each = 0,
): BenchRow {
  const { work, timing, ceilings, reference } = measurement;
  const { faults, relativeError, timings, habits, ...build } = measurement.candidates[each]!;
  const sources = Object.fromEntries(
    Object.entries(build.sources).map(([path, hash]) => [shortPath(path), hash]),
  );
  const checked = {
    ...emptyRow(choice, shape, 'fail'),
    faults,
    relativeError,
    reference,
    build: { ...build, sources },
    flops: work.flops,
    bytes: work.bytes,
  };
  if (!timings || !timing)
    return faults.length
      ? checked
      : { ...checked, status: 'skip', note: 'its rival failed the check' };
  const us = sustainedUs(timings);
  const impossible = whyImpossible(device, work, us, timing.cache === 'cold');
  return {
    ...checked,
    status: impossible ? 'invalid' : 'ok',
    note: impossible,
    medianUs: round(us, 5),
    p95Us: round(quantile(timings.samplesUs, 0.95), 5),
    ...effortOf(timings),
    tflops: work.flops && round(work.flops / us / 1e6),
    gbPerS: round(work.bytes / us / 1e3),
    tokensPerS: work.tokens && round((1e6 * work.tokens) / us),
    roofline: ceilings && rooflineOf(work, us, ceilings),
    peers: measurement.peers.map((peer) => peerRow(peer, timings, work.flops)),
    timing: {
      ...timing,
      launchesPerRound: timings.launchesPerRound,
      timedAs: fitsGraph(habits) ? 'graph' : 'calls',
      habits,
    },
    samplesUs: roundSamples(timings),
  };
}
