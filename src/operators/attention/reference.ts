/** Attention and its gradients in float64, for every layout and option. */
import { clamp } from '../../core/numbers.ts';
import { type Problem, pageCount, storagesOf, tableWidth } from './general.ts';
import { scaleOf } from './problem.ts';

type Tensors = Readonly<Record<string, Float64Array>>;

interface Query {
  head: number;
  /** Its place among the queries, and in the log-sum-exp. */
  at: number;
  row: number;
  /** The keys that it sees. `at` is negative in a page that does not exist. */
  keys: { at: number; score: number; slope: number }[];
}

function dot(a: Float64Array, aAt: number, b: Float64Array, bAt: number, dim: number): number {
  let total = 0;
  for (let i = 0; bAt >= 0 && i < dim; i++) total += a[aAt + i]! * b[bAt + i]!;
  return total;
}

function addTo(
  to: Float64Array,
  toAt: number,
  weight: number,
  from: Float64Array,
  fromAt: number,
  dim: number,
): void {
  for (let i = 0; fromAt >= 0 && i < dim; i++) to[toAt + i]! += weight * from[fromAt + i]!;
}

function* queriesOf({ q, k, lengths, starts, table, mask }: Tensors, p: Problem): Generator<Query> {
  const { queries, keys, rows, masks } = storagesOf(p);
  const place = (
    { strides }: { strides: typeof rows.strides },
    batch: number,
    head: number,
    row: number,
  ) => batch * strides.batch + head * strides.head + row * strides.row;
  const [scale, cap] = [scaleOf(p), Math.fround(p.softCap)];
  for (let batch = 0; batch < p.batch; batch++) {
    const start = clamp(starts?.[batch] ?? 0, 0, p.kvSeq);
    const length =
      clamp(starts?.[batch + 1] ?? lengths?.[batch] ?? p.kvSeq, start, p.kvSeq) - start;
    const count = p.packed ? length : p.seq;
    const keyAt = (head: number, key: number) => {
      if (!table) return place(keys, batch, head, start + key);
      const page = table[batch * tableWidth(p) + Math.floor(key / p.page)]!;
      return page >= 0 && page < pageCount(p) ? place(keys, page, head, key % p.page) : -1;
    };
    for (let index = 0; index < p.heads * count; index++) {
      const [head, query] = [Math.floor(index / count), index % count];
      const own: Query = {
        head,
        at: place(queries, batch, head, start + query),
        row: place(rows, batch, head, start + query),
        keys: [],
      };
      const level = query + length - count;
      for (
        let key = p.window ? Math.max(0, level - p.window + 1) : 0;
        key < (p.causal ? level + 1 : length);
        key++
      ) {
        const masking = mask?.[place(masks, batch, head, query) + key] ?? 0;
        if (p.masking === 'bool' ? !masking : masking === Number.NEGATIVE_INFINITY) continue;
        const at = keyAt(Math.floor((head * p.kvHeads) / p.heads), key);
        const plain = dot(q!, own.at, k!, at, p.dim) * scale;
        const bent = cap ? Math.tanh(plain / cap) : 0;
        own.keys.push({
          at,
          score: (cap ? cap * bent : plain) + (p.masking === 'bias' ? masking : 0),
          slope: scale * (1 - bent * bent),
        });
      }
      yield own;
    }
  }
}

export function attentionReference(tensors: Tensors, p: Problem): void {
  const { v, o, lse, sinks } = tensors;
  for (const { head, at, row, keys } of queriesOf(tensors, p)) {
    const scores = [...keys.map(({ score }) => score), ...(sinks ? [sinks[head]!] : [])];
    const top = scores.reduce((a, b) => Math.max(a, b), -Number.MAX_VALUE);
    const logSum =
      top + Math.log(scores.reduce((total, score) => total + Math.exp(score - top), 0));
    for (const key of keys) addTo(o!, at, Math.exp(key.score - logSum), v!, key.at, p.dim);
    if (lse) lse[row] = logSum;
  }
}

export function backwardReference(tensors: Tensors, p: Problem): void {
  const { q, k, v, o, lse, sinks, dO, dQ, dK, dV, dSinks } = tensors;
  for (const { head, at, row, keys } of queriesOf(tensors, p)) {
    const delta = dot(o!, at, dO!, at, p.dim);
    for (const key of keys) {
      const weight = Math.exp(key.score - lse![row]!);
      const slope = weight * (dot(dO!, at, v!, key.at, p.dim) - delta) * key.slope;
      addTo(dQ!, at, slope, k!, key.at, p.dim);
      addTo(dK!, key.at, slope, q!, at, p.dim);
      addTo(dV!, key.at, weight, dO!, at, p.dim);
    }
    if (dSinks) dSinks[head]! -= Math.exp(sinks![head]! - lse![row]!) * delta;
  }
}
