/** The host's side of general.cuh: dense, packed and paged problems in one form. */
import { ceilDiv, range, sum } from '../../core/numbers.ts';
import type { DerivedInit, TensorSpec, TensorSpecs, Variant } from '../../core/operator.ts';
import type { Launch } from '../../core/plan.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import {
  type AttentionOptions,
  type AttentionShape,
  definesOf,
  MASK_OPTIONS,
  SCORE_OPTIONS,
  scaleOf,
  storageOf,
} from './problem.ts';

/** Packed, `batch` counts the sequences, and `seq` and `kvSeq` the tokens of all. */
export type Problem = AttentionShape & AttentionOptions & { packed: boolean };

export const denseProblem = (shape: AttentionShape): Problem => ({
  ...SCORE_OPTIONS,
  ...MASK_OPTIONS,
  page: 0,
  pages: 0,
  ...shape,
  packed: false,
});

export const tableWidth = ({ kvSeq, page }: Pick<Problem, 'kvSeq' | 'page'>): number =>
  page ? ceilDiv(kvSeq, page) : 0;
export const pageCount = (p: Pick<Problem, 'batch' | 'kvSeq' | 'page' | 'pages'>): number =>
  p.pages || p.batch * tableWidth(p);

export const validatePage = ({ page = 0 }: Partial<Problem>): string | undefined =>
  page % 16 || page < 0 ? `page must be a multiple of 16, not ${page}` : undefined;

export function validateProblem(p: Problem): string | undefined {
  return (
    wholeNumbers(p, ['batch', 'heads', 'kvHeads', 'seq', 'kvSeq'], 1, 2 ** 30) ??
    wholeNumbers(p, ['window', 'pages'], 0, 2 ** 30) ??
    wholeNumbers({ sharedPrefix: 0, ...p }, ['sharedPrefix'], 0, 2 ** 30) ??
    (p.sharedPrefix && !p.page ? 'sharedPrefix needs a page' : undefined) ??
    oneOf(p, 'dim', [64, 128, 256]) ??
    oneOf(p, 'dtype', ['bf16', 'f16']) ??
    oneOf(p, 'layout', ['bhsd', 'bshd']) ??
    oneOf(p, 'masking', ['none', 'bias', 'bool']) ??
    validatePage(p) ??
    (/^b?h?q?k$/.test(p.maskAxes)
      ? undefined
      : 'maskAxes must be bhqk, or some of that with the k') ??
    (p.heads % p.kvHeads
      ? `heads (${p.heads}) must be a multiple of kvHeads (${p.kvHeads})`
      : undefined) ??
    ((p.packed ? 1 : p.batch) * p.heads * p.seq >= 2 ** 31
      ? 'batch·heads·seq must be under 2³¹'
      : undefined) ??
    (p.softCap < 0 ? 'softCap must be positive, or 0 for none' : undefined) ??
    (p.scale < 0 ? 'scale must be positive, or 0 for 1/√dim' : undefined)
  );
}

/** The dimensions and strides of queries, keys, the log-sum-exp and the mask. */
export function storagesOf(p: Problem) {
  const { batch, heads, seq, kvSeq, page, packed, maskAxes } = p;
  const endToEnd = (side: 'queries' | 'keys') => {
    const { dims, strides } = storageOf({ ...p, layout: 'bshd' }, side);
    return { dims: dims.slice(1), strides: { ...strides, batch: 0 } };
  };
  const paged = () => storageOf({ ...p, layout: 'bshd', batch: pageCount(p), kvSeq: page }, 'keys');
  const [b, h, q] = [batch, heads, seq].map((size, i) =>
    maskAxes.includes('bhq'[i]!) ? size : 1,
  ) as [number, number, number];
  const step = (size: number, stride: number) => (size > 1 ? stride : 0);
  return {
    queries: packed ? endToEnd('queries') : storageOf(p, 'queries'),
    keys: packed ? endToEnd('keys') : page ? paged() : storageOf(p, 'keys'),
    rows: {
      dims: packed ? [heads, seq] : [batch, heads, seq],
      strides: { batch: packed ? 0 : heads * seq, head: seq, row: 1 },
    },
    masks: {
      dims: [b, h, q, kvSeq],
      strides: { batch: step(b, h * q * kvSeq), head: step(h, q * kvSeq), row: step(q, kvSeq) },
    },
  };
}

export function shuffled(count: number, random: () => number): number[] {
  const order = range(count);
  for (let i = count - 1; i > 0; i--) {
    const other = Math.floor(random() * (i + 1));
    [order[i], order[other]] = [order[other]!, order[i]!];
  }
  return order;
}

const sharedPages = (p: Pick<Problem, 'kvSeq' | 'page' | 'sharedPrefix'>) =>
  Math.floor(Math.min(p.sharedPrefix ?? 0, p.kvSeq) / p.page);

export const tableOf = (
  p: Pick<Problem, 'batch' | 'kvSeq' | 'page' | 'pages' | 'sharedPrefix'>,
): TensorSpec => ({
  role: 'in',
  dtype: 'i32',
  shape: [p.batch, tableWidth(p)],
  init(values, random) {
    const order = shuffled(pageCount(p), random);
    values.set(
      values.map(
        (_, i) =>
          order[(i % tableWidth(p) < sharedPages(p) ? i % tableWidth(p) : i) % order.length]!,
      ),
    );
  },
});

/** From half to one and a half times the mean. */
const lengthShares = ({ batch }: Problem) =>
  range(batch).map((i) => (batch > 1 ? 0.5 + i / (batch - 1) : 1) / batch);

const drawStarts =
  (p: Problem): DerivedInit =>
  (values, random) => {
    const shares = lengthShares(p);
    let share = 0;
    for (const [i, own] of shuffled(p.batch, random).entries()) {
      share += shares[own]!;
      values[i + 1] = Math.round(share * p.seq);
    }
  };

export function inputsOf(p: Problem): TensorSpecs {
  const { dtype, batch, heads, kvSeq } = p;
  const { queries, keys, masks } = storagesOf(p);
  return {
    q: { role: 'in', dtype, shape: queries.dims },
    k: { role: 'in', dtype, shape: keys.dims },
    v: { role: 'in', dtype, shape: keys.dims },
    ...(p.lengths && {
      lengths: { role: 'in', dtype: 'i32', shape: [batch], init: { integers: [1, kvSeq + 1] } },
    }),
    ...(p.packed && {
      starts: { role: 'in', dtype: 'i32', shape: [batch + 1], init: drawStarts(p) },
    }),
    ...(p.page > 0 && { table: tableOf(p) }),
    ...(p.sinks && { sinks: { role: 'in', dtype: 'f32', shape: [heads], init: 'normal' } }),
    ...(p.masking !== 'none' && {
      mask: {
        role: 'in',
        dtype: p.masking === 'bool' ? 'bool' : dtype,
        shape: masks.dims,
        init: p.masking === 'bool' ? 'bits' : 'normal',
      },
    }),
  };
}

export const roundingOf = ({ dtype }: Problem): number => (dtype === 'bf16' ? 2 ** -8 : 2 ** -11);

export function forwardTensors(p: Problem): TensorSpecs {
  const { queries, rows } = storagesOf(p);
  // One rounding of the result, and one of each weight.
  const tolerance = { rtol: 2 * roundingOf(p), scaleTol: 4 * roundingOf(p) };
  return {
    ...inputsOf(p),
    o: {
      role: 'out',
      dtype: p.dtype,
      shape: queries.dims,
      tolerance,
      ...(p.masking === 'bool' && { mayBeZero: p.kvSeq < 32 }),
    },
    ...(p.lse && {
      lse: { role: 'out', dtype: 'f32', shape: rows.dims, tolerance: { atol: 1e-4 } },
    }),
  };
}

/** For one head: the query and key pairs that the causal mask and the window leave, and the keys that any query sees. */
export function visibleWork(p: Problem): { pairs: number; keys: number } {
  const pairsOf = (seq: number, kvSeq: number) => {
    // The pairs whose key lies at least `gap` behind its query.
    const behind = (gap: number) => {
      const rows = Math.max(0, Math.min(seq, kvSeq - gap));
      return rows * (kvSeq - gap) - (rows * (rows - 1)) / 2;
    };
    return (p.causal ? behind(0) : seq * kvSeq) - (p.window ? behind(p.window) : 0);
  };
  if (p.packed)
    return {
      pairs: sum(lengthShares(p).map((share) => pairsOf(share * p.seq, share * p.seq))),
      keys: p.seq,
    };
  const keys = p.batch * Math.min(p.kvSeq, p.window ? p.window + p.seq - 1 : p.kvSeq);
  return {
    pairs: p.batch * pairsOf(p.seq, p.kvSeq),
    keys: p.page
      ? Math.min(
          keys,
          pageCount(p) * p.page,
          p.batch * p.kvSeq - (p.batch - 1) * sharedPages(p) * p.page,
        )
      : keys,
  };
}

export function forwardCost(p: Problem) {
  const tokens = p.packed ? p.seq : p.batch * p.seq;
  // Drawn lengths leave half the keys on average, but the floor must hold for any draw.
  if (p.lengths) return { bytes: 4 * tokens * p.heads * p.dim, tokens };
  const { pairs, keys } = visibleWork(p);
  return {
    flops: 4 * p.heads * pairs * p.dim,
    bytes: 4 * (tokens * p.heads + keys * p.kvHeads) * p.dim,
    tokens,
  };
}

export const generalDefines = (p: Problem) => ({
  ...definesOf(p),
  PACKED: p.packed,
  PAGE: p.page,
  WINDOWED: p.window > 0,
  CAPPED: p.softCap > 0,
  MASK: ['none', 'bias', 'bool'].indexOf(p.masking),
});

export function generalArgument(p: Problem) {
  const { queries, keys, rows, masks } = storagesOf(p);
  const given = inputsOf(p);
  const optional = ['lengths', 'starts', 'table', 'sinks', 'mask'].map((name) => [
    name,
    name in given ? name : null,
  ]);
  return {
    q: 'q',
    k: 'k',
    v: 'v',
    ...Object.fromEntries(optional),
    queries: queries.strides,
    keys: keys.strides,
    rows: rows.strides,
    masks: masks.strides,
    batch: p.batch,
    heads: p.heads,
    group: p.heads / p.kvHeads,
    seq: p.seq,
    kv_seq: p.kvSeq,
    window: p.window,
    pages: pageCount(p),
    table_width: tableWidth(p),
    scale: scaleOf(p),
    cap: p.softCap,
  };
}

/** How many tiles of `rows` one head has, in one sequence or, packed, in all. Some packed ones are spare. */
export function slotsOf(p: Problem, side: 'queries' | 'keys', rows: number): number {
  const extent = side === 'queries' ? p.seq : p.kvSeq;
  return p.packed ? Math.floor(extent / rows) + p.batch : ceilDiv(extent, rows);
}

/** A block for each tile of `rows`, as General::tile numbers them. */
export function tileGrid(
  p: Problem,
  side: 'queries' | 'keys',
  rows: number,
): Pick<Launch, 'grid' | 'block'> {
  const heads = (p.packed ? 1 : p.batch) * (side === 'queries' ? p.heads : p.kvHeads);
  return { grid: [heads * slotsOf(p, side, rows)], block: [128] };
}

export const outputsArgument = (p: Problem) => ({ o: 'o', lse: p.lse ? 'lse' : null });
const forwardArguments = (p: Problem) => [generalArgument(p), outputsArgument(p)];

export const naiveLaunch = (p: Problem, types: string): Launch => ({
  kernel: `attention_naive<${types}>`,
  source: '../attention/naive.cu',
  ...tileGrid(p, 'queries', 4),
  args: forwardArguments(p),
});

export const generalVariants = <S>(
  problemOf: (shape: S) => Problem,
): Record<'mma' | 'naive', Variant<S>> => ({
  mma: {
    source: '../attention/general_mma.cu',
    summary: 'FlashAttention on mma.sync, with every option',
    knobs: { BLOCK_N: [64, 32, 16] },
    supports: needsAmpere,
    suggest: (shape) => ({ BLOCK_N: { 64: 64, 128: 32 }[problemOf(shape).dim] ?? 16 }),
    defines: (shape) => generalDefines(problemOf(shape)),
    plan(shape, { BLOCK_N }) {
      const p = problemOf(shape);
      return [
        {
          kernel: 'attention_general',
          ...tileGrid(p, 'queries', 64),
          sharedBytes: 2 * p.dim * (64 + 2 * BLOCK_N),
          args: forwardArguments(p),
        },
      ];
    },
  },
  naive: {
    source: '../attention/naive.cu',
    summary: 'a warp for each query, with every option',
    baseline: true,
    defines: (shape) => generalDefines(problemOf(shape)),
    plan: (shape) => [naiveLaunch(problemOf(shape), 'ELEMENT, float')],
  },
});
