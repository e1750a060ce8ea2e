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
} & Partial<AttentionOptions>;

export type AttentionOptions = {
  /** How many keys a query sees behind it, its own included. 0 means all. */
  window: number;
  /** Scores become softCap·tanh(score / softCap). 0 means off. */
  softCap: number;
  /** Whether each head has a logit that joins the softmax, and has no value. */
  sinks: boolean;
  /** `bias` is added to the scores. `bool` says which keys are seen. */
  masking: 'none' | 'bias' | 'bool';
  /** The mask's axes among batch, heads, queries and keys. It is broadcast along the others. */
  maskAxes: string;
  /** Tokens to a page of the cache. 0 means no cache. */
  page: number;
  /** Pages in the cache. 0 means just enough. */
  pages: number;
  /** About how many tokens neighbouring sequences share, as the same pages. 0 means not to look. */
  sharedPrefix?: number;
  /** For the backward: whether every run must give the same bits. */
  deterministic?: boolean;
};

export const SCORE_OPTIONS = { window: 0, softCap: 0, sinks: false };
export const MASK_OPTIONS = { masking: 'none', maskAxes: 'qk' } as const;

/** For the kernels that are tuned to plain attention. `beside` are the options that one takes. */
export function whyNotPlain(shape: AttentionShape, ...beside: string[]): string | undefined {
  const { window, softCap, sinks, masking = 'none', page } = shape;
  const set = Object.entries({ window, softCap, sinks, mask: masking !== 'none', page });
  const found = set.find(([key, value]) => value && !beside.includes(key));
  return found && `takes no ${found[0]}`;
}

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
