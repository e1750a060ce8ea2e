import type { Variant } from '../../core/operator.ts';
import { type Plan, tensorMap } from '../../core/plan.ts';
import {
  consumersOf,
  needsHopper,
  operandMap,
  PANEL_ROW_BYTES,
  threadsOf,
} from '../tile-pipeline.ts';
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
    const { blocks, clusters, tiles, splitTiles, aRows, sharedBytes, ...order } = scheduleOf(
      facts,
      knobs as Tiling,
      target,
    );
    const schedule = {
      tiles_m: order.tilesM,
      tiles_n: order.tilesN,
      band: order.band,
      whole: tiles - splitTiles,
      units: order.units,
      k_blocks: facts.kBlocks,
      a_bytes: aRows * PANEL_ROW_BYTES,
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
      const a = operandMap(operands.a, shape.dtype, shape.batch, aRows, CLUSTER_N);
      const b = operandMap(operands.b, shape.dtype, shape.batch, BLOCK_N, CLUSTER_M);
      const c = facts.staged ? outputMap(shape, BLOCK_N) : null;
      const launch = {
        kernel: 'gemm_wgmma',
        grid: [clusters * blocks],
        cluster: [blocks],
        block: [threadsOf(BLOCK_M)],
        sharedBytes,
        args: [a, b, c, sizeArgument(shape), schedule, outputArgument(shape), space],
      };
      return { launch, scratch };
    });
  },
};
