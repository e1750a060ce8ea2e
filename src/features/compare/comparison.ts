/** Keep or revert: the verdict on two measured times, and what else changed between them. */

import type { Fault } from '../../core/faults.ts';
import type { Knobs, Shape } from '../../core/operator.ts';
import type { BuildFacts } from '../../runtime/executable.ts';
import { type Interval, roundInterval } from '../bench/statistics.ts';

export type Decision = 'keep' | 'revert' | 'inconclusive';

export interface Side {
  label: string;
  variant: string;
  knobs: Knobs;
  medianUs: number | null;
  /** Where two models of GPU are compared. */
  rooflinePct?: number;
  faults: Fault[];
  /** The most of any of its kernels. null on the cpu device. */
  registers: number | null;
  sharedBytes: number | null;
  spillBytes: number | null;
}

export interface ComparedRow {
  shape: Shape;
  verdict: Decision;
  reason: string;
  /** The baseline's time over the candidate's: above 1 the candidate is faster. */
  speedup: Interval | null;
  candidate: Side;
  baseline: Side;
}

export interface CompareData {
  operator: string;
  device: string;
  verdict: Decision;
  /** Between two models of GPU, a speed-up is a ratio of shares of each one's roofline. */
  basis: 'time' | 'roofline';
  /** The smallest difference that counts, as a fraction. */
  threshold: number;
  /** Changes to what counts as right: the reference, the tolerance, the inputs. */
  flags: string[];
  results: ComparedRow[];
}

export function resourcesOf(
  build: Pick<BuildFacts, 'kernels'> | null | undefined,
): Pick<Side, 'registers' | 'sharedBytes' | 'spillBytes'> {
  const kernels =
    build?.kernels.flatMap(({ resources, sharedBytes }) =>
      resources ? { ...resources, sharedBytes: sharedBytes + resources.staticSharedBytes } : [],
    ) ?? [];
  const most = (key: 'registers' | 'sharedBytes' | 'spillBytes') =>
    kernels.length ? Math.max(...kernels.map((kernel) => kernel[key])) : null;
  return {
    registers: most('registers'),
    sharedBytes: most('sharedBytes'),
    spillBytes: most('spillBytes'),
  };
}

/** No noise makes one time this many times another, so such a ratio needs no interval. */
const BEYOND_NOISE = 4;

const change = (factor: number, way: string) =>
  factor < 2
    ? `it is ${(100 * (factor - 1)).toFixed(1)}% ${way}`
    : `it is ${Number(factor.toPrecision(3))} times ${way}`;

/** Only an interval that lies wholly beyond the threshold decides. */
export function decide(
  shape: Shape,
  candidate: Side,
  baseline: Side,
  measured: Interval | null,
  threshold: number,
): ComparedRow {
  const speedup = measured && roundInterval(measured);
  const row = (verdict: Decision, reason: string) => ({
    shape,
    verdict,
    reason,
    speedup,
    candidate,
    baseline,
  });
  if (candidate.faults.length) return row('revert', 'it fails the check');
  if (baseline.faults.length) return row('keep', 'it passes the check, and the baseline does not');
  if (!speedup) return row('inconclusive', 'one side has no time');
  const { value, low, high } = speedup;
  const certain = Math.max(BEYOND_NOISE, 2 * (1 + threshold));
  if (value > certain || (low !== null && low > 1 + threshold))
    return row('keep', change(value, 'faster'));
  if (value < 1 / certain || (high !== null && high < 1 / (1 + threshold)))
    return row('revert', change(1 / value, 'slower'));
  if (low === null) return row('inconclusive', 'there are too few rounds for an interval');
  return row(
    'inconclusive',
    `no difference beyond ${Number((100 * threshold).toFixed(2))}% is certain`,
  );
}

/** One worse shape is enough to revert. */
export const overall = (rows: ComparedRow[]): Decision =>
  (['revert', 'keep'] as const).find((verdict) => rows.some((row) => row.verdict === verdict)) ??
  'inconclusive';
