import { ceilDiv } from '../../core/numbers.ts';
import type { Knobs, Variant } from '../../core/operator.ts';
import { needsAmpere, type StoredOperand } from '../tile-pipeline.ts';
import { definesOf, type GemmShape, isAligned, matricesOf, plainArguments } from './problem.ts';

const MOST_ROWS = 16;

const inChunks = (operand: StoredOperand) =>
  isAligned(operand, 'bf16') && operand.columns % 8 === 0;

function factsOf(shape: GemmShape) {
  const { a, b } = matricesOf(shape);
  return { HALVES: ceilDiv(shape.m, 8), A_ALIGNED: inChunks(a), B_ALIGNED: inChunks(b) };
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
  preferred: (shape) => shape.m <= MOST_ROWS,
  constraint({ TILES, WARPS, DEPTH }, shape) {
    const { HALVES, A_ALIGNED, B_ALIGNED } = factsOf(shape);
    if (shape.layout[1] === 'n' && TILES !== 8) return 'B stored [k,n] needs 8 tiles';
    if (WARPS * HALVES * TILES > 128) return "the warps' sums do not fit shared memory";
    const words = DEPTH * (TILES * (B_ALIGNED ? 1 : 2) + HALVES * (A_ALIGNED ? 1 : 2));
    return words <= Math.min(32, 256 / WARPS) || 'the loads in flight do not fit the registers';
  },
  suggest: (shape): Knobs => (shape.layout[1] === 'n' ? { TILES: 8, WARPS: 8, DEPTH: 1 } : {}),
  defines: (shape, knobs) => ({
    ...definesOf(shape),
    ...factsOf(shape),
    PREFETCHED: knobs.XP ?? 1,
  }),
  plan: (shape, { TILES, WARPS }) => [
    {
      kernel: 'gemm_skinny',
      grid: [shape.batch * ceilDiv(shape.n, 8 * TILES)],
      block: [32 * WARPS],
      args: plainArguments(shape),
      overlap: true,
    },
  ],
};
