import { ceilDiv } from '../../core/numbers.ts';
import type { Variant } from '../../core/operator.ts';
import type { Plan } from '../../core/plan.ts';
import { consumersOf, divisor, needsHopper, operandMaps, threadsOf } from '../tile-pipeline.ts';
import { firstLines } from './first-lines.ts';
import {
  definesOf,
  type GemmShape,
  matricesOf,
  outputArgument,
  sizeArgument,
  withAlignedOperands,
} from './problem.ts';
import { boxColumns, outputMap } from './staged-output.ts';
import { bestTiling, estimateUs } from './wgmma-cost.ts';
import {
  factsOf,
  isReadOnce,
  isStreaming,
  oriented,
  scheduleOf,
  storingOf,
  TILINGS,
  type Tiling,
  whyUnfit,
} from './wgmma-schedule.ts';

export const wgmma: Variant<GemmShape> = {
  source: './wgmma.cu',
  summary: 'persistent wgmma fed by TMA',
  knobs: TILINGS,
  supports: (shape, target) =>
    shape.dtype === 'f32' ? 'f32 is never computed as tf32' : needsHopper(shape, target),
  constraint: (knobs, shape, target) => whyUnfit(factsOf(shape), knobs as Tiling, target) ?? true,
  suggest: bestTiling,
  estimate: (knobs, shape, target) => estimateUs(factsOf(shape), knobs as Tiling, target),
  defines(shape, knobs, target) {
    const facts = oriented(factsOf(shape), knobs as Tiling);
    const { stages, warpStagingBytes, deferred, inCluster } = scheduleOf(
      facts,
      knobs as Tiling,
      target,
    );
    return {
      ...definesOf(shape),
      A_MN: facts.aMn,
      B_MN: facts.bMn,
      // For a declaration that takes this variant with knobs of its own.
      TRANSPOSED: 0,
      BOX_COLUMNS: boxColumns(knobs.BLOCK_N, storingOf(facts, knobs as Tiling)),
      CLUSTER_SUM: inCluster,
      DEFERRED: deferred,
      STAGED: facts.staged,
      ...(facts.staged && !facts.byTma && { UNALIGNED: true }),
      STAGES: stages,
      WARP_STAGING_BYTES: warpStagingBytes,
    };
  },
  plan(shape, knobs, target) {
    const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K, TRANSPOSED } = knobs as Tiling;
    const facts = oriented(factsOf(shape), knobs as Tiling);
    const { blocks, clusters, tiles, splitTiles, inCluster, sharedBytes, ...order } = scheduleOf(
      facts,
      knobs as Tiling,
      target,
    );
    const tilesAtOnce = Math.min(clusters, tiles);
    const throughL2 = splitTiles > 0 && !inCluster;
    const wave = {
      m: order.band * ceilDiv(tilesAtOnce, order.band * order.tilesN) * BLOCK_M * CLUSTER_M,
      n: ceilDiv(tilesAtOnce, order.band) * BLOCK_N * CLUSTER_N,
      parts: inCluster ? SPLIT_K : 1,
    };
    const schedule = {
      per_matrix: divisor(order.tilesM * order.tilesN),
      per_band: divisor(order.band * order.tilesN),
      band: divisor(order.band),
      last_band: divisor(order.tilesM % order.band || order.band),
      full_bands: Math.floor(order.tilesM / order.band),
      whole: tiles - splitTiles,
      units: order.units,
      k_blocks: facts.kBlocks,
      // Block scales are read in the order of k.
      winding: shape.scaling !== 'block',
      a_read_once: isReadOnce(facts.n, BLOCK_N),
      b_read_once: isReadOnce(facts.m, BLOCK_M),
    };
    const scratch: Plan['scratch'] = throughL2
      ? {
          partials: { dtype: 'f32', shape: [splitTiles * blocks, SPLIT_K, BLOCK_M * BLOCK_N] },
          counters: {
            dtype: 'u32',
            shape: [splitTiles * blocks, 4 * consumersOf(BLOCK_M)],
            zeroed: true,
          },
        }
      : {};
    const space = throughL2
      ? { partials: 'partials', counters: 'counters' }
      : { partials: null, counters: null };
    const reading = isStreaming(facts) ? ({ l2Promotion: 256 } as const) : {};
    return withAlignedOperands(shape, target, (operands) => {
      const [left, right] = TRANSPOSED ? [operands.b, operands.a] : [operands.a, operands.b];
      const a = operandMaps(left, shape.dtype, shape.batch, BLOCK_M, CLUSTER_N, reading);
      const b = operandMaps(right, shape.dtype, shape.batch, BLOCK_N, CLUSTER_M, reading);
      const c = facts.byTma
        ? outputMap(matricesOf(shape).c, shape.batch, BLOCK_N, storingOf(facts, knobs as Tiling))
        : null;
      const launch = {
        kernel: 'gemm_wgmma',
        grid: [clusters * blocks],
        cluster: [inCluster ? SPLIT_K : blocks],
        block: [threadsOf(BLOCK_M)],
        sharedBytes,
        args: [
          sizeArgument(facts),
          schedule,
          ...firstLines(facts, left, right, wave),
          outputArgument(shape),
          space,
          a,
          b,
          c,
        ],
      };
      return { launch, scratch };
    });
  },
};
