import { ceilDiv, clamp } from '../../core/numbers.ts';
import type { KnobValues, Variant } from '../../core/operator.ts';
import { tensorMap } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { BARRIER_BYTES, needsHopper, threadsOf } from '../tile-pipeline.ts';
import {
  type AttentionShape,
  definesOf,
  problemArgument,
  storageOf,
  whyNotPlain,
} from './problem.ts';

/** What is left after K and V goes to a second Q tile, and then to a second staging box. */
function sharedLayout({ dim }: AttentionShape, { BLOCK_M, BLOCK_N }: KnobValues, target: Target) {
  const bytes = (qStages: number, staging: number) =>
    2 * dim * (qStages * BLOCK_M + 4 * BLOCK_N) + (BLOCK_M / 16) * staging + BARRIER_BYTES;
  const qStages = bytes(2, 2048) <= target.sharedBytesPerBlock ? 2 : 1;
  const staging = bytes(qStages, 4096) <= target.sharedBytesPerBlock ? 4096 : 2048;
  return { qStages, staging, bytes: bytes(qStages, staging) };
}

function mapOf(shape: AttentionShape, tensor: string, side: 'queries' | 'keys', boxRows: number) {
  const { heads, rows, strides } = storageOf(shape, side);
  return tensorMap({
    tensor,
    dims: [shape.dim, rows, heads, shape.batch],
    strides: [strides.row, strides.head, strides.batch],
    box: [64, boxRows, 1, 1],
    swizzle: 128,
    l2Promotion: 256,
  });
}

/** A section's keys and values take this share of L2. */
const L2_SHARE = 0.4;

/** Causal tiles differ in length, so as many heads as L2 allows are sorted together. */
function sectionHeads(
  { batch, heads, kvHeads, kvSeq, dim, causal }: AttentionShape,
  target: Target,
): number {
  const fitting = causal
    ? clamp(Math.floor((L2_SHARE * target.l2Bytes) / (4 * kvSeq * dim)), 1, batch * kvHeads)
    : 1;
  return (heads / kvHeads) * ceilDiv(batch * kvHeads, ceilDiv(batch * kvHeads, fitting));
}

export const wgmma: Variant<AttentionShape> = {
  source: './wgmma.cu',
  summary: 'warp-specialised wgmma, with the softmax under the products',
  knobs: {
    BLOCK_M: [128, 192],
    BLOCK_N: [128, 64, 96, 112, 144, 160, 176, 192, 256],
    PING_PONG: [1, 0],
  },
  supports: (shape, target) => whyNotPlain(shape) ?? needsHopper(shape, target),
  constraint: ({ BLOCK_M, BLOCK_N }, { dim }) =>
    0.75 * BLOCK_N + dim / 2 <= (BLOCK_M === 128 ? 200 : 128) ||
    'the sums do not fit the registers',
  suggest: ({ dim }) => ({
    BLOCK_M: dim === 64 ? 192 : 128,
    BLOCK_N: dim === 256 ? 64 : 128,
    PING_PONG: 1,
  }),
  defines(shape, knobs, target) {
    const { qStages, staging } = sharedLayout(shape, knobs, target);
    return {
      ...definesOf(shape),
      HAS_LENGTHS: shape.lengths,
      HAS_LSE: shape.lse,
      Q_STAGES: qStages,
      WARP_STAGING_BYTES: staging,
    };
  },
  plan(shape, knobs, target) {
    const { BLOCK_M, BLOCK_N } = knobs;
    const perHead = ceilDiv(shape.seq, BLOCK_M);
    const tiles = shape.batch * shape.heads * perHead;
    const schedule = {
      counter: 'counters',
      tiles,
      per_head: perHead,
      section_heads: sectionHeads(shape, target),
    };
    const maps = {
      q: mapOf(shape, 'q', 'queries', BLOCK_M),
      k: mapOf(shape, 'k', 'keys', BLOCK_N),
      v: mapOf(shape, 'v', 'keys', BLOCK_N),
      o: mapOf(shape, 'o', 'queries', 16),
    };
    return {
      scratch: { counters: { dtype: 'u32', shape: [1], zeroed: true } },
      launches: [
        {
          kernel: 'attention_wgmma',
          grid: [Math.min(tiles, target.smCount)],
          block: [threadsOf(BLOCK_M)],
          sharedBytes: sharedLayout(shape, knobs, target).bytes,
          args: [problemArgument(shape), schedule, maps],
          overlap: true,
        },
      ],
    };
  },
};
