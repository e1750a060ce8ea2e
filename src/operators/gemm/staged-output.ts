/** The host's side of staged_output.cuh. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv } from '../../core/numbers.ts';
import { type Argument, tensorMap } from '../../core/plan.ts';
import { consumersOf, type StoredOperand } from '../tile-pipeline.ts';

/** The most sums that a consumer thread can hold, by the number of consumers. */
const MOST_SUMS = [0, 192, 192, 96];

export const mostSums = (tileM: number): number => MOST_SUMS[consumersOf(tileM)]!;
export const sumsPerThread = (tileM: number, tileN: number): number =>
  (tileM * tileN) / (128 * consumersOf(tileM));

/** Whether a tile's rounded results fit in registers beside the next tile's sums. */
export const canDefer = (tileM: number, tileN: number): boolean =>
  1.5 * sumsPerThread(tileM, tileN) <= mostSums(tileM);

/** `wide` results have 32 bits. */
export type Storing = { transposed?: boolean; wide?: boolean };

/** The columns of a tile that leave together. A narrow box is slow, and a wide one may repeat many. */
export function boxColumns(tileN: number, { transposed, wide }: Storing = {}): number {
  const widths = (transposed || wide ? [32, 16] : [64, 32, 16]).filter((width) => width <= tileN);
  return minBy(widths, (width) => ceilDiv(tileN, width) * (width + 24))!;
}

export function outputMap(
  { tensor, rows, columns, ld, stride }: StoredOperand,
  batch: number,
  tileN: number,
  storing: Storing = {},
): Argument {
  const width = boxColumns(tileN, storing);
  const box = storing.transposed ? [64, width, 1] : [width, 16, 1];
  return tensorMap({
    tensor,
    dims: [columns, rows, batch],
    strides: [ld, stride],
    box,
    swizzle: ((storing.wide ? 4 : 2) * box[0]!) as 32 | 64 | 128,
  });
}
