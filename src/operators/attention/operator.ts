import { ceilDiv } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { decode, mma, naive } from './portable.ts';
import { type AttentionShape, definesOf, problemArgument, storageOf } from './problem.ts';
import { attentionReference } from './reference.ts';
import { wgmma } from './wgmma.ts';

function validate(shape: AttentionShape): string | undefined {
  const { batch, heads, kvHeads, seq, scale } = shape;
  return (
    wholeNumbers(shape, ['batch', 'heads', 'kvHeads', 'seq', 'kvSeq'], 1, 2 ** 30) ??
    oneOf(shape, 'dim', [64, 128, 256]) ??
    oneOf(shape, 'dtype', ['bf16', 'f16']) ??
    oneOf(shape, 'layout', ['bhsd', 'bshd']) ??
    (heads % kvHeads ? `heads (${heads}) must be a multiple of kvHeads (${kvHeads})` : undefined) ??
    (batch * heads * seq >= 2 ** 31 ? 'batch·heads·seq must be under 2³¹' : undefined) ??
    (scale < 0 ? 'scale must be positive, or 0 for 1/√dim' : undefined)
  );
}

function tensors(shape: AttentionShape): TensorSpecs {
  const { dtype, batch, heads, seq, kvSeq } = shape;
  const [queries, keys] = [storageOf(shape, 'queries').dims, storageOf(shape, 'keys').dims];
  // One rounding of the result, and one of each weight.
  const unit = dtype === 'bf16' ? 2 ** -8 : 2 ** -11;
  return {
    q: { role: 'in', dtype, shape: queries },
    k: { role: 'in', dtype, shape: keys },
    v: { role: 'in', dtype, shape: keys },
    ...(shape.lengths && {
      lengths: { role: 'in', dtype: 'i32', shape: [batch], init: { integers: [1, kvSeq + 1] } },
    }),
    o: { role: 'out', dtype, shape: queries, tolerance: { rtol: 2 * unit, scaleTol: 4 * unit } },
    ...(shape.lse && {
      lse: { role: 'out', dtype: 'f32', shape: [batch, heads, seq], tolerance: { atol: 1e-4 } },
    }),
  };
}

/** The query and key pairs that the mask leaves. */
function visiblePairs({ seq, kvSeq, causal }: AttentionShape): number {
  const rows = Math.min(seq, kvSeq);
  return causal ? rows * kvSeq - (rows * (rows - 1)) / 2 : seq * kvSeq;
}

const PREFILL = {
  batch: 4,
  heads: 16,
  kvHeads: 16,
  seq: 4096,
  kvSeq: 4096,
  dim: 128,
  causal: false,
  dtype: 'bf16',
} as AttentionShape;

export const attention = defineOperator<AttentionShape, TensorSpecs>({
  name: 'attention',
  summary: 'O = softmax(scale·Q·Kᵀ)·V, prefill and decode',
  shapes: [
    PREFILL,
    { ...PREFILL, causal: true },
    { ...PREFILL, batch: 32, heads: 32, kvHeads: 8, seq: 1 },
  ],
  cpuShapes: [
    { batch: 1, heads: 2, seq: 128, dim: 64, causal: true },
    { batch: 1, heads: 8, kvHeads: 2, seq: 1, kvSeq: 300, dim: 64 },
  ],
  checkShapes: [
    {
      batch: 2,
      heads: 2,
      kvHeads: 1,
      seq: 70,
      kvSeq: 150,
      causal: true,
      dtype: 'f16',
      layout: 'bshd',
      lengths: true,
      lse: true,
    },
  ],
  optional: { layout: 'bhsd', scale: 0, lengths: false, lse: false },
  derive: ({ heads, seq }) => ({
    ...(heads && { kvHeads: heads }),
    ...(seq && seq > 1 && { kvSeq: seq }),
  }),
  validate,
  tensors,
  reference: attentionReference,
  deviceReference: {
    source: './reference.cu',
    precision: 'f64',
    defines: definesOf,
    plan: (shape) => [
      {
        kernel: 'attention_reference',
        grid: [shape.batch * shape.heads * ceilDiv(shape.seq, 64)],
        block: [256],
        args: [problemArgument(shape)],
      },
    ],
  },
  cost(shape) {
    const { batch, heads, kvHeads, seq, kvSeq, dim } = shape;
    // Drawn lengths leave half the keys on average, but the floor must hold for any draw.
    if (shape.lengths) return { bytes: 4 * batch * heads * seq * dim, tokens: batch * seq };
    return {
      flops: 4 * batch * heads * visiblePairs(shape) * dim,
      bytes: 4 * batch * (heads * seq + kvHeads * kvSeq) * dim,
      tokens: batch * seq,
    };
  },
  variants: { decode, wgmma, mma, naive },
  peers: { cudnn: { python: './peers.py:cudnn' }, flash2: { python: './peers.py:flash2' } },
});
