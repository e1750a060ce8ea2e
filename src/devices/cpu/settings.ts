import { availableParallelism, totalmem } from 'node:os';
import { type Target, TIERS } from '../../core/tiers.ts';

/** How the runtime library runs launches. */
export interface RunOptions {
  /** Whether blocks run on all cores. Otherwise they run one at a time, in a set order. */
  parallel?: boolean;
  reversed?: boolean;
  /** Whether accesses are judged, and whether they are counted too. Both need an analysed build. */
  analyses?: boolean;
  counts?: boolean;
  /** The longest that a launch may take, and that it may go without finishing a block. */
  timeoutSeconds?: number;
  patienceSeconds?: number;
  /** Runs only so many blocks at each end of the grid, and judges only their bounds. */
  sampledBlocks?: number;
}

export const hostMemoryBytes = (): number =>
  Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);

/** In the order of `Settings` in runtime/state.h. */
export function settingsOf(target: Target, options: RunOptions): number[] {
  const { peaks } = TIERS[target.tier ?? 'a100']!;
  return [
    ...[target.capability, target.smCount, target.maxThreadsPerSm, target.maxBlocksPerSm],
    ...[target.sharedBytesPerSm, target.sharedBytesPerBlock, target.l2Bytes, hostMemoryBytes()],
    ...[1000 * peaks.boostMhz, peaks.gbPerS, options.parallel ? availableParallelism() : 1],
    ...[options.reversed, options.analyses, options.counts].map((flag) => Number(flag ?? false)),
    ...[options.timeoutSeconds, options.patienceSeconds].map((seconds = 0) =>
      Math.ceil(1000 * Math.min(seconds, 1e9)),
    ),
    options.sampledBlocks ?? 0,
  ];
}
