/** Attention for a few queries: the host's side of decode.cu, shared_prefix.cu and parts.cuh. */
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

const MOST_DECODE_ROWS = 64;
const MOST_DECODE_QUERIES = 16;
const MOST_SPLITS = 128;
/** A block's start and end cost about as much as this many turns of its loop. */
const BLOCK_OVERHEAD = 4;

const decodeShared = ({ dim }: AttentionShape, { BLOCK_N, STAGES, WARPS }: KnobValues) =>
  2 * dim * (16 + WARPS * STAGES * 2 * BLOCK_N);

/** As in shared_prefix.cu. */
const PREFIX_ROWS = 64;
const prefixKeys = ({ dim }: AttentionShape) => (dim === 256 ? 32 : 64);

/** null where prefixes are not looked for. The count of splits is part of the build, so it is a power of two. */
function prefixPlan(shape: AttentionShape, { smCount }: Target) {
  const { batch, kvHeads, page, window, sharedPrefix } = shape;
  const perBand = Math.floor(PREFIX_ROWS / packedRows(shape));
  if (!sharedPrefix || !page || window || Math.min(perBand, batch) < 2) return null;
  const bands = ceilDiv(batch, perBand);
  const wanted = Math.min(
    (3 * smCount) / (bands * kvHeads),
    sharedPrefix / (4 * prefixKeys(shape)),
  );
  return { bands, splits: 2 ** Math.floor(Math.log2(clamp(wanted, 1, 32))) };
}

/** The split of the keys that gives the busiest SM the least to read. */
function splitsFor(
  shape: AttentionShape,
  units: number,
  { BLOCK_N, WARPS }: KnobValues,
  target: Target,
): number {
  const { kvSeq, seq, window, sharedPrefix = 0 } = shape;
  const own = prefixPlan(shape, target) ? kvSeq - sharedPrefix : kvSeq;
  const turns = ceilDiv(clamp(own, 1, window ? window + seq : kvSeq), BLOCK_N * WARPS);
  const options = range(clamp(Math.floor(turns / 2), 1, MOST_SPLITS)).map((i) => i + 1);
  return minBy(
    options,
    (splits) => ceilDiv(units * splits, target.smCount) * (ceilDiv(turns, splits) + BLOCK_OVERHEAD),
  )!;
}

export const decode: Variant<AttentionShape> = {
  source: './decode.cu',
  summary: 'split keys, with grouped heads packed into tensor-core rows',
  knobs: { BLOCK_N: [16, 32], STAGES: [3, 2, 4, 6], WARPS: [4, 2, 8] },
  supports: (shape, target) =>
    shape.seq > MOST_DECODE_QUERIES || (shape.seq > 1 && packedRows(shape) > MOST_DECODE_ROWS)
      ? 'is for a few queries'
      : (whyNotPlain(shape, 'page', 'window', 'softCap', 'sinks') ?? needsAmpere(shape, target)),
  constraint: ({ BLOCK_N }, { page = 0 }) =>
    page % BLOCK_N === 0 || 'a block of keys must lie within a page',
  suggest: ({ dim, page = 0 }, { sharedBytesPerBlock }) => ({
    BLOCK_N: dim === 64 && page % 32 === 0 ? 32 : 16,
    WARPS: dim === 256 ? 2 : 4,
    STAGES: sharedBytesPerBlock > 110_000 ? 3 : 2,
  }),
  defines: (shape, _, target) => ({
    ...definesOf(shape),
    PAGE: shape.page ?? 0,
    PREFIX_SPLITS: prefixPlan(shape, target)?.splits ?? 0,
    WINDOWED: Boolean(shape.window),
    CAPPED: Boolean(shape.softCap),
    HAS_SINKS: Boolean(shape.sinks),
  }),
  plan(shape, knobs, target) {
    const { batch, heads, kvHeads, seq, dim } = shape;
    const units = batch * kvHeads * ceilDiv(packedRows(shape), 16);
    const splits = splitsFor(shape, units, knobs, target);
    const prefix = prefixPlan(shape, target);
    const count = splits + (prefix?.splits ?? 0);
    const p = denseProblem(shape);
    const parts = {
      outputs: count > 1 ? 'partOutputs' : null,
      masses: count > 1 ? 'partMasses' : null,
      splits,
      table: p.page ? 'table' : null,
      table_width: tableWidth(p),
      pages: pageCount(p),
      prefixes: prefix && 'prefixes',
      sinks: p.sinks ? 'sinks' : null,
      window: p.window,
      cap: p.softCap,
    };
    const common = {
      args: [{ ...problemArgument(shape), keys: storagesOf(p).keys.strides }, parts],
      overlap: true,
    };
    const main = {
      kernel: 'attention_decode',
      grid: [units * splits],
      block: [32 * knobs.WARPS],
      sharedBytes: decodeShared(shape, knobs),
      ...common,
    };
    if (count === 1) return [main];
    const sharing = { ...common, source: './shared_prefix.cu' };
    const first = prefix
      ? [
          { kernel: 'find_prefixes', grid: [prefix.bands], block: [512], ...sharing },
          {
            kernel: 'attend_to_prefixes',
            grid: [prefix.bands * kvHeads * prefix.splits],
            block: [128],
            sharedBytes: 2 * dim * (PREFIX_ROWS + 2 * prefixKeys(shape)),
            ...sharing,
          },
        ]
      : [];
    const rows = batch * heads * seq;
    return {
      scratch: {
        partOutputs: { dtype: 'f32', shape: [rows, count, dim] },
        partMasses: { dtype: 'f32', shape: [rows, count, 2] },
        ...(prefix && { prefixes: { dtype: 'i32', shape: [batch, 2] } }),
      },
      launches: [...first, main, { kernel: 'merge_parts', grid: [rows], block: [256], ...common }],
    };
  },
};
