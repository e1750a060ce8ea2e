import { clamp, range, sum } from '../../core/numbers.ts';
import type { DerivedInit } from '../../core/operator.ts';
import type { GroupedGemmShape } from './problem.ts';

/**
 * `balanced`: each group has half to one and a half times the mean, in steps of 16 rows where there
 * are enough, which PyTorch's gradients need. `ragged`: a few have most, and many none.
 * `broken`: ends fall, are negative and pass m.
 */
export const drawEnds =
  ({ groups, m, routing }: GroupedGemmShape): DerivedInit =>
  (ends, random) => {
    const weigh = {
      equal: () => 1,
      balanced: () => 0.5 + random(),
      ragged: () => (random() < 0.3 ? 1e-9 : random() ** 4),
      broken: () => random() - 0.2,
    }[routing];
    const weights = range(groups).map(weigh);
    const total = sum(weights.map(Math.abs));
    const step = routing === 'balanced' && m >= 32 * groups ? 16 : 1;
    let reached = 0;
    for (const [group, weight] of weights.entries()) {
      reached += weight / total;
      ends[group] = Math.min(m, step * Math.round((reached * m) / step));
    }
    if (routing !== 'broken') ends[groups - 1] = m;
    else if (groups > 2) ends.set([-(2 ** 31), Math.ceil(m / 8)]);
    if (routing === 'broken' && (groups <= 2 || random() < 0.5))
      ends[Math.max(0, groups - 2)] = 2 ** 31 - 1;
  };

export function groupedReference(
  { a, b, c, ends }: Record<string, Float64Array>,
  shape: GroupedGemmShape,
): void {
  const { n, k } = shape;
  c!.fill(0);
  let row = 0;
  for (const [group, given] of ends!.entries()) {
    const matrix = group * n * k;
    for (const end = clamp(given, row, shape.m); row < end; row++) {
      for (let i = 0; i < n; i++) {
        for (let j = 0; j < k; j++) {
          const [x, w, y] = [row * k + j, matrix + i * k + j, row * n + i];
          if (shape.pass === 'forward') c![y]! += a![x]! * b![w]!;
          else if (shape.pass === 'input-grad') c![x]! += a![y]! * b![w]!;
          else c![w]! += a![y]! * b![x]!;
        }
      }
    }
  }
}
