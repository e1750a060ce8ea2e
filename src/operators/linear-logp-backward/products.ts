/** The three products of a loss over the tokens that count. Their rows are known only on the device. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import type { KnobValues } from '../../core/operator.ts';
import type { Argument } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import type { Composition, Places } from '../embed.ts';
import { mmaSharedBytes } from '../gemm/mma-tile.ts';
import { operandArgument } from '../gemm/problem.ts';
import { boxColumns, outputMap } from '../gemm/staged-output.ts';
import { sharedMemoryOf } from '../gemm/wgmma-schedule.ts';
import { groupedGemm } from '../grouped-gemm/operator.ts';
import { type EmbeddedShape, outputArgument } from '../grouped-gemm/problem.ts';
import { operandMaps, threadsOf } from '../tile-pipeline.ts';

/** At most `rows` of the scratch `states`, and `width` of the vocabulary from `first` on. Their powers lie at `place`, in rows `ld` apart. */
export interface Slice {
  rows: number;
  hidden: number;
  first: number;
  width: number;
  place: [tensor: string, offset: number];
  ld: number;
  cluster: number;
}

const MMA_TILE = { BLOCK_M: 64, BLOCK_N: 128, STAGES: 3 };
const PLAIN = {
  IN: 'bf16',
  OUT: 'bf16',
  A_MN: 0,
  B_MN: 0,
  HAS_BIAS: 0,
  HAS_BETA: 0,
  ACTIVATION: 0,
};
const RESULTS = ['nothing', 'powers', 'gradients', 'depths'] as const;

const isHopper = ({ capability }: Target) => capability === 90;

export const partColumns = (target: Target): number => (isHopper(target) ? 256 : 64);
export const partsPerRow = (vocab: number, target: Target): number =>
  ceilDiv(vocab, partColumns(target));

/** dHidden's product has few, long tiles. `rate` is a guess at a tile's speed beside the largest's. */
const TILES = [
  { BLOCK_M: 128, BLOCK_N: 256, rate: 1 },
  { BLOCK_M: 128, BLOCK_N: 128, rate: 0.85 },
  { BLOCK_M: 64, BLOCK_N: 128, rate: 0.55 },
];

/** The best tile for dHidden, and its time, as the rows that full waves would do in it. */
export function tileFor(rows: number, hidden: number, { smCount }: Target) {
  const timed = TILES.map(({ BLOCK_M, BLOCK_N, rate }) => {
    const waves = ceilDiv(ceilDiv(rows, BLOCK_M) * ceilDiv(hidden, BLOCK_N), smCount);
    return {
      knobs: { BLOCK_M, BLOCK_N },
      time: (waves * smCount * BLOCK_M * BLOCK_N) / hidden / rate,
    };
  });
  return minBy(timed, ({ time }) => time)!;
}

const WEIGHT_TILE = { BLOCK_M: 128, BLOCK_N: 256 };

/** The waves of tiles that `width` rows of dWeights take. */
export const weightWaves = (width: number, hidden: number, { smCount }: Target): number =>
  ceilDiv(ceilDiv(width, WEIGHT_TILE.BLOCK_M) * ceilDiv(hidden, WEIGHT_TILE.BLOCK_N), smCount);

const matrix = (tensor: string, rows: number, columns: number, ld = columns) => ({
  tensor,
  rows,
  columns,
  ld,
  stride: rows * ld,
  mn: false,
});

/** `kept` is the argument for a `Rows`. All but the gradients come with the masses. */
export function addExponentials(
  plan: Composition,
  { rows, hidden, first, width, place, ld, cluster }: Slice,
  kept: Argument,
  result: (typeof RESULTS)[number],
): void {
  const { target } = plan;
  const [a, b] = [matrix('states', rows, hidden), matrix('weights', width, hidden)];
  const c = matrix('powers', rows, Math.min(ld, roundUp(width, 64)), ld);
  const common = [{ m: rows, n: width, k: hidden, batch: 1 }, kept, outputArgument(c)];
  const { stages, warpStagingBytes, sharedBytes } = sharedMemoryOf(128, 256, {
    staged: true,
    bMn: false,
  });
  const tiles = ceilDiv(rows, 128 * cluster) * ceilDiv(width, 256);
  const launch = isHopper(target)
    ? {
        kernel: 'exponentials_wgmma',
        defines: {
          BLOCK_N: 256,
          BOX_COLUMNS: boxColumns(256),
          STAGES: stages,
          WARP_STAGING_BYTES: warpStagingBytes,
          CLUSTER_M: cluster,
          STAGED: 1,
          DEFERRED: Number(result === 'gradients'),
        },
        grid: [cluster * Math.min(tiles, Math.floor(target.smCount / cluster))],
        cluster: [cluster],
        block: [threadsOf(128)],
        sharedBytes,
        args: [
          ...common,
          operandMaps(a, 'bf16', 1, 128, 1),
          operandMaps(b, 'bf16', 1, 256, cluster),
          outputMap(c, 1, 256),
        ],
      }
    : {
        kernel: 'exponentials_mma',
        defines: MMA_TILE,
        grid: [ceilDiv(rows, MMA_TILE.BLOCK_M) * ceilDiv(width, MMA_TILE.BLOCK_N)],
        block: [128],
        sharedBytes: mmaSharedBytes(MMA_TILE),
        args: [...common, operandArgument(a), operandArgument(b)],
      };
  const defines = {
    ...PLAIN,
    ...(result === 'depths' && { OUT: 'u16' }),
    MASSES: result !== 'gradients',
    RESULT: RESULTS.indexOf(result),
  };
  plan.addPlan([launch], 'linear-logp-backward', `./${launch.kernel}.cu`, defines, {
    weights: ['weights', first * hidden],
    powers: place,
  });
}

/** From a slice's powers to the sums of dHidden in the scratch `floats`, and to dWeights. They are the grouped GEMM's, with one group. */
export function addGradientProducts(plan: Composition, slice: Slice, chunk: number): void {
  const { target } = plan;
  const { rows, hidden, first, width, place, ld, cluster } = slice;
  const variant = groupedGemm.variants[isHopper(target) ? 'wgmma' : 'mma']!;
  const add = (pass: EmbeddedShape['pass'], tile: KnobValues, places: Places) => {
    const shape = {
      groups: 1,
      m: rows,
      n: width,
      k: hidden,
      dtype: 'bf16',
      routing: 'equal',
      ldy: ld,
      pass,
      ...(pass === 'weight-grad' ? { adds: chunk > 0 } : { adds: first > 0, out: 'f32' as const }),
    } as const;
    const knobs = isHopper(target)
      ? { ...tile, CLUSTER_M: 1, CLUSTER_N: hidden % 512 ? 1 : cluster }
      : MMA_TILE;
    plan.addPlan(
      variant.plan!(shape, knobs, target),
      groupedGemm.name,
      variant.source!,
      { ...variant.defines!(shape, knobs, target), ...knobs },
      { ends: ['counts', chunk], a: place, ...places },
    );
  };
  add('input-grad', tileFor(rows, hidden, target).knobs, {
    b: ['weights', first * hidden],
    c: 'floats',
  });
  add('weight-grad', WEIGHT_TILE, { b: 'states', c: ['dWeights', first * hidden] });
}
