import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { pageCount, tableOf, tableWidth, validatePage } from '../attention/general.ts';

export type AppendShape = Record<
  'batch' | 'kvHeads' | 'seq' | 'kvSeq' | 'dim' | 'page' | 'pages',
  number
> & { dtype: 'bf16' | 'f16' };

export const cacheAppend = defineOperator<AppendShape, TensorSpecs>({
  name: 'cache-append',
  summary: "each sequence's newest keys and values, into a paged cache",
  shapes: [
    { batch: 32, kvHeads: 8, seq: 1, kvSeq: 512, dim: 128, page: 16, dtype: 'bf16' } as AppendShape,
  ],
  cpuShapes: [{ batch: 3, kvHeads: 2, kvSeq: 40 }],
  checkShapes: [{ batch: 2, kvHeads: 1, seq: 37, kvSeq: 70, dim: 64, page: 32, dtype: 'f16' }],
  optional: { pages: 0 },
  validate: (shape) =>
    wholeNumbers(shape, ['batch', 'kvHeads', 'kvSeq', 'page'], 1, 2 ** 30) ??
    wholeNumbers(shape, ['seq'], 1, shape.kvSeq) ??
    wholeNumbers(shape, ['pages'], 0, 2 ** 30) ??
    validatePage(shape) ??
    oneOf(shape, 'dim', [64, 128, 256]) ??
    oneOf(shape, 'dtype', ['bf16', 'f16']),
  tensors(shape) {
    const { batch, kvHeads, seq, kvSeq, dim, page, dtype } = shape;
    const fresh = { role: 'in', dtype, shape: [batch, seq, kvHeads, dim] } as const;
    const cache = { role: 'inout', dtype, shape: [pageCount(shape), page, kvHeads, dim] } as const;
    return {
      k: fresh,
      v: fresh,
      table: tableOf(shape),
      lengths: { role: 'in', dtype: 'i32', shape: [batch], init: { integers: [seq, kvSeq + 1] } },
      kCache: cache,
      vCache: cache,
    };
  },
  reference({ k, v, table, lengths, kCache, vCache }, shape) {
    const { batch, seq, page } = shape;
    const width = shape.kvHeads * shape.dim;
    for (let token = 0; token < batch * seq; token++) {
      const sequence = Math.floor(token / seq);
      const place = lengths![sequence]! - seq + (token % seq);
      const to =
        (table![sequence * tableWidth(shape) + Math.floor(place / page)]! * page + (place % page)) *
        width;
      kCache!.set(k!.subarray(token * width, (token + 1) * width), to);
      vCache!.set(v!.subarray(token * width, (token + 1) * width), to);
    }
  },
  tolerance: { rtol: 0, scaleTol: 0, atol: 0 },
  cost: ({ batch, seq, kvHeads, dim }) => ({
    bytes: 8 * batch * seq * kvHeads * dim,
    tokens: batch * seq,
  }),
  variants: {
    copy: {
      source: './append.cu',
      summary: 'a block for each token',
      plan: (shape) => [
        {
          kernel: 'append',
          grid: [shape.batch * shape.seq],
          block: [128],
          args: [
            'k',
            'v',
            {
              k: 'kCache',
              v: 'vCache',
              table: 'table',
              lengths: 'lengths',
              page: shape.page,
              pages: pageCount(shape),
              table_width: tableWidth(shape),
            },
            shape.seq,
            (shape.kvHeads * shape.dim) / 8,
          ],
        },
      ],
    },
  },
  peers: { torch: { python: './peers.py:append' } },
});
