/**
 * 4-bit weights: w = code·scale + bias, with a scale and bias for each `group` along k. They are
 * packed in tiles of 16 rows by 64 of k, in the order in which tensor cores take them (problem.cuh).
 */
import { roundTo } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { ceilDiv, clamp, roundUp } from '../../core/numbers.ts';

export const GROUPS = [32, 64, 128];

export interface Q4Layout {
  n: number;
  k: number;
  group: number;
}

export interface Quantized extends Q4Layout {
  /** The type that scales, biases and activations have. */
  dtype: 'bf16' | 'f16';
  /** [n, k], each from 0 to 15. */
  codes: Uint8Array;
  /** [n, k / group] each. */
  scales: ArrayLike<number>;
  biases: ArrayLike<number>;
}

/** Rows are padded to 16, and k to 128. */
export function packedShapes({ n, k, group }: Q4Layout) {
  const [tiles, depth] = [ceilDiv(n, 16), roundUp(k, 128)];
  return { weights: [tiles, depth / 64, 32, 4], scales: [tiles, depth / group, 8, 4] };
}

/** The place of one weight, counted in nibbles from the lowest. */
export function nibbleOf({ k }: Q4Layout, row: number, column: number): number {
  const tile = (row >> 4) * 2 * Math.ceil(k / 128) + (column >> 6);
  const lane = 4 * (row & 7) + ((column >> 3) & 3);
  const word = ((column >> 4) & 2) + ((column >> 2) & 1);
  return 8 * (4 * (32 * tile + lane) + word) + ((row >> 3) & 1) + (column & 2) + 4 * (column & 1);
}

/** The place of a group's scale. Its bias follows. */
export const scaleOf = ({ k, group }: Q4Layout, row: number, column: number): number =>
  32 * (((row >> 4) * roundUp(k, 128)) / group + Math.floor(column / group)) +
  4 * (row & 7) +
  ((row >> 2) & 2);

function checkLayout({ n, k, group }: Q4Layout, count: number): void {
  if (
    GROUPS.includes(group) &&
    Number.isInteger(n) &&
    n > 0 &&
    k > 0 &&
    k % group === 0 &&
    count === n * k
  )
    return;
  fail(
    'bad-shape',
    `${count} weights do not make ${n} rows of ${k}, in groups of ${group}.`,
    'Give n·k values, a group of 32, 64 or 128, and a k that is a multiple of it.',
  );
}

/** Rounds each group of a row-major [n, k] matrix to 16 even steps between its least and greatest value. */
export function quantizeQ4(
  weights: ArrayLike<number>,
  {
    n,
    k,
    group = 128,
    dtype = 'bf16',
  }: { n: number; k: number; group?: number; dtype?: Quantized['dtype'] },
): Quantized {
  checkLayout({ n, k, group }, weights.length);
  const [steps, lows] = [new Float64Array((n * k) / group), new Float64Array((n * k) / group)];
  for (let i = 0; i < steps.length; i++) {
    let [low, high] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
    for (let at = i * group; at < (i + 1) * group; at++) {
      low = Math.min(low, weights[at]!);
      high = Math.max(high, weights[at]!);
    }
    if (!Number.isFinite(high - low))
      fail(
        'bad-argument',
        `Row ${Math.floor((i * group) / k)} holds a weight that is not finite.`,
        'Quantise finite weights.',
      );
    steps[i] = (high - low) / 15;
    lows[i] = low;
  }
  const [scales, biases] = [roundTo(dtype, steps), roundTo(dtype, lows)];
  const codes = new Uint8Array(n * k).map((_, at) => {
    const i = Math.floor(at / group);
    return clamp(Math.round((weights[at]! - biases[i]!) / scales[i]!) || 0, 0, 15);
  });
  return { n, k, group, dtype, codes, scales, biases };
}

export const dequantizeQ4 = ({ codes, scales, biases, group }: Quantized): Float32Array =>
  Float32Array.from(
    codes,
    (code, at) => code * scales[Math.floor(at / group)]! + biases[Math.floor(at / group)]!,
  );

/** The contents of the operator's `weights` and `scales` tensors. */
export function packQ4(quantized: Quantized): { weights: Uint32Array; scales: Float32Array } {
  const { n, k, group, codes } = quantized;
  checkLayout(quantized, codes.length);
  if (
    codes.some((code) => code > 15) ||
    quantized.scales.length !== (n * k) / group ||
    quantized.biases.length !== (n * k) / group
  ) {
    fail(
      'bad-argument',
      'Codes must be from 0 to 15, with one scale and one bias for each group.',
      'Give codes unpacked, one a byte.',
    );
  }
  const area = roundUp(n, 16) * roundUp(k, 128);
  const [weights, scales] = [new Uint32Array(area / 8), new Float32Array((2 * area) / group)];
  for (let row = 0; row < n; row++) {
    for (let column = 0; column < k; column++) {
      const at = row * k + column;
      const nibble = nibbleOf(quantized, row, column);
      weights[Math.floor(nibble / 8)]! |= codes[at]! << (4 * (nibble % 8));
      if (column % group === 0)
        scales.set(
          [quantized.scales[at / group]!, quantized.biases[at / group]!],
          scaleOf(quantized, row, column),
        );
    }
  }
  return { weights, scales };
}
