/** An attention problem, and how it reaches the kernels: the host's side of problem.cuh. */

export type AttentionShape = {
  batch: number;
  heads: number;
  kvHeads: number;
  seq: number;
  kvSeq: number;
  dim: number;
  /** The last query sees every key, and each earlier one sees one fewer. */
  causal: boolean;
  dtype: 'bf16' | 'f16';
  /** [batch, heads, seq, dim], or [batch, seq, heads, dim]. */
  layout: 'bhsd' | 'bshd';
  /** 0 means 1/√dim. */
  scale: number;
  /** Whether each sequence has a key length of its own. */
  lengths: boolean;
  /** Whether to write each query's log-sum-exp. */
  lse: boolean;
};

export const scaleOf = ({ scale, dim }: AttentionShape): number =>
  Math.fround(scale || 1 / Math.sqrt(dim));

/** The shape and strides of the queries and output, or of the keys and values. */
export function storageOf(shape: AttentionShape, side: 'queries' | 'keys') {
  const { batch, dim, layout } = shape;
  const [heads, rows] =
    side === 'queries' ? [shape.heads, shape.seq] : [shape.kvHeads, shape.kvSeq];
  const inner =
    layout === 'bhsd' ? { head: rows * dim, row: dim } : { head: dim, row: heads * dim };
  return {
    heads,
    rows,
    dims: layout === 'bhsd' ? [batch, heads, rows, dim] : [batch, rows, heads, dim],
    strides: { batch: heads * rows * dim, ...inner },
  };
}

export const definesOf = ({ dtype, dim, causal }: AttentionShape) => ({
  ELEMENT: dtype,
  DIM: dim,
  CAUSAL: causal,
});

export function problemArgument(shape: AttentionShape) {
  const { batch, heads, kvHeads, seq, kvSeq } = shape;
  return {
    q: 'q',
    k: 'k',
    v: 'v',
    o: 'o',
    lse: shape.lse ? 'lse' : null,
    lengths: shape.lengths ? 'lengths' : null,
    queries: storageOf(shape, 'queries').strides,
    keys: storageOf(shape, 'keys').strides,
    batch,
    heads,
    group: heads / kvHeads,
    seq,
    kv_seq: kvSeq,
    scale: scaleOf(shape),
  };
}

/** How many query rows share each key head. */
export const packedRows = ({ heads, kvHeads, seq }: AttentionShape): number =>
  (heads / kvHeads) * seq;
