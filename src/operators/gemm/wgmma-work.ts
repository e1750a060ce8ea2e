/** What a tiling of the Hopper GEMM has to do, counted without any constant. wgmma-cost.ts prices it. */
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import { type Target, TIERS } from '../../core/tiers.ts';
import { PANEL_ROW_BYTES } from '../tile-pipeline.ts';
import { boxColumns } from './staged-output.ts';
import {
  type Facts,
  oriented,
  ownedShare,
  scheduleOf,
  storingOf,
  type Tiling,
  WARP_STAGING_BYTES,
} from './wgmma-schedule.ts';

export function workOf(given: Facts, tiling: Tiling, target: Target) {
  const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K, TRANSPOSED } = tiling;
  const facts = oriented(given, tiling);
  const { m, n, kBlocks, batch } = facts;
  const schedule = scheduleOf(facts, tiling, target);
  const { blocks, clusters, slots, tiles, tilesM, tilesN, splitTiles, band } = schedule;
  const paired = blocks - 1;
  const rows = Math.min(BLOCK_M, m);
  const columns = facts.bMn ? roundUp(BLOCK_N, 64) : Math.min(BLOCK_N, n);
  const box = boxColumns(BLOCK_N, storingOf(facts, tiling));
  const rowBytes = kBlocks * PANEL_ROW_BYTES;
  const bytes = batch * ((m + n) * rowBytes + 2 * m * n);
  // Each wave reads its own rows and columns; L2 spares that only while the operands fit.
  const down = Math.max(band, slots / tilesN);
  const waveRows =
    Math.min(m, down * BLOCK_M * CLUSTER_M) + Math.min(n, (slots / down) * BLOCK_N * CLUSTER_N);
  const reread = Math.max(0, (tiles / slots) * waveRows * rowBytes - bytes);
  // Two neighbouring blocks share an operand even when they are no cluster, unless they split one tile.
  const unsplit = splitTiles < tiles;
  const [nearA, nearB] = paired
    ? [CLUSTER_N > 1, CLUSTER_M > 1]
    : [unsplit && band === 1, unsplit && band > 1];
  const drifting = (extent: number, sharers: number) =>
    batch *
    extent *
    rowBytes *
    Math.log2(Math.max(1, sharers)) *
    Math.min(1, (extent * rowBytes) / (2 * target.l2Bytes));
  const dramRate = TIERS[target.tier ?? 'h100']!.peaks.gbPerS;
  return {
    kBlocks,
    columns: BLOCK_N,
    strips: BLOCK_M / 64,
    /** Strips that hold rows, on average: the others are not multiplied. */
    busyStrips: ceilDiv(m, 64) / (tilesM * CLUSTER_M),
    loadedRows: rows + columns,
    rowsFromL2: m / (tilesM * blocks) + columns / CLUSTER_M,
    /** A block's rows of the larger operand, and the blocks that load the same ones. */
    largerRows: m > n ? BLOCK_M : BLOCK_N,
    sharers: m > n ? tilesN * CLUSTER_N : tilesM * CLUSTER_M,
    /** The share of L2's nearer half that the smaller operand fills. */
    smallerShare: Math.min(1, (2 * Math.min(m, n) * rowBytes) / target.l2Bytes),
    /** Whether a tile ends inside a panel of B stored [k,n], which is loaded whole. */
    splitsPanel: Number(facts.bMn && BLOCK_N % 64 !== 0),
    /** A tile's share of 128 x 256. */
    area: (rows * BLOCK_N) / 32768,
    /** What a tile's boxes add up to: each row of one costs the same, whatever its length. */
    storedRows: (rows * ceilDiv(BLOCK_N, box) * (TRANSPOSED ? box / 64 : 1)) / 512,
    transposed: TRANSPOSED,
    /** Whether a tile's rows start and end inside C's 32-byte sectors. */
    splitsSectors: Number(!TRANSPOSED && !facts.wide && BLOCK_N % 16 !== 0),
    /** Rows that other blocks load too, but not the neighbour. Those of the larger operand cost most. */
    farRows:
      ((nearA || tilesN === 1 ? 0 : rows * m) + (nearB || tilesM === 1 ? 0 : columns * n)) /
      (m + n),
    promotes: Number(facts.dtype === 'e4m3'),
    scales: Number(facts.scaling === 'block'),
    staged: facts.staged,
    wide: Number(facts.wide),
    deferred: schedule.deferred,
    staggered: BLOCK_M > 64 && m > 64 && facts.dtype !== 'e4m3' && kBlocks > schedule.stages,
    stages: schedule.stages,
    cramped: Number(schedule.warpStagingBytes < WARP_STAGING_BYTES),
    paired,
    /** The share of a block's loads that are the first of their bytes, and so wait for DRAM. */
    streamed: (rows / tilesN + columns / tilesM) / (rows + columns),
    waves: ceilDiv(tiles - splitTiles, slots),
    parts: splitTiles ? SPLIT_K : 0,
    inCluster: schedule.inCluster,
    /** The share of a split tile that its busiest block finishes. */
    ownedShare: ownedShare(tiling),
    runningBlocks: clusters * blocks,
    tilesPerSm: (tiles * blocks) / target.smCount,
    dramNs: bytes / dramRate,
    /** Clusters that share a large operand drift apart, and then each reads it from DRAM. */
    driftNs:
      (drifting(m, nearA && !paired ? tilesN / 2 : tilesN) +
        drifting(n, nearB && !paired ? tilesM / 2 : tilesM)) /
      dramRate,
    rereadNs: (reread * Math.min(1, bytes / target.l2Bytes) ** 2) / dramRate,
  };
}
export type Work = ReturnType<typeof workOf>;
