import type { KnobValues, Variant } from '../../core/operator.ts';
import { boxColumns, canDefer, mostSums, outputMap, sumsPerThread } from '../gemm/staged-output.ts';
import { sharedMemoryOf } from '../gemm/wgmma-schedule.ts';
import { needsHopper, operandMaps, pacing, threadsOf } from '../tile-pipeline.ts';
import {
  definesOf,
  type EmbeddedShape,
  type GroupedGemmShape,
  isAlongK,
  mostTiles,
  needsAlignedRows,
  outputArgument,
  productOf,
} from './problem.ts';

const TALL_ROWS = 1024;

const isStaged = ({ out }: EmbeddedShape) => out !== 'f32';

const memoryOf = (shape: GroupedGemmShape, { BLOCK_M, BLOCK_N }: KnobValues) =>
  sharedMemoryOf(BLOCK_M, BLOCK_N, { staged: isStaged(shape), bMn: productOf(shape).b.mn });

export const wgmma: Variant<GroupedGemmShape> = {
  source: './wgmma.cu',
  summary: 'persistent wgmma fed by TMA',
  knobs: {
    BLOCK_M: [128, 64, 192, 256],
    BLOCK_N: [256, 64, 128, 192],
    CLUSTER_M: [1, 2],
    CLUSTER_N: [1, 2],
  },
  supports: (shape, target) =>
    target.capability === 90 ? needsAlignedRows(shape) : needsHopper(shape, target),
  constraint({ BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N }) {
    if (CLUSTER_M * CLUSTER_N > 2) return 'a cluster has at most two blocks';
    return (
      sumsPerThread(BLOCK_M, BLOCK_N) <= mostSums(BLOCK_M) || 'the sums do not fit the registers'
    );
  },
  suggest(shape) {
    const { size } = productOf(shape);
    const rows = isAlongK(shape) ? size.m : shape.m / shape.groups;
    return {
      BLOCK_M: rows <= 48 ? 64 : 128,
      BLOCK_N: rows <= 48 || size.n <= 128 ? 128 : 256,
      CLUSTER_N: rows >= TALL_ROWS && size.n % 512 === 0 ? 2 : 1,
    };
  },
  defines: (shape, knobs) => ({
    ...definesOf(shape),
    HAS_BETA: false,
    STAGED: isStaged(shape),
    BOX_COLUMNS: boxColumns(knobs.BLOCK_N),
    STAGES: memoryOf(shape, knobs).stages,
    WARP_STAGING_BYTES: memoryOf(shape, knobs).warpStagingBytes,
    DEFERRED: isStaged(shape) && canDefer(knobs.BLOCK_M, knobs.BLOCK_N),
  }),
  plan(shape, knobs, target) {
    const { BLOCK_M, BLOCK_N, CLUSTER_M, CLUSTER_N } = knobs;
    const { size, a, b, c } = productOf(shape);
    const blocks = CLUSTER_M * CLUSTER_N;
    const tiles = mostTiles(shape, BLOCK_M * CLUSTER_M, BLOCK_N * CLUSTER_N);
    const clusters = Math.min(tiles, Math.floor(target.smCount / blocks));
    // Pacing keeps together the tiles that read one group's weights.
    const sharesWeights = !isAlongK(shape) && shape.m / shape.groups > BLOCK_M;
    const { counts, scratch } = pacing(sharesWeights ? tiles / clusters : 0);
    const launches = [
      {
        kernel: 'grouped_wgmma',
        grid: [clusters * blocks],
        cluster: [blocks],
        block: [threadsOf(BLOCK_M)],
        sharedBytes: memoryOf(shape, knobs).sharedBytes,
        args: [
          size,
          'ends',
          outputArgument(c),
          operandMaps(a, shape.dtype, 1, BLOCK_M, CLUSTER_N, { anywhere: true }),
          operandMaps(b, shape.dtype, b.matrices, BLOCK_N, CLUSTER_M),
          isStaged(shape) ? outputMap(c, c.matrices, BLOCK_N) : null,
          counts,
        ],
        overlap: true,
      },
    ];
    return { launches, scratch };
  },
};
