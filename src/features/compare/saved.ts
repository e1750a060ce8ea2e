/** Compares two saved benchmarks. */
import { z } from 'zod';
import { fail } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { pairs } from '../../formats/pairs.ts';
import type { BuildFacts } from '../../runtime/executable.ts';
import { EARLIER_METHOD, METHOD } from '../bench/rows.ts';
import { unpairedRatio } from '../bench/statistics.ts';
import { type CompareData, decide, overall, resourcesOf, type Side } from './comparison.ts';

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
      roofline: z.object({ pct: z.number().positive() }).nullish(),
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
  const ran = (run: Saved) => run.results.filter(({ status }) => status !== 'skip');
  const card = {
    GPU: (run: Saved) => run.device.name,
    'SM count': (run: Saved) => run.device.smCount,
  };
  const hasRoofline = (run: Saved) =>
    ran(run).every(({ medianUs, roofline }) => !medianUs || roofline);
  const byRoofline = driftOf(before, after, card).length > 0 && [before, after].every(hasRoofline);
  const fatal = driftOf(before, after, {
    operator: (run) => run.operator,
    device: (run) => run.device.kind,
    ...(!byRoofline && card),
    'timing method': ({ method }) => (method === EARLIER_METHOD ? METHOD : method),
    cache: (run) => run.cache,
    '--overlap': overlap,
  });
  if (fatal.length)
    fail(
      'not-comparable',
      `The runs do not compare: ${fatal.join('; ')}.`,
      'Measure both on the same GPU with the same flags.',
    );
  if (byRoofline)
    warn(
      `The runs are from two GPUs, ${before.device.name} and ${after.device.name}, so this compares their shares of each one's roofline and not their times.`,
    );
  if (before.method !== after.method)
    warn(
      'One run was timed in short turns only, which flatter a kernel at the power limit. Measure it again.',
    );
  const compilerOf = (run: Saved) => run.results.find(({ build }) => build)?.build?.compiler;
  for (const drift of driftOf(before, after, {
    driver: (run) => run.device.driver,
    compiler: compilerOf,
  }))
    warn(`The runs differ: ${drift}.`);

  const results = ran(before).flatMap((old) => {
    const alike = (run: Saved) =>
      ran(run).filter(({ shape }) => formatPairs(shape) === formatPairs(old.shape));
    const rivals = alike(after);
    const now =
      rivals.find(
        ({ variant, knobs }) =>
          variant === old.variant && formatPairs(knobs) === formatPairs(old.knobs),
      ) ??
      rivals.find(({ variant }) => variant === old.variant) ??
      (rivals.length === 1 && alike(before).length === 1 ? rivals[0] : undefined);
    if (!now) {
      warn(`${labels[1]} has no row for ${old.variant} ${formatPairs(old.shape)}.`);
      return [];
    }
    const side = (
      { variant, knobs, medianUs, faults, build, roofline }: typeof old,
      label: string,
    ): Side => ({
      label,
      variant,
      knobs,
      medianUs,
      ...(byRoofline && { rooflinePct: roofline?.pct }),
      faults,
      ...resourcesOf(build),
    });
    const cost = (row: typeof old) => (byRoofline ? 1 / row.roofline!.pct : row.medianUs!);
    const speedup =
      old.medianUs && now.medianUs
        ? unpairedRatio(cost(old), old.samplesUs, cost(now), now.samplesUs)
        : null;
    const row = decide(old.shape, side(now, labels[1]), side(old, labels[0]), speedup, threshold);
    return byRoofline && speedup
      ? { ...row, reason: `by share of the roofline, ${row.reason}` }
      : row;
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
    basis: byRoofline ? 'roofline' : 'time',
    threshold,
    flags: [],
    results,
  };
}
