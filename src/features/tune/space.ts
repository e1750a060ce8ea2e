import { type Candidate, whyNot, whyUnsupported } from '../../core/candidate.ts';
import { combinations, mapValues, unique } from '../../core/collections.ts';
import { product, range, seededRandom } from '../../core/numbers.ts';
import type { Knobs, Operator, Shape, Value } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import type { Sweep } from '../../core/sweep.ts';
import { callDeclared } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';

/** A candidate, with what the search may know of it before it runs. */
export interface Point extends Candidate {
  id: string;
  /** Each knob's place among its sorted values, from 0 to 1. */
  position: number[];
  estimate: number | null;
}

export interface Space {
  points: Point[];
  /** Combinations that a constraint or a hardware limit rules out. */
  ruledOut: (Candidate & { reason: string })[];
}

/** A larger space is sampled. */
const MOST_COMBINATIONS = 20000;

export const idOf = ({ variant, knobs }: Candidate): string =>
  `${variant} ${formatPairs(knobs)}`.trim();

function settings(options: Record<string, readonly Value[]>): Knobs[] {
  if (product(Object.values(options).map((values) => values.length)) <= MOST_COMBINATIONS)
    return combinations(options);
  const random = seededRandom(1);
  const drawn = range(MOST_COMBINATIONS).map(() =>
    mapValues(options, (values) => values[Math.floor(random() * values.length)]!),
  );
  return [...new Map(drawn.map((knobs) => [formatPairs(knobs), knobs])).values()];
}

export function pointOf(
  operator: Operator,
  { variant, knobs }: Candidate,
  shape: Shape,
  target: Target,
): Point {
  const declared = operator.variants[variant]!;
  const position = Object.entries(declared.knobs ?? {}).map(([knob, values]) => {
    const sorted = unique([...values, knobs[knob]!]).sort((a, b) => Number(a) - Number(b) || 0);
    return sorted.indexOf(knobs[knob]!) / Math.max(1, sorted.length - 1);
  });
  const estimate = callDeclared(operator, `variants.${variant}.estimate`, () =>
    declared.estimate?.(knobs, shape, target),
  );
  return { variant, knobs, id: idOf({ variant, knobs }), position, estimate: estimate ?? null };
}

/** `asked` gives the values to try in place of the listed ones. Baselines are left out where a tuned variant can run, unless named. */
export function spaceOf(
  operator: Operator,
  shape: Shape,
  target: Target,
  variant: string | undefined,
  asked: (variant: string) => Sweep,
): Space {
  const named = variant && variant !== 'all' ? [variant] : Object.keys(operator.variants);
  const able = named.filter((name) => !whyUnsupported(operator, name, shape, target));
  const tuned = able.filter((name) => !operator.variants[name]!.baseline);
  const space: Space = { points: [], ruledOut: [] };
  for (const name of tuned.length && !variant ? tuned : able) {
    const options = { ...operator.variants[name]!.knobs, ...asked(name) };
    for (const knobs of settings(options)) {
      const reason = whyNot(operator, { variant: name, knobs }, shape, target);
      if (reason) space.ruledOut.push({ variant: name, knobs, reason });
      else space.points.push(pointOf(operator, { variant: name, knobs }, shape, target));
    }
  }
  return space;
}
