import { minBy } from '../../core/collections.ts';
import { ceilDiv, product, roundUp } from '../../core/numbers.ts';
import type { Launch } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import type { Resources } from '../../devices/compile/build.ts';

export interface Occupancy {
  blocksPerSm: number;
  /** Resident warps over the most that an SM can hold. */
  pct: number;
  limiter: 'threads' | 'registers' | 'shared memory' | 'blocks';
}

/** An SM has four register files, which give each warp whole units of 256. */
const [PARTITIONS, PARTITION_REGISTERS, REGISTER_UNIT] = [4, 16384, 256];
/** Shared memory comes in units, and the driver takes 1 KB of each block's. */
const [SHARED_UNIT, RESERVED_SHARED] = [128, 1024];

export function occupancyOf(
  launch: Pick<Launch, 'block' | 'sharedBytes'>,
  resources: Resources,
  target: Target,
): Occupancy {
  const warps = ceilDiv(product(launch.block), 32);
  const warpRegisters = roundUp(32 * Math.max(resources.registers, 1), REGISTER_UNIT);
  const shared = roundUp(
    resources.staticSharedBytes + (launch.sharedBytes ?? 0) + RESERVED_SHARED,
    SHARED_UNIT,
  );
  const limits: [Occupancy['limiter'], number][] = [
    ['threads', target.maxThreadsPerSm / 32 / warps],
    ['registers', (PARTITIONS * Math.floor(PARTITION_REGISTERS / warpRegisters)) / warps],
    ['shared memory', target.sharedBytesPerSm / shared],
    ['blocks', target.maxBlocksPerSm],
  ];
  const [limiter, most] = minBy(limits, ([, blocks]) => Math.floor(blocks))!;
  const blocksPerSm = Math.floor(most);
  return {
    blocksPerSm,
    limiter,
    pct: Math.round((1000 * blocksPerSm * warps * 32) / target.maxThreadsPerSm) / 10,
  };
}
