/** The host's side of wgmma.cu. */
import { combinations, minBy } from '../../core/collections.ts';
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import type { KnobValues, Variant } from '../../core/operator.ts';
import { tensorMap } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { BARRIER_BYTES, needsHopper } from '../tile-pipeline.ts';
import { defines, type MatvecShape, problemArgument } from './problem.ts';

const KNOBS = {
  TOKENS: [16, 32, 48, 64, 96, 128],
  CONSUMERS: [2, 3],
  ROW_TILES: [1, 2],
  SPLIT_K: [1, 2, 3, 4, 6, 8],
};
const MOST_STAGES = 16;
const MOST_STAGING_BOXES = 3;

/** Rough rates of an H100, in bytes for each clock of an SM, and what a block and a merge cost in clocks. */
const [DRAM_RATE, L2_RATE, BLOCK_CLOCKS, MERGE_CLOCKS, CLOCKS_PER_US] = [13, 36, 3000, 3000, 1750];

const rowsOf = ({ CONSUMERS, ROW_TILES }: KnobValues) => 64 * CONSUMERS * ROW_TILES;
const turnOf = ({ ROW_TILES }: KnobValues) => 2 / ROW_TILES;
const stepsOf = ({ k }: MatvecShape, knobs: KnobValues) => roundUp(ceilDiv(k, 128), turnOf(knobs));
const unitsOf = ({ m, n }: MatvecShape, knobs: KnobValues) =>
  ceilDiv(m, knobs.TOKENS) * ceilDiv(n, rowsOf(knobs)) * knobs.SPLIT_K;
const pieceBytes = ({ group }: MatvecShape, { TOKENS }: KnobValues) => TOKENS * (256 + 512 / group);
const weightBytes = ({ group }: MatvecShape, knobs: KnobValues) =>
  rowsOf(knobs) * (64 + 512 / group);

function sharedLayout(shape: MatvecShape, knobs: KnobValues, target: Target) {
  const { TOKENS, CONSUMERS, ROW_TILES, SPLIT_K } = knobs;
  const staged = SPLIT_K === 1 && shape.n % 8 === 0;
  const staging = staged ? 512 * ROW_TILES * Math.min(MOST_STAGING_BOXES, TOKENS / 16) : 0;
  const rest = 4 * CONSUMERS * staging + BARRIER_BYTES;
  const stage = roundUp(roundUp(pieceBytes(shape, knobs), 128) + weightBytes(shape, knobs), 1024);
  const stages = Math.min(MOST_STAGES, Math.floor((target.sharedBytesPerBlock - rest) / stage));
  return { staged, staging, stages, bytes: stages * stage + rest };
}

function constraint(knobs: KnobValues, shape: MatvecShape): true | string {
  if (knobs.TOKENS > (knobs.CONSUMERS === 2 ? 128 : 48)) return 'the sums do not fit the registers';
  return knobs.SPLIT_K <= stepsOf(shape, knobs) / turnOf(knobs) || 'k is too short to split so';
}

function estimateUs(shape: MatvecShape, knobs: KnobValues, { smCount }: Target): number {
  const { m, n } = shape;
  const [units, weights] = [unitsOf(shape, knobs), weightBytes(shape, knobs)];
  const step = Math.max(
    (rowsOf(knobs) / 64) * Math.max(4 * knobs.TOKENS, 160),
    (weights + pieceBytes(shape, knobs)) / L2_RATE,
    (weights * Math.min(1, units / smCount)) / ceilDiv(m, knobs.TOKENS) / DRAM_RATE,
  );
  const { SPLIT_K } = knobs;
  const merge = SPLIT_K > 1 ? MERGE_CLOCKS + (8 * SPLIT_K * m * n) / smCount / DRAM_RATE : 0;
  const each = ceilDiv(stepsOf(shape, knobs), SPLIT_K) * step + BLOCK_CLOCKS;
  return (ceilDiv(units, smCount) * each + merge) / CLOCKS_PER_US;
}

function mapsOf(shape: MatvecShape, knobs: KnobValues, staged: boolean) {
  const { m, n, k, group } = shape;
  const packed = (tensor: string, width: number) =>
    tensorMap({
      tensor,
      dims: [width, ceilDiv(k, 128), ceilDiv(n, 16)],
      box: [width, 1, rowsOf(knobs) / 16],
      l2Promotion: 256,
    });
  const box = [16 * knobs.ROW_TILES, 16, 1];
  const swizzle = knobs.ROW_TILES === 2 ? 64 : 32;
  return {
    codes: packed('weights', 256),
    scales: packed('scales', 4096 / group),
    y: staged ? tensorMap({ tensor: 'y', dims: [n, m, 1], box, swizzle }) : null,
  };
}

export const wgmma: Variant<MatvecShape> = {
  source: './wgmma.cu',
  summary: 'codes fed to wgmma from registers, for many rows',
  knobs: KNOBS,
  supports(shape, target) {
    if (shape.invariant) return 'splits k by the size of the batch';
    return shape.n > 2 ** 19 ? 'takes no n above 2¹⁹' : needsHopper(shape, target);
  },
  // Small products cannot pay for a second launch.
  preferred: ({ m, n, k }) => m > 16 || (m > 8 && n * k >= 2 ** 25),
  constraint,
  estimate: estimateUs,
  suggest: (shape, target) =>
    minBy(
      combinations(KNOBS).filter((knobs) => constraint(knobs, shape) === true),
      (knobs) => estimateUs(shape, knobs, target),
    )!,
  defines(shape, knobs, target) {
    const { staged, staging, stages } = sharedLayout(shape, knobs, target);
    return { ...defines(shape), STAGES: stages, STAGED: staged, WARP_STAGING_BYTES: staging };
  },
  plan(shape, knobs, target) {
    const { m, n } = shape;
    const { TOKENS, CONSUMERS, SPLIT_K } = knobs;
    const [problem, partials] = [problemArgument(shape), SPLIT_K > 1 ? 'partials' : null];
    const pieces = { bytes: 'pieces', tiles: ceilDiv(m, TOKENS), steps: stepsOf(shape, knobs) };
    const { staged, bytes } = sharedLayout(shape, knobs, target);
    const merge = {
      kernel: 'merge_splits',
      grid: [ceilDiv(m * n, 256)],
      block: [256],
      args: [problem, partials, 'y'],
      overlap: true,
    };
    return {
      scratch: {
        pieces: { dtype: 'u8', shape: [pieces.tiles, pieces.steps, pieceBytes(shape, knobs)] },
        ...(partials && { partials: { dtype: 'f32', shape: [SPLIT_K, m, n] } }),
      },
      launches: [
        {
          kernel: 'arrange_x',
          grid: [ceilDiv(pieces.tiles * TOKENS * pieces.steps, 32)],
          block: [128],
          args: [problem, pieces],
        },
        {
          kernel: 'matvec_wgmma',
          grid: [Math.min(unitsOf(shape, knobs), target.smCount)],
          block: [128 * (CONSUMERS + 1)],
          sharedBytes: bytes,
          args: [problem, pieces, partials, 'y', mapsOf(shape, knobs, staged)],
          overlap: true,
        },
        ...(partials ? [merge] : []),
      ],
    };
  },
};
