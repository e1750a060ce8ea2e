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
  CONSUMERS: [2, 4],
  ROW_TILES: [1, 2],
  SPLIT_K: [1, 2, 3, 4, 6, 8],
};
const MOST_STAGES = 16;
const MOST_STAGING_BOXES = 3;

/**
 * Read from an H100's times. A product of 64 rows by 128 of k costs the tensor cores' time plus that of
 * its other instructions, since the two share the registers' ports.
 */
const productUs = (tokens: number) => Math.max(0.183, 0.1 + 0.0026 * tokens);
const [WAVE_US, MERGE_US, MERGE_US_PER_BYTE] = [2.5, 1.5, 0.4e-6];
/** What is left of that with a chain for each warpgroup, and where two tiles of rows share their x. */
const [FOUR_CONSUMERS, TWO_ROW_TILES] = [0.98, 0.95];

const rowsOf = ({ ROW_TILES }: KnobValues) => 128 * ROW_TILES;
const stripsOf = ({ CONSUMERS, ROW_TILES }: KnobValues) => Math.min(4 / CONSUMERS, ROW_TILES);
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
  const staging = staged ? 512 * stripsOf(knobs) * Math.min(MOST_STAGING_BOXES, TOKENS / 16) : 0;
  const exchange = CONSUMERS === 4 && ROW_TILES === 1 ? 4 * rowsOf(knobs) * TOKENS : 0;
  const rest = 4 * CONSUMERS * staging + exchange + BARRIER_BYTES;
  const stage = roundUp(roundUp(pieceBytes(shape, knobs), 128) + weightBytes(shape, knobs), 1024);
  const most = Math.min(MOST_STAGES, Math.floor((target.sharedBytesPerBlock - rest) / stage));
  // A warp that takes every other step must see each phase of its stages' barriers.
  const stages = exchange ? most - (most % 2) : most;
  return { staged, staging, stages, bytes: stages * stage + rest };
}

function constraint(knobs: KnobValues, shape: MatvecShape): true | string {
  if (!KNOBS.CONSUMERS.includes(knobs.CONSUMERS) || !KNOBS.ROW_TILES.includes(knobs.ROW_TILES))
    return 'four chains take 2 or 4 consumers, and 1 or 2 tiles of rows';
  if (knobs.TOKENS > (knobs.CONSUMERS === 2 ? 128 : 96)) return 'the sums do not fit the registers';
  return knobs.SPLIT_K <= stepsOf(shape, knobs) / turnOf(knobs) || 'k is too short to split so';
}

function estimateUs(shape: MatvecShape, knobs: KnobValues, { smCount }: Target): number {
  const { TOKENS, CONSUMERS, ROW_TILES, SPLIT_K } = knobs;
  const products = 4 * ceilDiv(stepsOf(shape, knobs) / turnOf(knobs), SPLIT_K);
  const share = (CONSUMERS === 4 ? FOUR_CONSUMERS : 1) * (ROW_TILES === 2 ? TWO_ROW_TILES : 1);
  const wave = WAVE_US + products * productUs(TOKENS) * share;
  const merge = SPLIT_K > 1 ? MERGE_US + MERGE_US_PER_BYTE * 4 * SPLIT_K * shape.m * shape.n : 0;
  return ceilDiv(unitsOf(shape, knobs), smCount) * wave + merge;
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
  const box = [16 * stripsOf(knobs), 16, 1];
  const swizzle = stripsOf(knobs) === 2 ? 64 : 32;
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
  preferred: ({ m, n, k }) => m > 32 || (m > 16 && n * k > 2 ** 24),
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
