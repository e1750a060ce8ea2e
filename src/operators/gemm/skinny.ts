import { ceilDiv } from '../../core/numbers.ts';
import type { Knobs, Variant } from '../../core/operator.ts';
import { needsAmpere, type StoredOperand } from '../tile-pipeline.ts';
import { definesOf, type GemmShape, isAligned, matricesOf, plainArguments } from './problem.ts';

const MOST_ROWS = 16;

const inChunks = (operand: StoredOperand) =>
  isAligned(operand, 'bf16') && operand.columns % 8 === 0;

const blocksOf = ({ batch, n }: GemmShape, tiles: number) => batch * ceilDiv(n, 8 * tiles);

function factsOf(shape: GemmShape) {
  const { a, b } = matricesOf(shape);
  return { HALVES: ceilDiv(shape.m, 8), A_ALIGNED: inChunks(a), B_ALIGNED: inChunks(b) };
}

/** The limits here and in `suggest` follow from timing all knobs on models' layers, on an H100. */
function beatsWgmma(shape: GemmShape): boolean {
  const { m, n, k, layout, batch } = shape;
  const { A_ALIGNED, B_ALIGNED } = factsOf(shape);
  if (!A_ALIGNED || !B_ALIGNED) return true;
  if (layout[1] === 'n') return m <= 8 && batch * n >= 4096;
  return n <= 3072 || k <= 1536 || (m <= 8 && k >= 3584 && n >= 8192 && n < 28672);
}

/** Few columns need many warps to fill the card; many columns share each read of A. */
function suggest({ m, n, k, layout, batch }: GemmShape): Knobs {
  const columns = batch * n;
  if (layout[1] === 'n') return { TILES: 8, WARPS: k >= 2048 && m <= 8 ? 16 : 8, DEPTH: 1 };
  if (k >= 3584 && (columns <= 1024 || (columns >= 8192 && m <= 8)))
    return { TILES: 1, WARPS: 32, DEPTH: 1 };
  if (columns <= 3072) return { TILES: 1, WARPS: k < 1024 ? 8 : 16, DEPTH: 1 };
  return { TILES: columns <= 4096 && k <= 1536 ? 1 : 2, WARPS: k < 3584 ? 8 : 16, DEPTH: 1 };
}

export const skinny: Variant<GemmShape> = {
  source: './skinny.cu',
  summary: 'up to 16 rows, with the weights read once, where they lie',
  knobs: { TILES: [2, 1, 4, 8], WARPS: [8, 4, 16, 32], DEPTH: [2, 1, 4] },
  supports(shape, target) {
    if (shape.m > MOST_ROWS) return `takes at most ${MOST_ROWS} rows`;
    if (shape.dtype !== 'bf16' && shape.dtype !== 'f16') return 'takes bf16 and f16 only';
    return shape.layout[0] === 'n' ? needsAmpere(shape, target) : 'needs A stored [m,k]';
  },
  preferred: (shape, target) => target.capability !== 90 || beatsWgmma(shape),
  constraint({ TILES, WARPS, DEPTH }, shape) {
    const { HALVES, A_ALIGNED, B_ALIGNED } = factsOf(shape);
    if (shape.layout[1] === 'n' && TILES !== 8) return 'B stored [k,n] needs 8 tiles';
    if (WARPS * HALVES * TILES > 128) return "the warps' sums do not fit shared memory";
    const words = DEPTH * (TILES * (B_ALIGNED ? 1 : 2) + HALVES * (A_ALIGNED ? 1 : 2));
    return words <= Math.min(32, 256 / WARPS) || 'the loads in flight do not fit the registers';
  },
  suggest,
  defines: (shape, knobs, target) => ({
    ...definesOf(shape),
    ...factsOf(shape),
    // Asking early for the first weights pays only while one wave holds all blocks.
    PREFETCHED: blocksOf(shape, knobs.TILES) * knobs.WARPS <= 48 * target.smCount,
  }),
  plan: (shape, { TILES, WARPS }) => [
    {
      kernel: 'gemm_skinny',
      grid: [blocksOf(shape, TILES)],
      block: [32 * WARPS],
      args: plainArguments(shape),
      overlap: true,
    },
  ],
};
