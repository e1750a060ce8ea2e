import { ceilDiv } from '../../core/numbers.ts';
import type { Variant } from '../../core/operator.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import { type AttentionShape, definesOf, problemArgument, whyNotPlain } from './problem.ts';

export const mma: Variant<AttentionShape> = {
  source: './mma.cu',
  summary: 'FlashAttention on mma.sync',
  knobs: { BLOCK_M: [128, 64], BLOCK_N: [64, 32, 48, 128], WARP_M: [32, 16] },
  supports: (shape, target) => whyNotPlain(shape) ?? needsAmpere(shape, target),
  constraint: ({ BLOCK_N, WARP_M }, { dim }) =>
    (WARP_M / 32) * (dim + BLOCK_N) <= 192 || 'the sums do not fit the registers',
  suggest: ({ dim, seq }) =>
    dim === 256 || seq <= 64
      ? { BLOCK_M: 64, WARP_M: 16, BLOCK_N: dim === 256 ? 32 : 64 }
      : { BLOCK_M: 128, WARP_M: 32, BLOCK_N: dim === 128 ? 32 : 64 },
  defines: definesOf,
  plan: (shape, { BLOCK_M, BLOCK_N, WARP_M }) => [
    {
      kernel: 'attention_mma',
      grid: [shape.batch * shape.heads * ceilDiv(shape.seq, BLOCK_M)],
      block: [(32 * BLOCK_M) / WARP_M],
      sharedBytes: 2 * shape.dim * (BLOCK_M + 2 * BLOCK_N),
      args: [problemArgument(shape)],
    },
  ],
};
