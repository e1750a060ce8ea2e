/** dWeights is as large as many logits, and free until its own product. So the first slices keep their logits in it. */
import { maxBy } from '../../core/collections.ts';
import { ceilDiv, range, sum } from '../../core/numbers.ts';
import { type KeptPlan, SLICE_STEP } from '../linear-logp-backward/kept.ts';
import type { Slice } from '../linear-logp-backward/products.ts';

const MOST_SLICES = 3;
/** One more slice costs about as much as making this share of the logits again. */
const SLICE_COST = 1 / 64;

const floorTo = (value: number, step: number) => step * Math.floor(value / step);

/**
 * Slices of about `wanted` columns in all, or fewer. Their logits lie in order at the end of dWeights,
 * and each slice's own rows of dWeights end before its logits begin.
 */
export function borrowedSlices(plan: KeptPlan, wanted: number): Slice[] {
  const { rows, shape } = plan;
  const { hidden, vocab } = shape;
  const startOf = (total: number) => floorTo(vocab * hidden - total * rows, 64);
  const widthsOf = (total: number) => {
    const widths: number[] = [];
    for (let first = 0; first < total; first = sum(widths)) {
      const end = Math.min(total, floorTo((startOf(total) + first * rows) / hidden, SLICE_STEP));
      if (end <= first || widths.length === MOST_SLICES) return [];
      widths.push(end - first);
    }
    return widths;
  };
  const totals = range(ceilDiv(Math.max(0, wanted), SLICE_STEP) + 1).map((i) => i * SLICE_STEP);
  const widths = maxBy(totals.map(widthsOf), (own) => sum(own) - own.length * SLICE_COST * vocab)!;
  return widths.map((width, i) => {
    const first = sum(widths.slice(0, i));
    return plan.slice(first, width, ['dWeights', startOf(sum(widths)) + first * rows]);
  });
}
