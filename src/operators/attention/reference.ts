import { clamp } from '../../core/numbers.ts';
import { type AttentionShape, scaleOf, storageOf } from './problem.ts';

export function attentionReference(
  { q, k, v, o, lse, lengths }: Record<string, Float64Array>,
  shape: AttentionShape,
): void {
  const { heads, kvHeads, seq, kvSeq, dim, causal } = shape;
  const [queries, keys] = [storageOf(shape, 'queries').strides, storageOf(shape, 'keys').strides];
  const scale = scaleOf(shape);
  for (let index = 0; index < shape.batch * heads * seq; index++) {
    const [batch, head, query] = [
      Math.floor(index / seq / heads),
      Math.floor(index / seq) % heads,
      index % seq,
    ];
    const own = batch * queries.batch + head * queries.head + query * queries.row;
    const keyAt = (key: number) =>
      batch * keys.batch + Math.floor((head * kvHeads) / heads) * keys.head + key * keys.row;
    const length = clamp(lengths?.[batch] ?? kvSeq, 0, kvSeq);
    const scores = Float64Array.from(
      { length: causal ? Math.max(0, length - seq + query + 1) : length },
      (_, key) => {
        let dot = 0;
        for (let i = 0, at = keyAt(key); i < dim; i++) dot += q![own + i]! * k![at + i]!;
        return dot * scale;
      },
    );
    const top = scores.reduce((a, b) => Math.max(a, b), Number.NEGATIVE_INFINITY);
    const logSum =
      top + Math.log(scores.reduce((total, score) => total + Math.exp(score - top), 0));
    for (const [key, score] of scores.entries()) {
      const weight = Math.exp(score - logSum);
      for (let i = 0, at = keyAt(key); i < dim; i++) o![own + i]! += weight * v![at + i]!;
    }
    if (lse) lse[index] = logSum;
  }
}
