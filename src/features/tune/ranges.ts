/** Covers the sizes between a sweep's tuned ones, by racing the neighbouring winners there. */
import { type Candidate, whyNot } from '../../core/candidate.ts';
import { groupBy, minBy, unique } from '../../core/collections.ts';
import { clamp } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { sourceHash } from '../../runtime/dispatch/staleness.ts';
import type { Builders } from '../../runtime/worker/builders.ts';
import { runOf } from '../../runtime/worker/protocol.ts';
import { QUICK_RACE, race, type Track } from './race.ts';
import type { TunedRange, TuneResult } from './results.ts';
import { idOf } from './space.ts';

export interface Covering {
  operator: Operator;
  target: Target;
  builders: Builders;
  /** The swept key. */
  key: string;
  /** null where the operator has no such shape. */
  resolve(partial: Shape): Shape | null;
  trackAt(shape: Shape): Track;
  /** What runs with no spec, and the rule that says so; null where nothing can. */
  heuristicAt(shape: Shape): { candidate: Candidate; rule: Candidate } | null;
  progress(text: string): void;
}

/** A tuned point: its shape as it was typed, so that keys which follow the swept one still do. */
export interface Tuned {
  given: Shape;
  result: TuneResult;
}

/** At one size: each rule's time over the fastest one's, by its id. */
type Regrets = Map<string, { rule: Candidate; regret: number }>;

/** The heuristic adapts to sizes that were not checked, so fixed knobs must beat it by this much. */
const HEURISTIC_BONUS = 1.015;

/** Just above the lower end, where a new tile begins; two thirds; and the upper end. */
export function sizesBetween(low: number, high: number): number[] {
  const gap = high - low;
  if (gap < 2) return [];
  const grain = clamp(2 ** Math.floor(Math.log2(gap / 16)), 1, 64);
  const at = (share: number) => low + grain * Math.max(1, Math.round((share * gap) / grain));
  return unique([at(0), at(0.3), at(0.66), high]);
}

async function regretsAt(
  covering: Covering,
  shape: Shape,
  winners: Candidate[],
  compiler: string | null,
): Promise<Regrets> {
  const { operator, target, builders } = covering;
  const heuristic = covering.heuristicAt(shape);
  const options = [
    ...(heuristic ? [heuristic] : []),
    ...winners
      .filter((own) => !whyNot(operator, own, shape, target))
      .map((own) => ({ candidate: own, rule: own })),
  ];
  const entrants = new Map(options.map(({ candidate }) => [idOf(candidate), candidate]));
  await Promise.allSettled(
    [...entrants.values()].map((own) => builders.build(runOf(operator, shape, own))),
  );
  const { times } = await race(
    covering.trackAt(shape),
    [...entrants.values()],
    QUICK_RACE,
    compiler,
  );
  const fastest = Math.min(...times.values());
  return new Map(
    options.flatMap((option) => {
      const us = times.get(entrants.get(idOf(option.candidate))!);
      const bonus = option === heuristic ? HEURISTIC_BONUS : 1;
      return us ? [[idOf(option.rule), { rule: option.rule, regret: us / fastest / bonus }]] : [];
    }),
  );
}

/** Each stretch between two checked sizes takes the rule that loses least at the worse of its ends. */
async function coverGap(covering: Covering, lower: Tuned, upper: Tuned): Promise<TunedRange[]> {
  const { operator, key } = covering;
  const [low, high] = [lower, upper].map(({ given }) => given[key] as number) as [number, number];
  const { gpu, arch, tier, compiler } = lower.result;
  const winners = [lower, upper].map(({ result: { best } }) => ({
    variant: best!.variant,
    knobs: best!.knobs,
  }));
  const checked: { size: number; regrets: Regrets }[] = [];
  for (const size of sizesBetween(low, high)) {
    const shape = covering.resolve({ ...lower.given, [key]: size });
    if (!shape) continue;
    covering.progress(`tune between: ${formatPairs(briefShape(operator, shape))}`);
    checked.push({ size, regrets: await regretsAt(covering, shape, winners, compiler) });
  }
  // A key that follows the swept one differs at the two ends, and so is left out of the rule.
  const shape = Object.fromEntries(
    Object.entries(lower.result.shape).filter(([own, value]) => upper.result.shape[own] === value),
  );
  return checked.slice(1).flatMap((end, i) => {
    const start = checked[i]!;
    const worst = (id: string) =>
      Math.max(...[start, end].map(({ regrets }) => regrets.get(id)!.regret));
    const id = minBy(
      [...end.regrets.keys()].filter((own) => start.regrets.has(own)),
      worst,
    );
    const [min, max] = [i ? start.size + 1 : low + 1, Math.min(end.size, high - 1)];
    if (!id || min > max) return [];
    const { rule } = end.regrets.get(id)!;
    const source = sourceHash(operator.variants[rule.variant]!);
    return {
      ...rule,
      gpu,
      arch,
      tier,
      shape,
      key,
      min,
      max,
      checkedAt: [start.size, end.size],
      source,
    };
  });
}

/** Neighbours with the same knobs become one, across a tuned size too: its own rule comes first. */
function joined(ranges: TunedRange[]): TunedRange[] {
  const all: TunedRange[] = [];
  for (const range of ranges) {
    const last = all.at(-1);
    if (last && idOf(last) === idOf(range) && range.min <= last.max + 2)
      Object.assign(last, {
        max: range.max,
        checkedAt: unique([...last.checkedAt, ...range.checkedAt]),
      });
    else all.push(range);
  }
  return all;
}

export async function coverSweep(covering: Covering, tuned: Tuned[]): Promise<TunedRange[]> {
  const { key } = covering;
  const ranges: TunedRange[] = [];
  for (const line of groupBy(tuned, ({ given }) => formatPairs({ ...given, [key]: 0 })).values()) {
    const sorted = line.toSorted((a, b) => Number(a.given[key]) - Number(b.given[key]));
    const own: TunedRange[] = [];
    for (const [i, upper] of sorted.slice(1).entries())
      if (sorted[i]!.result.best && upper.result.best)
        own.push(...(await coverGap(covering, sorted[i]!, upper)));
    ranges.push(...joined(own));
  }
  return ranges;
}
