/** The host's side of wgmma.cu. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv, clamp, range, roundUp } from '../../core/numbers.ts';
import type { KnobValues, Variant } from '../../core/operator.ts';
import { tensorMap } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { BARRIER_BYTES, needsHopper } from '../tile-pipeline.ts';
import { defines, type MatvecShape, problemArgument } from './problem.ts';

const WIDTHS = [16, 32, 48, 64, 96, 128];
const TILINGS = [2, 3].flatMap((CONSUMERS) =>
  [1, 2].map((ROW_TILES) => ({ CONSUMERS, ROW_TILES })),
);
const MOST_STAGES = 16;
const MOST_SPLITS = 8;
/** Tiles of x that are numbered together. */
const BAND = 8;

/** Rough rates of an H100, in bytes for each clock of an SM, and what a block and a merge cost in clocks. None is fitted. */
const [DRAM_RATE, L2_RATE, BLOCK_CLOCKS, MERGE_CLOCKS] = [13, 36, 3000, 3000];

const rowsOf = ({ CONSUMERS, ROW_TILES }: KnobValues) => 64 * CONSUMERS * ROW_TILES;
const stepsOf = ({ k }: MatvecShape) => ceilDiv(k, 128);
const pieceBytes = ({ group }: MatvecShape, { TOKENS }: KnobValues) => TOKENS * (256 + 512 / group);
const weightBytes = ({ group }: MatvecShape, knobs: KnobValues) =>
  rowsOf(knobs) * (64 + 512 / group);
const stageBytes = (shape: MatvecShape, knobs: KnobValues) =>
  roundUp(roundUp(pieceBytes(shape, knobs), 128) + weightBytes(shape, knobs), 1024);
const stagesOf = (shape: MatvecShape, knobs: KnobValues, target: Target) =>
  Math.min(
    MOST_STAGES,
    Math.floor((target.sharedBytesPerBlock - BARRIER_BYTES) / stageBytes(shape, knobs)),
  );

const fitsRegisters = ({ TOKENS, CONSUMERS, ROW_TILES }: KnobValues) =>
  (TOKENS / 2) * (ROW_TILES + 1) <= (CONSUMERS === 2 ? 144 : 72);

/** The best split of k, and the clocks that it should take. */
function scheduleOf(shape: MatvecShape, knobs: KnobValues, { smCount }: Target) {
  const { m, n } = shape;
  const xTiles = ceilDiv(m, knobs.TOKENS);
  const options = range(clamp(Math.floor(stepsOf(shape) / 4), 1, MOST_SPLITS)).map((i) => {
    const [splits, weights] = [i + 1, weightBytes(shape, knobs)];
    const blocks = xTiles * ceilDiv(n, rowsOf(knobs)) * splits;
    const step = Math.max(
      (rowsOf(knobs) / 64) * Math.max(4 * knobs.TOKENS, 160),
      (weights + pieceBytes(shape, knobs)) / L2_RATE,
      (weights * Math.min(1, blocks / smCount)) / xTiles / DRAM_RATE,
    );
    const merge = splits > 1 ? MERGE_CLOCKS + (8 * splits * m * n) / smCount / DRAM_RATE : 0;
    const each = ceilDiv(stepsOf(shape), splits) * step + BLOCK_CLOCKS;
    return { splits, clocks: ceilDiv(blocks, smCount) * each + merge };
  });
  return minBy(options, ({ clocks }) => clocks)!;
}

export const wgmma: Variant<MatvecShape> = {
  source: './wgmma.cu',
  summary: 'codes fed to wgmma from registers, for many rows',
  knobs: { TOKENS: WIDTHS, CONSUMERS: [2, 3], ROW_TILES: [1, 2] },
  supports(shape, target) {
    if (shape.invariant) return 'splits k by the size of the batch';
    return shape.n > 2 ** 19 ? 'takes no n above 2¹⁹' : needsHopper(shape, target);
  },
  // Small products cannot pay for a second launch.
  preferred: ({ m, n, k }) => m > 16 || (m > 8 && n * k >= 2 ** 25),
  constraint: (knobs) => fitsRegisters(knobs) || 'the sums do not fit the registers',
  suggest: (shape, target) =>
    minBy(
      WIDTHS.flatMap((TOKENS) => TILINGS.map((tiling) => ({ TOKENS, ...tiling }))).filter(
        fitsRegisters,
      ),
      (knobs) => scheduleOf(shape, knobs, target).clocks,
    )!,
  defines: (shape, knobs, target) => ({
    ...defines(shape),
    STAGES: stagesOf(shape, knobs, target),
  }),
  plan(shape, knobs, target) {
    const { m, n, group } = shape;
    const [steps, xTiles] = [stepsOf(shape), ceilDiv(m, knobs.TOKENS)];
    const { splits } = scheduleOf(shape, knobs, target);
    const args = [
      problemArgument(shape),
      { pieces: 'pieces', partials: splits > 1 ? 'partials' : null, splits },
    ];
    const mapOf = (tensor: string, width: number) =>
      tensorMap({
        tensor,
        dims: [width, steps, ceilDiv(n, 16)],
        box: [width, 1, rowsOf(knobs) / 16],
        l2Promotion: 256,
      });
    const bands = ceilDiv(xTiles, BAND);
    const merge = {
      kernel: 'merge_splits',
      grid: [ceilDiv(m * n, 256)],
      block: [256],
      args: [...args, 'y'],
      overlap: true,
    };
    return {
      scratch: {
        pieces: { dtype: 'u8', shape: [xTiles, steps, pieceBytes(shape, knobs)] },
        ...(splits > 1 && { partials: { dtype: 'f32', shape: [splits, m, n] } }),
      },
      launches: [
        {
          kernel: 'arrange_x',
          grid: [ceilDiv(xTiles * knobs.TOKENS * steps, 32)],
          block: [128],
          args,
        },
        {
          kernel: 'matvec_wgmma',
          grid: [ceilDiv(xTiles, bands), ceilDiv(n, rowsOf(knobs)) * splits, bands],
          block: [128 * (knobs.CONSUMERS + 1)],
          sharedBytes: stagesOf(shape, knobs, target) * stageBytes(shape, knobs) + BARRIER_BYTES,
          args: [...args, 'y', mapOf('weights', 256), mapOf('scales', 4096 / group)],
          overlap: true,
        },
        ...(splits > 1 ? [merge] : []),
      ],
    };
  },
};
