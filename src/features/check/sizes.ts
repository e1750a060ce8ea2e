/** Makes shapes out of a declared one: smaller, ragged, or long along one axis. Nothing here runs a kernel. */
import { type Candidate, recipeOf, whyNot } from '../../core/candidate.ts';
import { groupBy, maxBy } from '../../core/collections.ts';
import { KernelwrightError } from '../../core/errors.ts';
import { product, sum } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { leavesOf } from '../../core/plan.ts';
import { resolveShape } from '../../core/shape.ts';
import { countOf, tensorSpecs, workOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';

/** The most that a shape may cost. */
export interface Budget {
  elements: number;
  flops: number;
}

export const BUDGETS = {
  /** Each probe runs once more, so theirs is small. */
  probe: { elements: 2 ** 15, flops: 2e6 },
  /** One axis at its declared length. */
  long: { elements: 2 ** 19, flops: 2e7 },
  analysis: { elements: 2 ** 23, flops: 2e8 },
  cpuDevice: { elements: 2 ** 25, flops: 2e10 },
} satisfies Record<string, Budget>;

/** How far below a size one that the kernel accepts is looked for. */
const MOST_STEPS = 256;

export function isWithin(operator: Operator, shape: Shape, budget: Budget): boolean {
  const elements = sum(Object.values(tensorSpecs(operator, shape)).map(countOf));
  return elements <= budget.elements && (workOf(operator, shape).flops ?? 0) <= budget.flops;
}

/** The shapes that one candidate admits, as `validate`, `supports` and its plan say. */
export class Sizes {
  constructor(
    readonly operator: Operator,
    readonly candidate: Candidate,
    readonly target: Target,
  ) {}

  /** Those that `derive` gives follow the others, as leading dimensions follow sizes. */
  #changed(shape: Shape, changes: Shape): Shape {
    const { operator } = this;
    const following = Object.keys(shape).filter((key) => {
      const { [key]: own, ...rest } = shape;
      return operator.derive?.(rest)[key] === own;
    });
    const kept = Object.entries(shape).filter(([key]) => !following.includes(key));
    return resolveShape(operator, { ...Object.fromEntries(kept), ...changes });
  }

  /** The changed shape, or null where the declaration rules it out. */
  with(shape: Shape, changes: Shape): Shape | null {
    try {
      const next = this.#changed(shape, changes);
      return whyNot(this.operator, this.candidate, next, this.target) ? null : next;
    } catch (error) {
      if (error instanceof KernelwrightError) return null;
      throw error;
    }
  }

  /** The keys that set a tensor's size. */
  keysOf(shape: Shape): string[] {
    const dims = (own: Shape) =>
      JSON.stringify(Object.values(this.operator.tensors(own)).map((spec) => spec.shape));
    const sets = (key: string) => {
      const value = shape[key] as number;
      return (
        Number.isInteger(value) &&
        value > 0 &&
        dims({ ...shape, [key]: 2 * value + 1 }) !== dims(shape)
      );
    };
    return Object.keys(shape).filter((key) => {
      try {
        return sets(key);
      } catch {
        return false;
      }
    });
  }

  /** The largest admitted value of `key` from `most` down. */
  #atMost(shape: Shape, key: string, most: number): Shape | null {
    for (let value = most; value >= Math.max(1, most - MOST_STEPS); value--) {
      const next = this.with(shape, { [key]: value });
      if (next) return next;
    }
    return null;
  }

  halved(shape: Shape, key: string): Shape | null {
    return this.#atMost(shape, key, Math.floor((shape[key] as number) / 2));
  }

  /** Halves the largest size, but never `kept`, until the shape is within the budget or none can be. */
  shrunk(shape: Shape, budget: Budget, kept?: string): Shape {
    let keys = this.keysOf(shape).filter((key) => key !== kept);
    let now = shape;
    while (keys.length && !isWithin(this.operator, now, budget)) {
      const largest = maxBy(keys, (key) => now[key] as number)!;
      const next = this.halved(now, largest);
      if (next) now = next;
      else keys = keys.filter((key) => key !== largest);
    }
    return now;
  }

  /** Each size in turn just off its value, just over half of it, and 1; then all of them 1. */
  ragged(base: Shape): Shape[] {
    const keys = this.keysOf(base);
    const each = keys.flatMap((key) => {
      const value = base[key] as number;
      const nearby = value > 2 ? [value - 1, Math.floor(value / 2) + 1, 1] : [3, 1];
      return nearby.map((most) => this.#atMost(base, key, most));
    });
    const ones = this.with(base, Object.fromEntries(keys.map((key) => [key, 1])));
    return distinct([base, ...each, ones]).slice(1);
  }

  /** For each size that is larger in a declared shape: that size, with the others as small as need be. */
  long(base: Shape, declared: readonly Shape[]): Shape[] {
    return distinct(
      this.keysOf(base).map((key) => {
        const most = Math.max(...declared.map((shape) => shape[key] as number));
        const next = most > (base[key] as number) && this.with(base, { [key]: most });
        const small = next && this.shrunk(next, BUDGETS.long, key);
        return small && isWithin(this.operator, small, BUDGETS.long) ? small : null;
      }),
    );
  }

  /** Shapes with the same key share one compilation. */
  buildKey(shape: Shape): string {
    const { defines, plan } = recipeOf(this.operator, this.candidate, shape, this.target);
    return JSON.stringify([defines, plan.launches.map(({ kernel }) => kernel)]);
  }

  /** Whether its plan is too slow to emulate unless that was `asked`. */
  whyNotEmulated(shape: Shape, asked: boolean): string | null {
    const { launches } = recipeOf(this.operator, this.candidate, shape, this.target).plan;
    const leaves = launches.flatMap(({ args }) => args.flatMap((argument) => leavesOf(argument)));
    const isHopper =
      leaves.some(({ leaf }) => leaf.kind === 'tensorMap') ||
      launches.some(({ cluster }) => product(cluster ?? []) > 1);
    return !asked && isHopper
      ? 'TMA and clusters are emulated only with --device cpu --tier h100'
      : null;
  }
}

const distinct = (shapes: (Shape | null)[]): Shape[] =>
  [
    ...groupBy(
      shapes.filter((shape) => shape !== null),
      (shape) => JSON.stringify(shape),
    ).values(),
  ].map(([first]) => first!);
