import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fold, termAt } from '../dist/features/export/fold.js';

test('segments give every number of every size exactly, and tiled plans need few', () => {
  const formula = fc.record({
    base: fc.integer({ min: -9, max: 9 }),
    step: fc.nat(5),
    tile: fc.constantFrom(1, 7, 16, 48),
    cap: fc.nat(400),
  });
  fc.assert(
    fc.property(
      fc.array(formula, { maxLength: 4 }),
      fc.nat(50),
      fc.boolean(),
      (formulas, from, fractions) => {
        const points = Array.from({ length: 300 }, (_, i) => ({
          sizes: [from + i],
          form: Number(i > 200),
          numbers: formulas.map(
            ({ base, step, tile, cap }) =>
              Math.min(cap, base + step * Math.ceil((from + i) / tile)) / (fractions ? 3 : 1),
          ),
        }));
        const segments = fold(points);
        for (const {
          sizes: [size],
          form,
          numbers,
        } of points) {
          const own = segments.filter(({ first, last }) => first[0] <= size && size <= last);
          expect(own.map((one) => [one.form, one.terms.map((term) => termAt(term, size))])).toEqual(
            [[form, numbers]],
          );
        }
        if (!fractions && formulas.every(({ tile }) => tile !== 7))
          expect(segments.length).toBeLessThan(20);
      },
    ),
    { seed: 1 },
  );
});
