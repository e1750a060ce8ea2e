/** Decides which candidate to try next, from the scores so far. */
import { minBy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { seededRandom, sum } from '../../core/numbers.ts';
import type { Point } from './space.ts';

export type Budget = { candidates: number } | { share: number } | { seconds: number };

/** Reads `40` (candidates), `25%`, `90s`, `5m` or `1h`. */
export function parseBudget(text: string): Budget {
  const [, digits, unit = ''] = /^(\d+(?:\.\d+)?)\s*(%|s|m|h)?$/.exec(text.trim()) ?? [];
  const amount = Number(digits);
  if (!(amount > 0) || (!unit && !Number.isInteger(amount))) {
    fail(
      'usage',
      `Cannot read the budget "${text}".`,
      'Give candidates (40), a share of them (25%) or a time (90s, 5m), for each shape.',
    );
  }
  if (unit === '%') return { share: amount / 100 };
  return unit
    ? { seconds: amount * { s: 1, m: 60, h: 3600 }[unit as 's'] }
    : { candidates: amount };
}

/** How much faster, in log time, a wholly unknown candidate is hoped to be. */
const OPTIMISM = 0.12;
const REACH = 0.5;

/**
 * Predicts a candidate's log time as its own estimate, corrected by how far off the estimates of its
 * measured neighbours were. It takes the lowest prediction, with a bonus for unexplored parts.
 */
export class Search {
  readonly #open: Map<Point, { weight: number; residual: number; crowd: number; noise: number }>;
  readonly #prior: (point: Point) => number;
  readonly #residuals = new Map<string, number[]>();

  constructor(points: Point[], seed: number) {
    const random = seededRandom(seed);
    const lowest = new Map<string, number>();
    for (const { variant, estimate } of points)
      lowest.set(variant, Math.min(estimate ?? 1, lowest.get(variant) ?? Number.POSITIVE_INFINITY));
    this.#prior = ({ variant, estimate }) =>
      Math.log((estimate ?? 1) / (lowest.get(variant) ?? estimate ?? 1));
    this.#open = new Map(
      points.map((point) => [point, { weight: 0, residual: 0, crowd: 0, noise: 1e-4 * random() }]),
    );
  }

  #eachNeighbour(
    point: Point,
    visit: (state: { weight: number; residual: number; crowd: number }, closeness: number) => void,
  ): void {
    for (const [other, state] of this.#open) {
      if (other.variant !== point.variant) continue;
      const gaps = other.position.map((place, i) => Math.abs(place - point.position[i]!));
      visit(state, Math.exp(-sum(gaps.map((gap) => (gap ? 0.25 + gap / 2 : 0))) / REACH) ** 2);
    }
  }

  /** Takes a point out of the open ones, as `next` does. */
  take(point: Point): void {
    for (const open of this.#open.keys()) if (open.id === point.id) this.#open.delete(open);
    this.#eachNeighbour(point, (state, closeness) => {
      state.crowd += closeness;
    });
  }

  next(): Point | undefined {
    const best = Math.min(0, ...[...this.#residuals.values()].flat());
    const means = new Map(
      [...this.#residuals].map(([variant, all]) => [variant, sum(all) / all.length]),
    );
    const point = minBy(this.#open, ([candidate, { weight, residual, crowd, noise }]) => {
      const correction =
        (residual + 0.02 * (means.get(candidate.variant) ?? best - OPTIMISM)) / (weight + 0.02);
      return this.#prior(candidate) + correction - OPTIMISM / (1 + 4 * crowd) + noise;
    })?.[0];
    if (point) this.take(point);
    return point;
  }

  /** `score` is the time relative to any fixed candidate. Failures teach nothing about speed. */
  learn(point: Point, score: number | null): void {
    if (score === null) return;
    const residual = Math.log(score) - this.#prior(point);
    this.#residuals.set(point.variant, [...(this.#residuals.get(point.variant) ?? []), residual]);
    this.#eachNeighbour(point, (state, closeness) => {
      state.weight += closeness;
      state.residual += closeness * residual;
    });
  }
}
