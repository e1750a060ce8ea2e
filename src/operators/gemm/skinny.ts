import { ceilDiv } from '../../core/numbers.ts';
import type { Knobs, KnobValues, Variant } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { needsAmpere, type StoredOperand } from '../tile-pipeline.ts';
import { definesOf, type GemmShape, isAligned, matricesOf, plainArguments } from './problem.ts';

const MOST_ROWS = 16;

const inChunks = (operand: StoredOperand) =>
  isAligned(operand, 'bf16') && operand.columns % 8 === 0;

const blocksOf = ({ batch, n }: GemmShape, { TILES, SEGMENTS }: KnobValues) =>
  batch * ceilDiv(n, (8 * TILES) / SEGMENTS);

function factsOf(shape: GemmShape, segments = 1) {
  const { a, b } = matricesOf(shape);
  // With two segments, the build for all 16 rows is the faster even for few.
  const rows = Math.max(shape.m, segments === 2 ? 8 : 1) * segments;
  return { HALVES: ceilDiv(rows, 8), A_ALIGNED: inChunks(a), B_ALIGNED: inChunks(b) };
}

// The limits and tables below follow from timing the knobs on models' layers, on an H100.
const [SHORT_K, LONG_K, FEW_COLUMNS] = [2048, 3584, 2048];
/** What a `long` block takes of k in one turn, and two warps of a `wide` one. */
const [LONG_TURN, HALF_WIDE_TURN] = [2048, 512];

/** The more rows, the more it costs that warps sit out a last turn which k does not fill. */
function kindOf({ batch, m, n, k }: GemmShape) {
  if (batch * n <= FEW_COLUMNS) return k >= LONG_K ? 'long' : 'narrow';
  if (k >= LONG_K && (m <= 4 || k % LONG_TURN === 0)) return 'long';
  return k >= SHORT_K && (m === 1 || k % HALF_WIDE_TURN === 0) ? 'wide' : 'short';
}

/** TILES, WARPS, DEPTH and SEGMENTS for aligned weights, by the most rows that they suit. */
const SEGMENTED = [
  { rows: 1, long: [2, 8, 4, 4], narrow: [2, 8, 2, 4], wide: [2, 4, 2, 4], short: [4, 4, 2, 8] },
  { rows: 4, long: [2, 8, 2, 4], narrow: [1, 8, 2, 2], wide: [1, 4, 4, 2], short: [1, 4, 2, 2] },
  { rows: 8, long: [1, 8, 4, 2], narrow: [1, 8, 2, 2], wide: [1, 4, 4, 2], short: [1, 4, 2, 2] },
] as const;

/** So few weights that the time is the launch and one trip to memory. */
const isTiny = ({ batch, n, k }: GemmShape) => batch * n <= 1024 && k <= 1024;

/** Beyond eight rows, each block's own reads of A cost more than wgmma's pipeline. */
function beatsWgmma(shape: GemmShape): boolean {
  const { m, n, layout, batch } = shape;
  const { A_ALIGNED, B_ALIGNED } = factsOf(shape);
  if (!A_ALIGNED || !B_ALIGNED) return true;
  if (layout[1] === 'n') return m <= 8 && batch * n >= 4096;
  return m <= 8 || isTiny(shape);
}

/** Few columns need many warps to fill the card; many columns share each read of A. */
function suggest(shape: GemmShape, _: Target, given: Knobs): Knobs {
  const { m, n, k, layout, batch } = shape;
  const columns = batch * n;
  if (layout[1] === 'n') return { TILES: 8, WARPS: k >= 2048 && m <= 8 ? 16 : 8, DEPTH: 1 };
  if (factsOf(shape).B_ALIGNED && !Object.keys(given).length) {
    const [TILES, WARPS, DEPTH, SEGMENTS] =
      SEGMENTED.find(({ rows }) => m <= rows)?.[kindOf(shape)] ??
      (isTiny(shape) ? [2, 8, 4, 1] : [1, 8, 2, 1]);
    return { TILES, WARPS, DEPTH, SEGMENTS };
  }
  if (k >= LONG_K && columns <= 1024) return { TILES: 1, WARPS: 32, DEPTH: 1 };
  if (columns <= 3072) return { TILES: 1, WARPS: k < 1024 ? 8 : 16, DEPTH: 1 };
  return { TILES: columns <= 4096 && k <= 1536 ? 1 : 2, WARPS: k < LONG_K ? 8 : 16, DEPTH: 1 };
}

export const skinny: Variant<GemmShape> = {
  source: './skinny.cu',
  summary: 'up to 16 rows, with the weights read once, where they lie',
  knobs: { TILES: [2, 1, 4, 8], WARPS: [8, 4, 16, 32], DEPTH: [2, 1, 4], SEGMENTS: [1, 2, 4, 8] },
  supports(shape, target) {
    if (shape.m > MOST_ROWS) return `takes at most ${MOST_ROWS} rows`;
    if (shape.dtype !== 'bf16' && shape.dtype !== 'f16') return 'takes bf16 and f16 only';
    return shape.layout[0] === 'n' ? needsAmpere(shape, target) : 'needs A stored [m,k]';
  },
  preferred: (shape, target) => target.capability !== 90 || beatsWgmma(shape),
  constraint({ TILES, WARPS, DEPTH, SEGMENTS }, shape) {
    const { HALVES, A_ALIGNED, B_ALIGNED } = factsOf(shape, SEGMENTS);
    if (shape.layout[1] === 'n' && (TILES !== 8 || SEGMENTS > 1))
      return 'B stored [k,n] needs 8 tiles, and one segment';
    if (8 % SEGMENTS || HALVES > 2)
      return "the rows' segments do not fit the tensor core's 16 rows";
    if (WARPS * HALVES * TILES > 128) return "the warps' sums do not fit shared memory";
    const words = DEPTH * (TILES * (B_ALIGNED ? 1 : 2) + HALVES * (A_ALIGNED ? 1 : 2));
    return words <= Math.min(32, 256 / WARPS) || 'the loads in flight do not fit the registers';
  },
  suggest,
  defines: (shape, knobs, target) => ({
    ...definesOf(shape),
    ...factsOf(shape, knobs.SEGMENTS),
    // Asking early for the first weights pays only while one wave holds all blocks.
    PREFETCHED: blocksOf(shape, knobs) * knobs.WARPS <= 48 * target.smCount,
  }),
  plan: (shape, knobs) => [
    {
      kernel: 'gemm_skinny',
      grid: [blocksOf(shape, knobs)],
      block: [32 * knobs.WARPS],
      args: plainArguments(shape),
      overlap: true,
    },
  ],
};
