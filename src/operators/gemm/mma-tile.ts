/** The host's side of mma_tile.cuh. */
import { clamp } from '../../core/numbers.ts';
import type { KnobValues } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';

export const MMA_TILINGS = {
  BLOCK_M: [128, 64, 256],
  BLOCK_N: [128, 64, 256],
  STAGES: [3, 2, 4, 5],
};

export const mmaSharedBytes = ({ BLOCK_M, BLOCK_N, STAGES }: KnobValues): number =>
  STAGES * 128 * (BLOCK_M + BLOCK_N);

/** A launch of as many blocks as are resident at once, or of one for each of fewer tiles. */
export function mmaGeometry(knobs: KnobValues, tiles: number, target: Target) {
  const threads = 32 * Math.max(2, knobs.BLOCK_M / 64) * Math.max(2, knobs.BLOCK_N / 64);
  const sharedBytes = mmaSharedBytes(knobs);
  // A thread may have 255 registers, so an SM is sure to hold only 256 threads.
  const resident = clamp(
    Math.floor(target.sharedBytesPerSm / (sharedBytes + 1024)),
    1,
    256 / threads,
  );
  const isSmall = knobs.BLOCK_M * knobs.BLOCK_N < 128 * 128;
  return {
    grid: [isSmall ? tiles : Math.min(tiles, resident * target.smCount)],
    block: [threads],
    sharedBytes,
  };
}
