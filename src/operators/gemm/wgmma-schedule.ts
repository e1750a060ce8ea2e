/** How a tiling of the Hopper GEMM covers a shape. The plan and the cost model both start here. */

import { bytesOf } from '../../core/dtypes.ts';
import { ceilDiv, range, roundUp } from '../../core/numbers.ts';
import type { Target } from '../../core/tiers.ts';
import { BARRIER_BYTES, consumersOf, PANEL_ROW_BYTES, stageBytes } from '../tile-pipeline.ts';
import {
  definesOf,
  type GemmShape,
  isAligned,
  matricesOf,
  needsKMajor,
  outputDtype,
  SCALE_BLOCK,
} from './problem.ts';
import { canDefer, mostSums, type Storing, sumsPerThread } from './staged-output.ts';

export type Tiling = {
  BLOCK_M: number;
  BLOCK_N: number;
  CLUSTER_M: number;
  CLUSTER_N: number;
  SPLIT_K: number;
  /** 1 computes Cᵀ, so that BLOCK_M runs along n and BLOCK_N along m. */
  TRANSPOSED: number;
};

export const TILINGS = {
  BLOCK_M: [128, 64, 192, 256],
  BLOCK_N: [256, ...range(30).map((i) => 16 + 8 * i)],
  CLUSTER_M: [1, 2],
  CLUSTER_N: [1, 2],
  SPLIT_K: [1, 2, 3, 4, 6, 8, 16],
  TRANSPOSED: [0, 1],
};

const [FEW_STAGES, MAX_STAGES] = [4, 16];
export const WARP_STAGING_BYTES = 4096;
/** An SM's shared memory, and what the driver keeps of it for each block. */
const [SHARED_BYTES, RESERVED_BYTES] = [228 * 1024, 1024];
/** Waves of one size take no longer, and share more in L2. So a few SMs may rest for that. */
const LEAST_EVEN_SHARE = 0.95;
const [MOST_CLUSTERED, SMS_IN_A_GROUP] = [8, 16];

/** Whether results leave by TMA, which needs whole 16-byte pieces of rows. */
function leavesByTma(shape: GemmShape): boolean {
  const out = outputDtype(shape);
  return (shape.n * bytesOf(out)) % 16 === 0 && isAligned(matricesOf(shape).c, out);
}

/** What the schedule needs of a shape, worked out once for all tilings. */
export function factsOf(shape: GemmShape) {
  const { A_MN, B_MN, HAS_BIAS, HAS_BETA, ACTIVATION } = definesOf(shape, needsKMajor(shape));
  const kBlocks = ceilDiv(shape.k * bytesOf(shape.dtype), PANEL_ROW_BYTES);
  const [wide, byTma] = [bytesOf(outputDtype(shape)) === 4, leavesByTma(shape)];
  return {
    ...shape,
    aMn: A_MN,
    bMn: B_MN,
    fused: HAS_BIAS || HAS_BETA || ACTIVATION > 0,
    wide,
    staged: byTma || !wide,
    byTma,
    kBlocks,
  };
}
export type Facts = ReturnType<typeof factsOf>;

/** With so few rows or columns the time is that of reading the other operand, and longer reads pay. */
export const isStreaming = ({ m, n }: Facts): boolean => Math.min(m, n) <= 256;

/** Whether an operand's loads are evict-first, by the other's extent and tile. Beyond 32 that costs up to 3%. */
export const isReadOnce = (extent: number, tile: number): boolean => extent <= Math.min(tile, 32);

/** The product as the kernel sees it. */
export const oriented = (facts: Facts, { TRANSPOSED }: Tiling): Facts =>
  TRANSPOSED ? { ...facts, m: facts.n, n: facts.m, aMn: facts.bMn, bMn: facts.aMn } : facts;

/** As many stages as fit. Where they are few, one more is worth half the room for staging results. */
export function sharedMemoryOf(
  tileM: number,
  tileN: number,
  { staged, bMn }: Pick<Facts, 'staged' | 'bMn'>,
) {
  const each = stageBytes(tileM, tileN, bMn);
  const beside = (warpStagingBytes: number) => {
    const fixed = 4 * consumersOf(tileM) * warpStagingBytes + BARRIER_BYTES;
    const stages = Math.min(MAX_STAGES, Math.floor((SHARED_BYTES - RESERVED_BYTES - fixed) / each));
    return { stages, warpStagingBytes, sharedBytes: stages * each + fixed };
  };
  if (!staged) return beside(0);
  const [roomy, halved] = [beside(WARP_STAGING_BYTES), beside(WARP_STAGING_BYTES / 2)];
  return roomy.stages <= FEW_STAGES && halved.stages > roomy.stages ? halved : roomy;
}

/** The tile rows that are numbered together, column after column. */
function bandOf({ m, n }: Facts, tileM: number, tileN: number, slots: number): number {
  const [tilesM, tilesN] = [ceilDiv(m, tileM), ceilDiv(n, tileN)];
  // A wave's operands are fewest when it is square.
  const square = Math.sqrt((slots * tileN) / tileM);
  // Neighbouring blocks should share the larger operand: that is worth up to a quarter on an H100.
  if (n < m && tilesN < (1.5 * slots) / square) return 1;
  const height = Math.max(Math.round(square), ceilDiv(slots, tilesN));
  // Bands of equal height avoid a thin last one.
  return ceilDiv(tilesM, Math.max(1, Math.round(tilesM / height)));
}

/** A cluster deals out a tile's warps, or its consumers if transposed. This is the largest share. */
export function ownedShare({ BLOCK_M, SPLIT_K, TRANSPOSED }: Tiling): number {
  const pieces = consumersOf(BLOCK_M) * (TRANSPOSED ? 1 : 4);
  return ceilDiv(pieces, SPLIT_K) / pieces;
}

/** Whether a split tile's blocks can be a cluster, and sum in its shared memory: see cluster_sum.cuh. */
function sumsInCluster(tiling: Tiling, tiles: number, ringBytes: number, target: Target): boolean {
  const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K } = tiling;
  if (SPLIT_K === 1 || SPLIT_K > MOST_CLUSTERED || CLUSTER_M * CLUSTER_N > 1) return false;
  // A cluster lies in one group of SMs. Groups have an even size, and may leave some over.
  const stranded = Math.floor(target.smCount / SMS_IN_A_GROUP) * (SPLIT_K - 2 + (SPLIT_K % 2));
  const received = ownedShare(tiling) * (SPLIT_K - 1) * BLOCK_M * BLOCK_N * 4;
  return tiles * SPLIT_K <= target.smCount - stranded && received <= ringBytes;
}

export const storingOf = ({ wide }: Facts, { TRANSPOSED }: Tiling): Storing => ({
  wide,
  transposed: TRANSPOSED === 1,
});

/** `facts` are oriented. */
export function scheduleOf(facts: Facts, tiling: Tiling, target: Target) {
  const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K } = tiling;
  const blocks = CLUSTER_M * CLUSTER_N;
  const slots = Math.floor(target.smCount / blocks);
  const [tileM, tileN] = [BLOCK_M * CLUSTER_M, BLOCK_N * CLUSTER_N];
  const [tilesM, tilesN] = [ceilDiv(facts.m, tileM), ceilDiv(facts.n, tileN)];
  const tiles = facts.batch * tilesM * tilesN;
  const splitTiles = SPLIT_K > 1 ? tiles % slots : 0;
  const units = tiles + splitTiles * (SPLIT_K - 1);
  // An odd number of lone blocks would part the neighbours that share an operand.
  const even = Math.min(slots, roundUp(ceilDiv(tiles, ceilDiv(tiles, slots)), 2 / blocks));
  const width = !splitTiles && even >= LEAST_EVEN_SHARE * slots ? even : slots;
  const memory = sharedMemoryOf(BLOCK_M, BLOCK_N, facts);
  const ringBytes = memory.stages * stageBytes(BLOCK_M, BLOCK_N, facts.bMn);
  return {
    blocks,
    inCluster: sumsInCluster(tiling, tiles, ringBytes, target),
    slots,
    tilesM,
    tilesN,
    tiles,
    splitTiles,
    units,
    clusters: Math.min(width, units),
    band: bandOf(facts, tileM, tileN, width),
    deferred:
      units > slots &&
      !facts.wide &&
      !facts.fused &&
      facts.dtype !== 'e4m3' &&
      canDefer(BLOCK_M, BLOCK_N),
    ...memory,
  };
}
export type Schedule = ReturnType<typeof scheduleOf>;

/** Why the tiling cannot run the shape; null if it can. */
export function whyUnfit(given: Facts, tiling: Tiling, target: Target): string | null {
  const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K, TRANSPOSED } = tiling;
  if (!TILINGS.BLOCK_M.includes(BLOCK_M) || !TILINGS.BLOCK_N.includes(BLOCK_N))
    return 'a tile has 64 to 256 rows, in steps of 64, and 16 to 256 columns, in steps of 8';
  if (TRANSPOSED && (given.wide || !given.byTma || given.bias || given.beta !== 0))
    return 'a transposed result must be 16-bit and aligned, with no bias or beta';
  if (BLOCK_N % 16 && (CLUSTER_M > 1 || given.scaling === 'block'))
    return 'a tile that shares B or is block-scaled has columns in steps of 16';
  const facts = oriented(given, tiling);
  if (CLUSTER_M * CLUSTER_N > 2) return 'a cluster has at most two blocks';
  if ((CLUSTER_M > 1 && facts.m <= BLOCK_M) || (CLUSTER_N > 1 && facts.n <= BLOCK_N))
    return 'half of each cluster would be idle';
  const split = SPLIT_K > 1 ? scheduleOf(facts, tiling, target) : null;
  const throughL2 = split && !split.inCluster;
  if (throughL2 && (TRANSPOSED || BLOCK_N % 16))
    return 'a split that no cluster holds is not transposed, and has columns in steps of 16';
  const kept = sumsPerThread(BLOCK_M, BLOCK_N);
  const sums = kept + (facts.dtype === 'e4m3' ? BLOCK_N / 2 : 0);
  const tight = facts.fused || facts.wide || throughL2;
  const most = mostSums(BLOCK_M);
  if (sums > most || (tight && kept > (most * 2) / 3)) return 'the sums do not fit the registers';
  if (facts.scaling === 'block' && (TRANSPOSED || BLOCK_N - (BLOCK_N & -BLOCK_N) > SCALE_BLOCK))
    return "a block-scaled tile is not transposed, and meets at most two of B's blocks";
  if (!split) return null;
  const { splitTiles, slots } = split;
  if (SPLIT_K > facts.kBlocks) return 'k is too short to split so often';
  return splitTiles === 0 || splitTiles * SPLIT_K > slots
    ? 'the last wave has no room for the split'
    : null;
}
