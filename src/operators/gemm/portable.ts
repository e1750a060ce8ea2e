/** The variants that need nothing of Hopper. The cpu device runs them too. */

import { ceilDiv } from '../../core/numbers.ts';
import type { Knobs, KnobValues, Variant } from '../../core/operator.ts';
import type { Launch } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { MMA_TILINGS, mmaGeometry, mmaSharedBytes } from './mma-tile.ts';
import {
  definesOf,
  type GemmShape,
  needsKMajor,
  plainArguments,
  withAlignedOperands,
} from './problem.ts';

export const tileCount = ({ m, n, batch }: GemmShape, { BLOCK_M, BLOCK_N }: KnobValues): number =>
  batch * ceilDiv(m, BLOCK_M) * ceilDiv(n, BLOCK_N);

const tiledPlan = (
  kernel: string,
  shape: GemmShape,
  target: Target,
  geometry: Pick<Launch, 'grid' | 'block' | 'sharedBytes'>,
) =>
  withAlignedOperands(shape, target, (operands) => ({
    launch: { kernel, ...geometry, args: plainArguments(shape, operands) },
  }));

/** The first, and largest, of the tilings that gives every SM a block; else the last. */
const firstThatFills = <K extends KnobValues>(tilings: K[], shape: GemmShape, target: Target): K =>
  tilings.find(
    (knobs) => shape.m > knobs.BLOCK_M / 2 && tileCount(shape, knobs) >= 0.9 * target.smCount,
  ) ?? tilings.at(-1)!;

export const naive: Variant<GemmShape> = {
  source: './naive.cu',
  summary: 'one thread for each element',
  baseline: true,
  defines: (shape) => definesOf(shape),
  plan: (shape) => [
    {
      kernel: 'gemm_naive',
      grid: [ceilDiv(shape.batch * shape.m * shape.n, 256)],
      block: [256],
      args: plainArguments(shape),
    },
  ],
};

const tiledThreads = (knobs: KnobValues) =>
  (knobs.BLOCK_M / knobs.THREAD_M) * (knobs.BLOCK_N / knobs.THREAD_N);

export const tiled: Variant<GemmShape> = {
  source: './tiled.cu',
  summary: 'shared-memory and register tiles, plain f32',
  knobs: {
    BLOCK_M: [128, 64, 256],
    BLOCK_N: [128, 64, 256],
    BLOCK_K: [8, 16, 32],
    THREAD_M: [8, 16],
    THREAD_N: [8, 16],
  },
  supports: ({ dtype, scaling }, { capability }) =>
    dtype === 'f32' || (capability < 80 && scaling !== 'block') || 'takes f32 only',
  constraint(knobs) {
    const { BLOCK_M, BLOCK_N, BLOCK_K, THREAD_M, THREAD_N } = knobs;
    const threads = tiledThreads(knobs);
    const held = ((BLOCK_M + BLOCK_N) * BLOCK_K) / threads;
    if (THREAD_M * THREAD_N > 128 || BLOCK_N < 8 * THREAD_N)
      return 'a thread has at most 128 sums, and a warp must fit the tile';
    if (threads < 64 || threads > 256 || Math.min(BLOCK_M, BLOCK_N) * BLOCK_K < 4 * threads)
      return 'the tile needs 64 to 256 threads, each with a load';
    return held <= (THREAD_M * THREAD_N) / 4 || 'the tile in flight does not fit the registers';
  },
  suggest: (shape, target) =>
    firstThatFills(
      [
        { BLOCK_M: 128, BLOCK_N: 128, BLOCK_K: 8, THREAD_N: 16 },
        { BLOCK_M: 64, BLOCK_N: 64, BLOCK_K: 8, THREAD_N: 8 },
      ],
      shape,
      target,
    ),
  // Without alpha's multiplication, ptxas makes a main loop that is 2% slower on an H100.
  defines: (shape) => ({ ...definesOf(shape, needsKMajor(shape)), HAS_ALPHA: true }),
  plan: (shape, knobs, target) =>
    tiledPlan('gemm_tiled', shape, target, {
      grid: [tileCount(shape, knobs)],
      block: [tiledThreads(knobs)],
      sharedBytes: 2 * 4 * knobs.BLOCK_K * (knobs.BLOCK_M + knobs.BLOCK_N + 8),
    }),
};

const [WIDE, SQUARE] = [256, 128].map((BLOCK_N) => ({ BLOCK_M: 128, BLOCK_N, STAGES: 3 }));
const LONG_K = 2048;

function largeTilings({ dtype, k, layout }: GemmShape, target: Target, given: Knobs): KnobValues[] {
  // A 64 x 64 warp tile spills from sm_100, and with e4m3, which Hopper widens in registers.
  if (dtype === 'e4m3' || target.capability >= 100) return [];
  // The wide tile loads less, but is alone on its SM, so nothing hides its stores.
  // It has no registers to spare for another layout's addresses.
  const fits = mmaSharedBytes(WIDE!) <= target.sharedBytesPerBlock && !Object.keys(given).length;
  return fits && k >= LONG_K && layout === 'nt' ? [WIDE!, SQUARE!] : [SQUARE!];
}

export const mma: Variant<GemmShape> = {
  source: './mma.cu',
  summary: 'mma.sync fed by cp.async',
  knobs: MMA_TILINGS,
  supports({ dtype }, { capability, arch }) {
    if (dtype === 'f32') return 'f32 is never computed as tf32';
    if (capability < 80) return 'needs sm_80';
    return dtype !== 'e4m3' || capability >= 89 || arch === 'cpu' || 'e4m3 needs sm_89';
  },
  constraint: ({ BLOCK_M, BLOCK_N }, { scaling }) =>
    BLOCK_M * BLOCK_N <= (scaling === 'block' ? 64 * 128 : 128 * 256) ||
    'the sums do not fit the registers',
  suggest: (shape, target, given) =>
    firstThatFills(
      [
        ...largeTilings(shape, target, given),
        ...(shape.scaling === 'block' ? [] : [{ BLOCK_M: 64, BLOCK_N: 128, STAGES: 4 }]),
        { BLOCK_M: 64, BLOCK_N: 64, STAGES: 4 },
      ],
      shape,
      target,
    ),
  defines: (shape) => definesOf(shape, needsKMajor(shape)),
  plan: (shape, knobs, target) =>
    tiledPlan('gemm_mma', shape, target, mmaGeometry(knobs, tileCount(shape, knobs), target)),
};
