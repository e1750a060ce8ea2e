import type { KnobValues, Variant } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { BARRIER_BYTES, threadsOf } from '../tile-pipeline.ts';
import {
  generalArgument,
  generalDefines,
  outputsArgument,
  type Problem,
  tileGrid,
} from './general.ts';
import { mapOf, querySections, takesWarpgroups } from './warpgroup-tiles.ts';

/** What is left after K and V goes to a second Q tile, and then to a second staging box. */
function sharedLayout({ dim }: Problem, { BLOCK_M, BLOCK_N }: KnobValues, target: Target) {
  const bytes = (qStages: number, staging: number) =>
    2 * dim * (qStages * BLOCK_M + 4 * BLOCK_N) + (BLOCK_M / 16) * staging + BARRIER_BYTES;
  const qStages = bytes(2, 2048) <= target.sharedBytesPerBlock ? 2 : 1;
  const staging = bytes(qStages, 4096) <= target.sharedBytesPerBlock ? 4096 : 2048;
  return { qStages, staging, bytes: bytes(qStages, staging) };
}

/** The tallest box that never crosses from one page into the next. */
function keyRows({ page }: Problem, blockRows: number): number {
  let rows = blockRows;
  while (page % rows || blockRows % rows) rows -= 16;
  return rows;
}

export const wgmmaVariant = <S>(problemOf: (shape: S) => Problem): Variant<S> => ({
  source: '../attention/wgmma.cu',
  summary: 'warp-specialised wgmma, with the softmax under the products',
  knobs: {
    BLOCK_M: [128, 192],
    BLOCK_N: [128, 64, 96, 112, 144, 160, 176, 192, 256],
    PING_PONG: [1, 0],
  },
  supports: (shape, target) => takesWarpgroups(problemOf(shape), target),
  constraint(knobs, shape, target) {
    const p = problemOf(shape);
    if (0.75 * knobs.BLOCK_N + p.dim / 2 > (knobs.BLOCK_M === 128 ? 200 : 128))
      return 'the sums do not fit the registers';
    return (
      sharedLayout(p, knobs, target).bytes <= target.sharedBytesPerBlock || 'the rings do not fit'
    );
  },
  suggest(shape) {
    const { dim, window, page } = problemOf(shape);
    // Three consumers have no registers to spare for these.
    return {
      BLOCK_M: dim === 64 && !window && !page ? 192 : 128,
      BLOCK_N: dim === 256 ? 64 : 128,
      PING_PONG: 1,
    };
  },
  defines(shape, knobs, target) {
    const p = problemOf(shape);
    const { qStages, staging } = sharedLayout(p, knobs, target);
    return {
      ...generalDefines(p),
      PADDED: p.lengths || p.packed || p.page > 0,
      PAGE_ROWS: keyRows(p, knobs.BLOCK_N),
      HAS_LSE: p.lse,
      HAS_SINKS: p.sinks,
      Q_STAGES: qStages,
      WARP_STAGING_BYTES: staging,
    };
  },
  plan(shape, knobs, target) {
    const { BLOCK_M, BLOCK_N } = knobs;
    const p = problemOf(shape);
    const tiles = tileGrid(p, 'queries', BLOCK_M).grid[0]!;
    const schedule = { counter: 'counters', tiles, sections: querySections(p, BLOCK_M, target) };
    const maps = {
      q: mapOf(p, 'q', 'queries', BLOCK_M),
      k: mapOf(p, 'k', 'keys', keyRows(p, BLOCK_N)),
      v: mapOf(p, 'v', 'keys', keyRows(p, BLOCK_N)),
      o: mapOf(p, 'o', 'queries', 16),
    };
    return {
      scratch: { counters: { dtype: 'u32', shape: [1], zeroed: true } },
      launches: [
        {
          kernel: 'attention_wgmma',
          grid: [Math.min(tiles, target.smCount)],
          block: [threadsOf(BLOCK_M)],
          sharedBytes: sharedLayout(p, knobs, target).bytes,
          args: [generalArgument(p), schedule, maps, outputsArgument(p)],
          overlap: true,
        },
      ],
    };
  },
});
