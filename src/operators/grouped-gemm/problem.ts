/** A grouped GEMM's shape, and how it reaches the kernels: the host's side of groups.cuh. */

import { operandArgument } from '../gemm/problem.ts';
import type { StoredOperand } from '../tile-pipeline.ts';

export const PASSES = ['forward', 'input-grad', 'weight-grad'] as const;
export const ROUTINGS = ['balanced', 'equal', 'ragged', 'broken'] as const;

/** The sizes are those of the forward pass, y[m,n] = x[m,k]·w[groups,n,k]ᵀ, whichever is computed. */
export type GroupedGemmShape = {
  groups: number;
  m: number;
  n: number;
  k: number;
  dtype: 'bf16' | 'f16';
  /** `forward`: a is x and b is w. `input-grad`: a is dy and b is w. `weight-grad`: a is dy and b is x. */
  pass: (typeof PASSES)[number];
  /** How checks and benchmarks draw the ends. No plan depends on it. */
  routing: (typeof ROUTINGS)[number];
};

/** What a plan that embeds the product may add: y's distance from row to row, whether it adds to c, and c's type. */
export type EmbeddedShape = GroupedGemmShape & { ldy?: number; adds?: boolean; out?: 'f32' };

/** The product that a pass computes: its size, where `batch` counts the groups, and its tensors. */
export function productOf({ groups, m, n, k, pass, ldy = n }: EmbeddedShape) {
  const stored = (tensor: string, dims: number[], mn = false) => {
    const [rows, columns] = dims.slice(-2) as [number, number];
    const ld = dims === y ? ldy : columns;
    const operand: StoredOperand = {
      tensor,
      rows,
      columns,
      ld,
      stride: rows * ld,
      mn,
    };
    return { ...operand, dims, matrices: dims.length === 3 ? groups : 1 };
  };
  const [x, w, y] = [
    [m, k],
    [groups, n, k],
    [m, n],
  ];
  const batch = groups;
  if (pass === 'forward')
    return { size: { m, n, k, batch }, a: stored('a', x), b: stored('b', w), c: stored('c', y) };
  if (pass === 'input-grad')
    return {
      size: { m, n: k, k: n, batch },
      a: stored('a', y),
      b: stored('b', w, true),
      c: stored('c', x),
    };
  return {
    size: { m: n, n: k, k: m, batch },
    a: stored('a', y, true),
    b: stored('b', x, true),
    c: stored('c', w),
  };
}

export const isAlongK = ({ pass }: GroupedGemmShape): boolean => pass === 'weight-grad';

export function definesOf(shape: EmbeddedShape) {
  const { a, b } = productOf(shape);
  return {
    IN: shape.dtype,
    OUT: shape.out ?? shape.dtype,
    A_MN: a.mn,
    B_MN: b.mn,
    HAS_BIAS: false,
    HAS_BETA: Boolean(shape.adds),
    ACCUMULATES: Boolean(shape.adds),
    ACTIVATION: 0,
    ALONG_K: isAlongK(shape),
  };
}

export const outputArgument = (c: StoredOperand) => ({
  ...operandArgument(c),
  bias: null,
  scale_a: null,
  scale_b: null,
  alpha: 1,
  beta: 1,
});

/** The arguments of the kernels that take pointers. */
export function plainArguments(shape: GroupedGemmShape) {
  const { size, a, b, c } = productOf(shape);
  return [size, 'ends', operandArgument(a), operandArgument(b), outputArgument(c)];
}

/** The most tiles that any routing can have. */
export function mostTiles(shape: GroupedGemmShape, tileM: number, tileN: number): number {
  const { m, n, batch } = productOf(shape).size;
  const down = Math.ceil(m / tileM);
  return (isAlongK(shape) ? batch * down : Math.min(m, down + batch)) * Math.ceil(n / tileN);
}

export const needsAlignedRows = ({ n, k }: GroupedGemmShape): true | string =>
  (n % 8 === 0 && k % 8 === 0) || 'n and k must be multiples of 8';
