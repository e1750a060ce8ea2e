/** Chooses a tiling of the Hopper GEMM for a shape that nobody has tuned. Times are in nanoseconds. */
import { combinations, lazy, mapValues, minBy } from '../../core/collections.ts';
import { ceilDiv } from '../../core/numbers.ts';
import type { Knobs } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import type { GemmShape } from './problem.ts';
import { FITTED } from './wgmma-fitted.ts';
import { type Facts, factsOf, TILINGS, type Tiling, whyUnfit } from './wgmma-schedule.ts';
import { type Work, workOf } from './wgmma-work.ts';

export type Costs = typeof FITTED;

/** A maximum that still rises with the smaller terms, as limits that are nearly reached interfere. */
const softMax = (power: number, ...terms: number[]) =>
  terms.reduce((total, term) => total + term ** power, 0) ** (1 / power);

/** One k-block is bound by the tensor cores, by shared memory, by TMA, by L2, or by latency over too few stages. */
function stepNs(work: Work, costs: Costs): number {
  const { strips, columns, paired } = work;
  const multiplied = strips - costs.resting * (strips - work.busyStrips);
  const multiplying =
    costs.math * multiplied * 4 * Math.max(columns / 2, 16 + columns / 4) +
    costs.loneConsumer * Number(strips === 1) * (columns / 128) ** 2 +
    work.promotes * costs.promotion * (strips === 1 ? 64 + columns : 16 * strips) +
    // A lone consumer has no other whose products hide its scales.
    work.scales * costs.scaling * (strips === 1 ? 3 : 2);
  const sharedMemory =
    costs.shared * (strips * (64 + columns) + costs.sharedWrite * work.loadedRows);
  const loading = costs.box + costs.pairStep * paired;
  const split = Number(work.inCluster);
  const allRows = work.loadedRows * work.runningBlocks;
  const sharingL2 =
    (costs.l2 * work.rowsFromL2 +
      costs.farRow * work.farRows +
      costs.splitPanel * work.splitsPanel) *
      work.runningBlocks +
    costs.splitRow * split * allRows +
    costs.unsharedRow * Number(work.sharers === 1) * work.largerRows;
  const trip =
    costs.latency +
    (costs.crowding * allRows * work.streamed) / 10000 +
    costs.pairLatency * paired +
    costs.splitLatency * split;
  const waiting = trip / (work.stages - 1);
  return softMax(costs.stepPower, multiplying, sharedMemory, loading, sharingL2, waiting);
}

/** How much longer the steps take among other blocks than alone. */
function stretchOf(work: Work, costs: Costs): number {
  // Neighbours that are no cluster part, and then share less: over the waves, or along a long k.
  const overWaves = costs.parting * (1 - 1 / Math.max(1, work.waves));
  const inTwos = Number(work.sharers === 2 && !work.parts);
  const alongK =
    (costs.partingAlongK * inTwos * work.smallerShare * work.columns) / (64 * work.strips);
  return 1 + costs.company * work.runningBlocks + (1 - work.paired) * (overWaves + alongK);
}

/** The time that DRAM takes. It needs many requests in flight, and long runs of them. */
function memoryNs(work: Work, costs: Costs): number {
  const emptyTail = work.waves > 1 ? Math.ceil(work.tilesPerSm) / work.tilesPerSm - 1 : 0;
  const starving =
    costs.shallow / work.stages +
    (costs.thin * work.loadedRows) / work.largerRows +
    costs.tail * emptyTail +
    costs.oddWidth * Number(work.columns % 16 !== 0);
  return (
    costs.dram * (1 + starving) * work.dramNs +
    costs.reread * work.rereadNs +
    costs.drift * work.driftNs
  );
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
  const looping = steps * step * stretchOf(work, costs) + (waves - Number(!parts)) * between;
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
    softMax(costs.memoryPower, looping, memoryNs(work, costs)) +
    ending
  );
}

/**
 * The time of a launch among many. Energy is counted in nanoseconds at the power limit. Beyond the
 * limit the clock and the voltage fall together, so the time grows more slowly than the excess.
 */
export function sustainedNs(work: Work, costs: Costs): number {
  const burst = burstNs(work, costs);
  const step =
    work.busyStrips * (costs.mathEnergy * work.columns + costs.stripEnergy) +
    costs.loadEnergy * work.loadedRows +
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
