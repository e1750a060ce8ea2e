/** Chooses a tiling of the Hopper GEMM for a shape that nobody has tuned. */
import { combinations, lazy, mapValues, minBy } from '../../core/collections.ts';
import { ceilDiv, roundUp, sum } from '../../core/numbers.ts';
import type { Knobs } from '../../core/operator.ts';
import { type Target, TIERS } from '../../core/tiers.ts';
import { PANEL_ROW_BYTES } from '../tile-pipeline.ts';
import type { GemmShape } from './problem.ts';
import {
  type Facts,
  factsOf,
  oriented,
  scheduleOf,
  TILINGS,
  type Tiling,
  whyUnfit,
} from './wgmma-schedule.ts';

/**
 * Costs in nanoseconds, fitted to timings of about 1200 tilings of 44 shapes on an H200. None of
 * those shapes is in benchmarks/gemm-sweep.mjs. `area` is a tile's share of 128 x 256.
 */
const COST = {
  // One k-block: tensor cores, by the cycle; TMA, by the row and by the box; L2, by the row and the block.
  math: 0.674,
  loneConsumer: 6.62,
  row: 0.701,
  box: 41.9,
  l2: 0.012,
  // A stage's round trip, and what a cluster adds to it, to each step and to the launch.
  latency: 1040,
  pairLatency: 153,
  pairStep: 14.4,
  pairStart: 262,
  // A tile's start and its stores; a split tile's meeting and exchange; the launch.
  tile: 104,
  store: 1490,
  narrowStore: 296,
  meet: 3040,
  exchange: 5910,
  part: 73.2,
  start: 2250,
  // At the power limit.
  mathEnergy: 0.27,
  l2Energy: 0.571,
  stripEnergy: 0.1,
  narrowEnergy: 0.0987,
  // DRAM's time over the datasheet's, and more for thin tiles.
  dram: 1.09,
  thin: 0.44,
  // The powers of the soft maxima.
  stepPower: 12.1,
  energyPower: 6.28,
  memoryPower: 2.3,
};

/** Set by hand, not fitted. A transposed product streams its tall operand, so its stages wait for DRAM. */
const DRIFT_PENALTY = 0.2;
const STREAMING_LATENCY = 1.7;

/** A maximum that still rises with the smaller terms, as limits that are nearly reached interfere. */
const softMax = (power: number, ...terms: number[]) =>
  sum(terms.map((term) => term ** power)) ** (1 / power);

export function estimateUs(given: Facts, tiling: Tiling, target: Target): number {
  const { BLOCK_M, BLOCK_N, CLUSTER_M, SPLIT_K, TRANSPOSED } = tiling;
  const facts = oriented(given, tiling);
  const { m, n, kBlocks, batch } = facts;
  const { blocks, clusters, slots, tiles, tilesM, splitTiles, stages } = scheduleOf(
    facts,
    tiling,
    target,
  );
  const [rows, strips, paired] = [Math.min(BLOCK_M, m), BLOCK_M / 64, blocks - 1];
  const loadedN = facts.bMn ? roundUp(BLOCK_N, 64) : BLOCK_N;
  const rowsFromL2 = m / (tilesM * blocks) + loadedN / CLUSTER_M;
  const area = (rows * BLOCK_N) / 32768;
  const narrowBoxes = TRANSPOSED ? 3 : Number(BLOCK_N % 64 !== 0) + 2 * Number(BLOCK_N % 32 !== 0);

  // One k-block is bound by the tensor cores, by TMA, by L2, or by latency over too few stages.
  const multiplying =
    COST.math * strips * 4 * Math.max(BLOCK_N / 2, 16 + BLOCK_N / 4) +
    COST.loneConsumer * Number(strips === 1);
  const loading = COST.row * (rows + loadedN) + COST.box;
  const sharingL2 = (COST.l2 * rowsFromL2 * clusters * blocks) / 2;
  const step =
    softMax(
      COST.stepPower,
      multiplying,
      loading,
      sharingL2,
      (COST.latency * (TRANSPOSED ? STREAMING_LATENCY : 1) + COST.pairLatency * paired) /
        (stages - 1),
    ) +
    COST.pairStep * paired;
  const wholeTile =
    kBlocks * step + COST.tile + area * (COST.store + COST.narrowStore * narrowBoxes);
  const splitTile = splitTiles
    ? ceilDiv(kBlocks, SPLIT_K) * step + COST.meet + COST.exchange * area + COST.part * SPLIT_K
    : 0;
  const longestBlock =
    ceilDiv(tiles - splitTiles, slots) * wholeTile + splitTile + COST.pairStart * paired;

  // At the power limit, idle SMs give their share back, so total work counts and not the longest block.
  const energy =
    kBlocks *
      (2 * strips * BLOCK_N * COST.mathEnergy +
        (COST.l2Energy * rowsFromL2) / 2 +
        64 * COST.stripEnergy * strips) +
    1000 * COST.narrowEnergy * area * narrowBoxes;
  const atPowerLimit = (energy * tiles * blocks) / target.smCount;
  const bytes = batch * ((m + n) * kBlocks * PANEL_ROW_BYTES + 2 * m * n);
  const memory =
    (COST.dram * (1 + COST.thin / BLOCK_N) * bytes) / TIERS[target.tier ?? 'h100']!.peaks.gbPerS;
  // Over many waves, blocks drift apart and lose each other's lines from L2: on an H100, 128 x 128
  // tiles ran 8192³ 30% slower than wider ones. So long runs favour tilings that read less.
  const long = bytes > target.l2Bytes && batch * m * n > 16e6 && given.m > 1024;
  const drift = long ? 1 + (DRIFT_PENALTY * 64 * rowsFromL2) / (BLOCK_M * BLOCK_N) : 1;
  const computing = drift * softMax(COST.energyPower, longestBlock, atPowerLimit);
  return (softMax(COST.memoryPower, computing, memory) + COST.start) / 1000;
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
