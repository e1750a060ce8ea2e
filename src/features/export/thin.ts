/** A heuristic may choose other knobs every few sizes, and each choice is a build. This keeps the few that serve a range best. */
import { variantNamed, whyNot } from '../../core/candidate.ts';
import { groupBy, minBy } from '../../core/collections.ts';
import { range, sum } from '../../core/numbers.ts';
import type { Knobs, Operator, Shape } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import type { Choice } from '../../runtime/dispatch/dispatch.ts';

type Planned = { shape: Shape; choice: Choice };

const SAMPLES = 100;
/** What a size counts for, where these knobs cannot run it. */
const UNSERVED = 100;

/** Half evenly spaced, and half crowded at the small end, where the best tiles change fastest. */
const sampled = <T>(items: T[]): T[] =>
  range(SAMPLES).flatMap((i) =>
    [Math.floor(items.length ** (i / SAMPLES)) - 1, Math.floor((items.length * i) / SAMPLES)].map(
      (at) => items[at]!,
    ),
  );

/** Also gives the most by which the variant's own `estimate` says that a size is slowed. What a rule or a flag chose stays. */
export function thin(
  operator: Operator,
  planned: Planned[],
  target: Target,
  most: number,
): { planned: Planned[]; slowdown: number } {
  const replaced = new Map<Planned, Choice>();
  let slowdown = 1;
  const free = planned.filter(({ choice }) => !choice.rule);
  for (const [variant, own] of groupBy(free, ({ choice }) => choice.variant)) {
    const { estimate } = variantNamed(operator, variant);
    const all = [...groupBy(own, ({ choice }) => formatPairs(choice.knobs)).values()].map(
      ([one]) => one!.choice.knobs,
    );
    if (!estimate || all.length <= most) continue;
    const runs = (knobs: Knobs, shape: Shape) =>
      !whyNot(operator, { variant, knobs }, shape, target);
    const ratio = (knobs: Knobs, { shape, choice }: Planned) =>
      estimate(knobs, shape, target) / estimate(choice.knobs, shape, target);
    const samples = sampled(own);
    const costs = all.map((knobs) =>
      samples.map((one) => (runs(knobs, one.shape) ? ratio(knobs, one) : UNSERVED)),
    );
    const kept: Knobs[] = [];
    for (let best = samples.map(() => UNSERVED); kept.length < most; ) {
      const joined = (i: number) => best.map((cost, at) => Math.min(cost, costs[i]![at]!));
      const next = minBy(all.keys(), (i) => sum(joined(i).map((cost) => cost ** 4)))!;
      kept.push(all[next]!);
      best = joined(next);
    }
    for (const one of own) {
      const ranked = kept
        .map((knobs) => ({ knobs, cost: ratio(knobs, one) }))
        .sort((a, b) => a.cost - b.cost);
      const found = ranked.find(({ knobs }) => runs(knobs, one.shape));
      if (!found) continue;
      replaced.set(one, { ...one.choice, knobs: found.knobs });
      slowdown = Math.max(slowdown, found.cost);
    }
  }
  return {
    planned: planned.map((one) => ({ ...one, choice: replaced.get(one) ?? one.choice })),
    slowdown,
  };
}
