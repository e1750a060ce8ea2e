/** The host's side of include/kw/tile_pipeline.cuh. */
import { bytesOf, type Dtype } from '../core/dtypes.ts';
import { roundUp } from '../core/numbers.ts';
import { type Argument, type ScratchSpec, tensorMap } from '../core/plan.ts';
import type { Target } from '../core/tiers.ts';

export const PANEL_ROW_BYTES = 128;
export const BARRIER_BYTES = 512;

export const needsHopper = (_: unknown, { capability }: Target): true | string =>
  capability === 90 || 'needs sm_90';

export const consumersOf = (tileM: number): number => (tileM === 256 ? 2 : tileM / 64);
export const threadsOf = (tileM: number): number => 128 * (consumersOf(tileM) + 1);

export const stageBytes = (tileM: number, tileN: number, bMnMajor = false): number =>
  PANEL_ROW_BYTES * (tileM + (bMnMajor ? roundUp(tileN, 64) : tileN));

/** Blocks take this many waves to drift apart. */
const FEWEST_PACED_WAVES = 16;

/** The argument for a `Pace` (see include/kw/pace.cuh) over so many waves, and the scratch that it names. */
export function pacing(waves: number): { counts: Argument; scratch: Record<string, ScratchSpec> } {
  return waves < FEWEST_PACED_WAVES
    ? { counts: null, scratch: {} }
    : { counts: 'paces', scratch: { paces: { dtype: 'u32', shape: [2], zeroed: true } } };
}

export interface StoredOperand {
  tensor: string;
  rows: number;
  columns: number;
  ld: number;
  stride: number;
  /** Whether m or n is contiguous, rather than k. */
  mn: boolean;
}

interface MapOptions {
  /** Tiles that may start anywhere have no use for an edge. */
  anywhere?: boolean;
  l2Promotion?: 128 | 256;
}

/** The maps for tiles of `extent` along m or n, of which each of `sharers` blocks loads its part. */
export function operandMaps(
  operand: StoredOperand,
  dtype: Dtype,
  batch: number,
  extent: number,
  sharers: number,
  { anywhere = false, l2Promotion }: MapOptions = {},
): Argument {
  const { tensor, rows, columns, ld, stride, mn } = operand;
  const inner = PANEL_ROW_BYTES / bytesOf(dtype);
  const part = (mn ? inner : extent) / sharers;
  const map = (height: number) =>
    tensorMap({
      tensor,
      dims: [columns, rows, batch],
      strides: [ld, stride],
      box: [inner, height, 1],
      swizzle: 128,
      ...(l2Promotion && { l2Promotion }),
    });
  return {
    whole: mn || anywhere || rows >= part ? map(part) : null,
    edge: !mn && !anywhere && rows % part ? map(rows % part) : null,
  };
}

/** The argument for a `Divisor`. */
export const divisor = (value: number) => ({
  reciprocal: (2n ** 62n + BigInt(value - 1)) / BigInt(value),
  value,
});

export const needsAmpere = (_: unknown, { capability }: Target): true | string =>
  capability >= 80 || 'needs sm_80';
