/** The host's side of include/kw/tile_pipeline.cuh. */
import { bytesOf, type Dtype } from '../core/dtypes.ts';
import { roundUp } from '../core/numbers.ts';
import { type Argument, tensorMap } from '../core/plan.ts';
import type { Target } from '../core/tiers.ts';

export const PANEL_ROW_BYTES = 128;
export const BARRIER_BYTES = 512;

export const needsHopper = (_: unknown, { capability }: Target): true | string =>
  capability === 90 || 'needs sm_90';

export const consumersOf = (tileM: number): number => (tileM === 256 ? 2 : tileM / 64);
export const threadsOf = (tileM: number): number => 128 * (consumersOf(tileM) + 1);

export const stageBytes = (tileM: number, tileN: number, bMnMajor = false): number =>
  PANEL_ROW_BYTES * (tileM + (bMnMajor ? roundUp(tileN, 64) : tileN));

export interface StoredOperand {
  tensor: string;
  rows: number;
  columns: number;
  ld: number;
  stride: number;
  /** Whether m or n is contiguous, rather than k. */
  mn: boolean;
}

/** The map for tiles of `extent` along m or n, of which each of `sharers` blocks loads its part. */
export function operandMap(
  operand: StoredOperand,
  dtype: Dtype,
  batch: number,
  extent: number,
  sharers: number,
): Argument {
  const { tensor, rows, columns, ld, stride, mn } = operand;
  const inner = PANEL_ROW_BYTES / bytesOf(dtype);
  const box = [inner, (mn ? inner : extent) / sharers, 1];
  return tensorMap({
    tensor,
    dims: [columns, rows, batch],
    strides: [ld, stride],
    box,
    swizzle: 128,
    l2Promotion: 256,
  });
}
