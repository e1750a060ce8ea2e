/** Keep or revert: the verdict on two measured times, and what else changed between them. */

import { z } from 'zod';
import { fail } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import type { Knobs, Shape } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import { pairs } from '../../formats/pairs.ts';
import type { BuildFacts } from '../../runtime/executable.ts';
import { type Interval, roundInterval, unpairedRatio } from '../bench/statistics.ts';

export type Decision = 'keep' | 'revert' | 'inconclusive';

export interface Side {
  label: string;
  variant: string;
  knobs: Knobs;
  medianUs: number | null;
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
  if (!speedup || speedup.low === null || speedup.high === null)
    return row('inconclusive', 'there are too few rounds for an interval');
  if (speedup.low > 1 + threshold)
    return row('keep', `it is ${(100 * (speedup.value - 1)).toFixed(1)}% faster`);
  if (speedup.high < 1 / (1 + threshold))
    return row('revert', `it is ${(100 * (1 / speedup.value - 1)).toFixed(1)}% slower`);
  return row(
    'inconclusive',
    `no difference beyond ${Number((100 * threshold).toFixed(2))}% is certain`,
  );
}

/** One worse shape is enough to revert. */
export const overall = (rows: ComparedRow[]): Decision =>
  (['revert', 'keep'] as const).find((verdict) => rows.some((row) => row.verdict === verdict)) ??
  'inconclusive';

/** The parts of a saved benchmark that a comparison reads. */
export const savedBenchSchema = z.object({
  operator: z.string(),
  device: z.object({
    kind: z.string(),
    name: z.string(),
    driver: z.string().nullish(),
    smCount: z.number().nullish(),
  }),
  method: z.string(),
  cache: z.string(),
  results: z.array(
    z.object({
      variant: z.string(),
      knobs: pairs,
      shape: pairs,
      status: z.string(),
      medianUs: z.number().positive().nullable(),
      samplesUs: z.array(z.number().positive()),
      faults: z.array(
        z.custom<Fault>((fault) => typeof (fault as Fault | null)?.message === 'string'),
      ),
      timing: z.object({ overlap: z.string() }).nullable(),
      build: z
        .object({
          compiler: z.string(),
          kernels: z.array(z.custom<BuildFacts['kernels'][number]>((kernel) => Boolean(kernel))),
        })
        .nullable(),
    }),
  ),
});
type Saved = z.infer<typeof savedBenchSchema>;

function driftOf(
  before: Saved,
  after: Saved,
  facts: Record<string, (run: Saved) => unknown>,
): string[] {
  return Object.entries(facts).flatMap(([name, of]) =>
    of(before) === of(after) ? [] : `${name} ${of(before)} against ${of(after)}`,
  );
}

/** Compares two saved runs row by row. It refuses runs whose times do not mean the same. */
export function compareSaved(
  before: Saved,
  after: Saved,
  labels: [string, string],
  threshold: number,
  warn: (text: string) => void,
): CompareData {
  const overlap = (run: Saved) =>
    run.results.some(({ timing }) => timing && timing.overlap === 'requested');
  const fatal = driftOf(before, after, {
    operator: (run) => run.operator,
    device: (run) => run.device.kind,
    GPU: (run) => run.device.name,
    'SM count': (run) => run.device.smCount,
    'timing method': (run) => run.method,
    cache: (run) => run.cache,
    '--overlap': overlap,
  });
  if (fatal.length)
    fail(
      'not-comparable',
      `The runs do not compare: ${fatal.join('; ')}.`,
      'Measure both on the same GPU with the same flags.',
    );
  const compilerOf = (run: Saved) => run.results.find(({ build }) => build)?.build?.compiler;
  for (const drift of driftOf(before, after, {
    driver: (run) => run.device.driver,
    compiler: compilerOf,
  }))
    warn(`The runs differ: ${drift}.`);

  const ran = (run: Saved) => run.results.filter(({ status }) => status !== 'skip');
  const results = ran(before).flatMap((old) => {
    const alike = (run: Saved) =>
      ran(run).filter(({ shape }) => formatPairs(shape) === formatPairs(old.shape));
    const rivals = alike(after);
    const now =
      rivals.find(({ variant }) => variant === old.variant) ??
      (rivals.length === 1 && alike(before).length === 1 ? rivals[0] : undefined);
    if (!now) {
      warn(`${labels[1]} has no row for ${old.variant} ${formatPairs(old.shape)}.`);
      return [];
    }
    const side = (
      { variant, knobs, medianUs, faults, build }: typeof old,
      label: string,
    ): Side => ({ label, variant, knobs, medianUs, faults, ...resourcesOf(build) });
    const speedup =
      old.medianUs && now.medianUs
        ? unpairedRatio(old.medianUs, old.samplesUs, now.medianUs, now.samplesUs)
        : null;
    return decide(old.shape, side(now, labels[1]), side(old, labels[0]), speedup, threshold);
  });
  if (!results.length)
    fail(
      'not-comparable',
      'The runs have no shape in common.',
      'Benchmark the same shapes in both.',
    );
  return {
    operator: after.operator,
    device: after.device.name,
    verdict: overall(results),
    threshold,
    flags: [],
    results,
  };
}
