/** The variants that need nothing of Hopper. The cpu device runs them too. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv, clamp, range } from '../../core/numbers.ts';
import type { KnobValues, Variant } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import { denseProblem, pageCount, storagesOf, tableWidth } from './general.ts';
import {
  type AttentionShape,
  definesOf,
  packedRows,
  problemArgument,
  whyNotPlain,
} from './problem.ts';

export const mma: Variant<AttentionShape> = {
  source: './mma.cu',
  summary: 'FlashAttention on mma.sync',
  knobs: { BLOCK_M: [128, 64], BLOCK_N: [64, 32, 48, 128], WARP_M: [32, 16] },
  supports: (shape, target) => whyNotPlain(shape) ?? needsAmpere(shape, target),
  constraint: ({ BLOCK_N, WARP_M }, { dim }) =>
    (WARP_M / 32) * (dim + BLOCK_N) <= 192 || 'the sums do not fit the registers',
  suggest: ({ dim, seq }) =>
    dim === 256 || seq <= 64
      ? { BLOCK_M: 64, WARP_M: 16, BLOCK_N: dim === 256 ? 32 : 64 }
      : { BLOCK_M: 128, WARP_M: 32, BLOCK_N: dim === 128 ? 32 : 64 },
  defines: definesOf,
  plan: (shape, { BLOCK_M, BLOCK_N, WARP_M }) => [
    {
      kernel: 'attention_mma',
      grid: [shape.batch * shape.heads * ceilDiv(shape.seq, BLOCK_M)],
      block: [(32 * BLOCK_M) / WARP_M],
      sharedBytes: 2 * shape.dim * (BLOCK_M + 2 * BLOCK_N),
      args: [problemArgument(shape)],
    },
  ],
};

const MOST_DECODE_ROWS = 64;
const MOST_DECODE_QUERIES = 16;
const MOST_SPLITS = 128;
/** A block's start and end cost about as much as this many turns of its loop. */
const BLOCK_OVERHEAD = 4;

const decodeShared = ({ dim }: AttentionShape, { BLOCK_N, STAGES, WARPS }: KnobValues) =>
  2 * dim * (16 + WARPS * STAGES * 2 * BLOCK_N);

/** The split of the keys that gives the busiest SM the least to read. */
function splitsFor(
  shape: AttentionShape,
  units: number,
  { BLOCK_N, WARPS }: KnobValues,
  { smCount }: Target,
): number {
  const turns = ceilDiv(shape.kvSeq, BLOCK_N * WARPS);
  const options = range(clamp(Math.floor(turns / 2), 1, MOST_SPLITS)).map((i) => i + 1);
  return minBy(
    options,
    (splits) => ceilDiv(units * splits, smCount) * (ceilDiv(turns, splits) + BLOCK_OVERHEAD),
  )!;
}

export const decode: Variant<AttentionShape> = {
  source: './decode.cu',
  summary: 'split keys, with grouped heads packed into tensor-core rows',
  knobs: { BLOCK_N: [16, 32], STAGES: [3, 2, 4, 6], WARPS: [4, 2, 8] },
  supports: (shape, target) =>
    shape.seq > MOST_DECODE_QUERIES || (shape.seq > 1 && packedRows(shape) > MOST_DECODE_ROWS)
      ? 'is for a few queries'
      : (whyNotPlain(shape, 'page') ?? needsAmpere(shape, target)),
  constraint: ({ BLOCK_N }, { page = 0 }) =>
    page % BLOCK_N === 0 || 'a block of keys must lie within a page',
  suggest: ({ dim, page = 0 }, { sharedBytesPerBlock }) => ({
    BLOCK_N: dim === 64 && page % 32 === 0 ? 32 : 16,
    WARPS: dim === 256 ? 2 : 4,
    STAGES: sharedBytesPerBlock > 110_000 ? 3 : 2,
  }),
  defines: (shape) => ({ ...definesOf(shape), ...(shape.page && { PAGE: shape.page }) }),
  plan(shape, knobs, target) {
    const { batch, heads, kvHeads, seq, dim } = shape;
    const units = batch * kvHeads * ceilDiv(packedRows(shape), 16);
    const splits = splitsFor(shape, units, knobs, target);
    const space =
      splits > 1
        ? { outputs: 'partOutputs', masses: 'partMasses' }
        : { outputs: null, masses: null };
    const p = denseProblem(shape);
    const paging = p.page && { table: 'table', table_width: tableWidth(p), pages: pageCount(p) };
    const args = [
      { ...problemArgument(shape), keys: storagesOf(p).keys.strides },
      { ...space, splits, ...paging },
    ];
    const main = {
      kernel: 'attention_decode',
      grid: [units * splits],
      block: [32 * knobs.WARPS],
      sharedBytes: decodeShared(shape, knobs),
      args,
      overlap: true,
    };
    if (splits === 1) return [main];
    const rows = batch * heads * seq;
    return {
      scratch: {
        partOutputs: { dtype: 'f32', shape: [rows, splits, dim] },
        partMasses: { dtype: 'f32', shape: [rows, splits, 2] },
      },
      launches: [main, { kernel: 'merge_parts', grid: [rows], block: [256], args, overlap: true }],
    };
  },
};
