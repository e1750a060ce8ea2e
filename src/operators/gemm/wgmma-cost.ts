/** Chooses a tiling of the Hopper GEMM for a shape that nobody has tuned. Times are in nanoseconds. */
import { combinations, lazy, mapValues, minBy } from '../../core/collections.ts';
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import type { Knobs } from '../../core/operator.ts';
import { type Target, TIERS } from '../../core/tiers.ts';
import { PANEL_ROW_BYTES } from '../tile-pipeline.ts';
import type { GemmShape } from './problem.ts';
import { boxColumns } from './staged-output.ts';
import { FITTED } from './wgmma-fitted.ts';
import {
  type Facts,
  factsOf,
  oriented,
  ownedShare,
  scheduleOf,
  storingOf,
  TILINGS,
  type Tiling,
  WARP_STAGING_BYTES,
  whyUnfit,
} from './wgmma-schedule.ts';

export type Costs = typeof FITTED;

/** What a tiling has to do, counted without any constant. */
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
    /** The larger operand's rows that are read at once. DRAM is slower where they are many. */
    openRows: Math.min(Math.max(m, n), clusters * blocks * (m > n ? rows : columns)) / 16384,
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

/** A maximum that still rises with the smaller terms, as limits that are nearly reached interfere. */
const softMax = (power: number, ...terms: number[]) =>
  terms.reduce((total, term) => total + term ** power, 0) ** (1 / power);

/** One k-block is bound by the tensor cores, by shared memory, by TMA, by L2, or by latency over too few stages. */
function stepNs(work: Work, costs: Costs): number {
  const { strips, columns, paired } = work;
  const multiplying =
    costs.math * strips * 4 * Math.max(columns / 2, 16 + columns / 4) +
    costs.loneConsumer * Number(strips === 1) +
    work.promotes * costs.promotion * (strips === 1 ? 64 + columns : 16 * strips) +
    // A lone consumer has no other whose products hide its scales.
    work.scales * costs.scaling * (strips === 1 ? 3 : 2);
  const sharedMemory =
    costs.shared * (strips * (64 + columns) + costs.sharedWrite * work.loadedRows);
  const loading = costs.row * work.loadedRows + costs.box + costs.pairStep * paired;
  const split = Number(work.inCluster);
  const allRows = work.loadedRows * work.runningBlocks;
  const sharingL2 =
    (costs.l2 * work.rowsFromL2 + costs.farRow * work.farRows) * work.runningBlocks +
    costs.splitRow * split * allRows;
  const trip =
    costs.latency +
    (costs.streaming + (costs.crowding * allRows) / 10000) * work.streamed +
    costs.pairLatency * paired +
    costs.splitLatency * split;
  const waiting = trip / (work.stages - 1);
  return softMax(costs.stepPower, multiplying, sharedMemory, loading, sharingL2, waiting);
}

/** The time of a launch on a card that is not at its power limit. */
export function burstNs(work: Work, costs: Costs): number {
  const { kBlocks, area, waves, parts } = work;
  const step = stepNs(work, costs);
  const store = work.staged
    ? area *
        (costs.store +
          costs.wideStore * work.wide +
          costs.cramped * work.cramped +
          costs.transposing * work.transposed +
          costs.sectors * work.splitsSectors) +
      costs.storedRow * work.storedRows
    : area * costs.plainStore;
  // Several consumers finish in turn, which hides a part of their stores.
  const shown = !work.staggered ? 1 : work.strips === 4 ? costs.staggeredTall : costs.staggered;
  const between = costs.tile + shown * (work.deferred ? area * costs.deferredStore : store);
  const steps = waves * kBlocks + (parts && ceilDiv(kBlocks, parts));
  // Neighbours that are no cluster part over the waves, and then share less.
  const parting = costs.parting * (1 - work.paired) * (1 - 1 / Math.max(1, waves));
  const looping = steps * step * (1 + parting) + (waves - Number(!parts)) * between;
  const scattering =
    costs.thin / work.columns + costs.scatter * work.openRows + costs.shallow / work.stages;
  const memory =
    costs.dram * (1 + scattering) * work.dramNs +
    costs.reread * work.rereadNs +
    costs.drift * work.driftNs;
  // Nothing is loaded while the last results leave.
  const ending = work.inCluster
    ? costs.clusterMeet +
      costs.clusterPart * parts +
      work.ownedShare * (costs.received * (parts - 1) * area + store)
    : parts
      ? costs.meet + costs.exchange * area + costs.part * parts
      : store * (work.staggered ? costs.staggeredLast : 1);
  return (
    costs.start +
    costs.pairStart * work.paired +
    softMax(costs.memoryPower, looping, memory) +
    ending
  );
}

/**
 * The time of a launch among many. Energy is counted in nanoseconds at the power limit. Beyond the
 * limit the clock and the voltage fall together, so the time grows more slowly than the excess.
 */
export function sustainedNs(work: Work, costs: Costs, burst = burstNs(work, costs)): number {
  const step =
    work.busyStrips * (costs.mathEnergy * work.columns + costs.stripEnergy) +
    costs.l2Energy * work.rowsFromL2;
  const energy =
    work.tilesPerSm * (work.kBlocks * step + costs.storeEnergy * work.area) +
    costs.dramEnergy * (work.dramNs + work.rereadNs);
  return burst * softMax(12, 1, costs.idleEnergy + energy / burst) ** costs.slowing;
}

/** A tall product gains by transposing only through fuller waves. Where under 1% was promised, it measured slower. */
const [TALL_ROWS, TALL_TRANSPOSED] = [4096, 1.01];

export function estimateUs(facts: Facts, tiling: Tiling, target: Target): number {
  const doubt = tiling.TRANSPOSED && facts.m > TALL_ROWS ? TALL_TRANSPOSED : 1;
  return (doubt * sustainedNs(workOf(facts, tiling, target), FITTED)) / 1000;
}

const ALL_TILINGS = lazy(() => combinations(TILINGS) as Tiling[]);

/** Knobs that someone has set mean C's own orientation, unless they name the other. */
export function bestTiling(shape: GemmShape, target: Target, given: Knobs): Tiling {
  const facts = factsOf(shape);
  const orientation = given.TRANSPOSED ?? (Object.keys(given).length ? 0 : undefined);
  const set = { ...given, ...(orientation !== undefined && { TRANSPOSED: orientation }) };
  const tilings = Object.keys(set).length
    ? (combinations({ ...TILINGS, ...mapValues(set, (value) => [value as number]) }) as Tiling[])
    : ALL_TILINGS();
  const fitting = tilings.filter((tiling) => !whyUnfit(facts, tiling, target));
  return minBy(fitting, (tiling) => estimateUs(facts, tiling, target)) ?? ALL_TILINGS()[0]!;
}
