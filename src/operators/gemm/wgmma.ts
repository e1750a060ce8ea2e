import type { Variant } from '../../core/operator.ts';
import { type Plan, tensorMap } from '../../core/plan.ts';
import { consumersOf, divisor, needsHopper, operandMaps, threadsOf } from '../tile-pipeline.ts';
import {
  definesOf,
  type GemmShape,
  matricesOf,
  needsKMajor,
  outputArgument,
  sizeArgument,
  withAlignedOperands,
} from './problem.ts';
import { bestTiling, estimateUs } from './wgmma-cost.ts';
import { factsOf, isStaged, scheduleOf, TILINGS, type Tiling, whyUnfit } from './wgmma-schedule.ts';

function outputMap(shape: GemmShape, blockN: number) {
  const { ld, stride } = matricesOf(shape).c;
  const columns = [64, 32, 16].find((width) => blockN % width === 0)!;
  const swizzle = (2 * columns) as 32 | 64 | 128;
  return tensorMap({
    tensor: 'c',
    dims: [shape.n, shape.m, shape.batch],
    strides: [ld, stride],
    box: [columns, 16, 1],
    swizzle,
  });
}

export const wgmma: Variant<GemmShape> = {
  source: './wgmma.cu',
  summary: 'persistent wgmma fed by TMA',
  knobs: TILINGS,
  supports: (shape, target) =>
    shape.dtype === 'f32' ? 'f32 is never computed as tf32' : needsHopper(shape, target),
  constraint: (knobs, shape, target) => whyUnfit(factsOf(shape), knobs as Tiling, target) ?? true,
  suggest: bestTiling,
  estimate: (knobs, shape, target) => estimateUs(factsOf(shape), knobs as Tiling, target),
  defines: (shape, knobs, target) => ({
    ...definesOf(shape, needsKMajor(shape)),
    STAGED: isStaged(shape),
    STAGES: scheduleOf(factsOf(shape), knobs as Tiling, target).stages,
  }),
  plan(shape, knobs, target) {
    const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N, SPLIT_K } = knobs as Tiling;
    const facts = factsOf(shape);
    const { blocks, clusters, tiles, splitTiles, sharedBytes, ...order } = scheduleOf(
      facts,
      knobs as Tiling,
      target,
    );
    const schedule = {
      per_matrix: divisor(order.tilesM * order.tilesN),
      per_band: divisor(order.band * order.tilesN),
      band: divisor(order.band),
      last_band: divisor(order.tilesM % order.band || order.band),
      full_bands: Math.floor(order.tilesM / order.band),
      whole: tiles - splitTiles,
      units: order.units,
      k_blocks: facts.kBlocks,
    };
    const scratch: Plan['scratch'] = splitTiles
      ? {
          partials: { dtype: 'f32', shape: [splitTiles * blocks, SPLIT_K, BLOCK_M * BLOCK_N] },
          counters: {
            dtype: 'u32',
            shape: [splitTiles * blocks, 4 * consumersOf(BLOCK_M)],
            zeroed: true,
          },
        }
      : {};
    const space = splitTiles
      ? { partials: 'partials', counters: 'counters' }
      : { partials: null, counters: null };
    return withAlignedOperands(shape, target, (operands) => {
      const a = operandMaps(operands.a, shape.dtype, shape.batch, BLOCK_M, CLUSTER_N);
      const b = operandMaps(operands.b, shape.dtype, shape.batch, BLOCK_N, CLUSTER_M);
      const c = facts.staged ? outputMap(shape, BLOCK_N) : null;
      const launch = {
        kernel: 'gemm_wgmma',
        grid: [clusters * blocks],
        cluster: [blocks],
        block: [threadsOf(BLOCK_M)],
        sharedBytes,
        args: [sizeArgument(shape), schedule, outputArgument(shape), space, a, b, c],
      };
      return { launch, scratch };
    });
  },
};
