import { refuseUnknown } from '../core/options.ts';
import type { AttentionShape } from '../operators/attention/problem.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { invoke, refuseShapes, runtimeFor } from './call.ts';
import type { CallOptions } from './runtime.ts';
import { CALL_OPTIONS } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = ['causal', 'scale', 'layout', 'lengths', 'out', 'lse', ...CALL_OPTIONS];

export interface AttentionOptions extends CallOptions {
  /** Aligned at the bottom right: the last query sees every key of its sequence. */
  causal?: boolean;
  /** Default: 1/√dim. */
  scale?: number;
  /** `bhsd`, the default, is [batch, heads, seq, dim]; `bshd` is [batch, seq, heads, dim]. */
  layout?: AttentionShape['layout'];
  /** i32[batch]: how many keys each sequence has. What lies beyond them may be anything, even NaN. */
  lengths?: Tensor;
  /** Receives the result, in place of a new tensor. */
  out?: Tensor;
  /** f32[batch, heads, seq]: receives each query's log-sum-exp. */
  lse?: Tensor;
}

/** softmax(scale·q·kᵀ)·v. k and v may have fewer heads than q. A query that sees no key gives zeros. */
export function attention(q: Tensor, k: Tensor, v: Tensor, options: AttentionOptions = {}): Tensor {
  const runtime = runtimeFor('attention', q, k, v);
  refuseUnknown('attention', options, OPTIONS);
  const { causal = false, scale = 0, layout = 'bhsd', lengths, out, lse } = options;
  const [headAxis, rowAxis] = layout === 'bshd' ? [2, 1] : [1, 2];
  const [batch, , , dim] = q.shape;
  if (
    q.shape.length !== 4 ||
    k.shape.length !== 4 ||
    k.shape[0] !== batch ||
    k.shape[3] !== dim ||
    k.shape.some((size, i) => size !== v.shape[i])
  ) {
    refuseShapes(
      'attention',
      `four dimensions (${layout}), with one batch and head size, and k and v alike`,
      q,
      k,
      v,
    );
  }
  if (options.scale === 0) refuseShapes('attention', 'a scale above 0', q);
  const [heads, kvHeads, seq, kvSeq] = [
    q.shape[headAxis],
    k.shape[headAxis],
    q.shape[rowAxis],
    k.shape[rowAxis],
  ];
  const shape = {
    batch,
    heads,
    kvHeads,
    seq,
    kvSeq,
    dim,
    causal,
    dtype: q.dtype,
    layout,
    scale,
    lengths: lengths !== undefined,
    lse: lse !== undefined,
  };
  const prepared = runtime.prepare(
    BUILT_IN.attention!,
    Object.values(shape).join(),
    () => shape,
    options,
  );
  return invoke(runtime, prepared, { q, k, v, lengths, o: out, lse }).o!;
}
