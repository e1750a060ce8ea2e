/** The host's side of problem.cuh. */

export type MatvecShape = {
  m: number;
  n: number;
  k: number;
  group: number;
  dtype: 'bf16' | 'f16';
  /** Whether a row's bits must not depend on the rest of the batch. */
  invariant?: boolean;
};

export const defines = ({ dtype, group }: MatvecShape) => ({ ELEMENT: dtype, GROUP: group });

export const problemArgument = ({ m, n, k }: MatvecShape) => ({
  x: 'x',
  weights: 'weights',
  scales: 'scales',
  m,
  n,
  k,
});
