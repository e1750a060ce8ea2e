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

/** The limits here and in `suggest` follow from timing all knobs on models' layers, on an H100. */
function beatsWgmma(shape: GemmShape): boolean {
  const { m, n, k, layout, batch } = shape;
  const { A_ALIGNED, B_ALIGNED } = factsOf(shape);
  if (!A_ALIGNED || !B_ALIGNED) return true;
  if (layout[1] === 'n') return m <= 8 && batch * n >= 4096;
  if (m > 8) return n <= 3072 || k <= 1536;
  return m <= 2 || k >= 2048 || n <= 8192;
}

/** Few columns need many warps to fill the card; many columns share each read of A. */
function suggest(shape: GemmShape, _: Target, given: Knobs): Knobs {
  const { m, n, k, layout, batch } = shape;
  const columns = batch * n;
  if (layout[1] === 'n') return { TILES: 8, WARPS: k >= 2048 && m <= 8 ? 16 : 8, DEPTH: 1 };
  if (m <= 8 && factsOf(shape).B_ALIGNED && !Object.keys(given).length) {
    const isNarrow = columns <= 2048 && k >= 2048;
    if (m > 2) return { TILES: 2, WARPS: isNarrow ? 16 : 8, DEPTH: isNarrow ? 2 : 1, SEGMENTS: 2 };
    if (columns <= 3072) return { TILES: 2, WARPS: 4, DEPTH: 2, SEGMENTS: 8 };
    return {
      ...(k > 4096 ? { TILES: 1, WARPS: 8 } : { TILES: 2, WARPS: 4 }),
      DEPTH: 1,
      SEGMENTS: 4,
    };
  }
  if (k >= 3584 && columns <= 1024) return { TILES: 1, WARPS: 32, DEPTH: 1 };
  if (columns <= 3072) return { TILES: 1, WARPS: k < 1024 ? 8 : 16, DEPTH: 1 };
  return { TILES: columns <= 4096 && k <= 1536 ? 1 : 2, WARPS: k < 3584 ? 8 : 16, DEPTH: 1 };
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
