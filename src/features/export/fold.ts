/** Folds the numbers of many plans into a few segments, each exact at every size that it covers. */
import { ceilDiv, range } from '../../core/numbers.ts';

/** One size: the keys' values, which sequence of launches it takes, and the numbers that those need. */
export interface Point {
  sizes: number[];
  form: number;
  numbers: number[];
}

/** base + step·⌈size / divisor⌉, of the last key. */
export type Term = [base: number, step: number, divisor: number];

export interface Segment {
  /** The least sizes. Only the last key goes on from there, up to `last`. */
  first: number[];
  last: number;
  form: number;
  terms: Term[];
}

/** Tiles, and what plans round to: powers of two, and multiples of 8. */
const DIVISORS = [
  1,
  2,
  4,
  ...range(32).map((i) => 8 * (i + 1)),
  ...range(12).map((i) => 512 << i),
  384,
  768,
];

export const termAt = ([base, step, divisor]: Term, size: number): number =>
  step ? base + step * ceilDiv(size, divisor) : base;

/** The terms that also give `value` at `size`. A term that has met one quotient has its step still free. */
function narrow(terms: Term[], start: number, size: number, value: number): Term[] {
  return terms.flatMap((term): Term[] => {
    if (Object.is(termAt(term, size), value)) return [term];
    const [base, step, divisor] = term;
    const [from, before] = [ceilDiv(start, divisor), ceilDiv(size - 1, divisor)];
    if (step || from !== before || ceilDiv(size, divisor) === from) return [];
    const fitted: Term = [base - (value - base) * from, value - base, divisor];
    return [base, ...fitted, value].every(Number.isSafeInteger) ? [fitted] : [];
  });
}

/** The points come in order, with the last key rising. */
export function fold(points: readonly Point[]): Segment[] {
  const segments: Segment[] = [];
  let candidates: Term[][] = [];
  for (const { sizes, form, numbers } of points) {
    const [open, size] = [segments.at(-1), sizes.at(-1) ?? 0];
    const follows =
      open?.form === form &&
      size === open.last + 1 &&
      sizes.slice(0, -1).every((own, i) => own === open.first[i]);
    const left = follows
      ? candidates.map((terms, i) => narrow(terms, open.first.at(-1)!, size, numbers[i]!))
      : undefined;
    if (left?.every(({ length }) => length)) {
      candidates = left;
      Object.assign(open!, { last: size, terms: left.map(([term]) => term) });
    } else {
      candidates = numbers.map((value) => DIVISORS.map((divisor): Term => [value, 0, divisor]));
      segments.push({
        first: sizes,
        last: size,
        form,
        terms: numbers.map((value) => [value, 0, 1]),
      });
    }
  }
  return segments;
}
