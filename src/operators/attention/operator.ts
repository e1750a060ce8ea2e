import { ceilDiv } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { backwardSteps } from '../attention-backward/gradients.ts';
import { decode } from './decode.ts';
import {
  denseProblem,
  forwardCost,
  forwardTensors,
  generalDefines,
  generalVariants,
  naiveLaunch,
  validateProblem,
} from './general.ts';
import { mma } from './mma.ts';
import {
  type AttentionShape,
  definesOf,
  MASK_OPTIONS,
  problemArgument,
  SCORE_OPTIONS,
  whyNotPlain,
} from './problem.ts';
import { attentionReference } from './reference.ts';
import { wgmmaVariant } from './wgmma.ts';

const general = generalVariants(denseProblem);

export const PREFILL = {
  batch: 4,
  heads: 16,
  kvHeads: 16,
  seq: 4096,
  kvSeq: 4096,
  dim: 128,
  causal: false,
  dtype: 'bf16',
} as AttentionShape;

export const attention = defineOperator<AttentionShape, TensorSpecs>({
  name: 'attention',
  summary: 'O = softmax(scale·Q·Kᵀ)·V, prefill and decode',
  shapes: [
    PREFILL,
    { ...PREFILL, causal: true },
    { ...PREFILL, batch: 32, heads: 32, kvHeads: 8, seq: 1 },
  ],
  cpuShapes: [
    { batch: 1, heads: 2, seq: 128, dim: 64, causal: true },
    { batch: 1, heads: 8, kvHeads: 2, seq: 1, kvSeq: 300, dim: 64 },
  ],
  checkShapes: [
    {
      batch: 2,
      heads: 2,
      kvHeads: 1,
      seq: 70,
      kvSeq: 150,
      causal: true,
      dtype: 'f16',
      layout: 'bshd',
      lengths: true,
      lse: true,
    },
  ],
  optional: {
    layout: 'bhsd',
    scale: 0,
    lengths: false,
    lse: false,
    ...SCORE_OPTIONS,
    ...MASK_OPTIONS,
    page: 0,
    pages: 0,
    sharedPrefix: 0,
  },
  derive: ({ heads, seq }) => ({
    ...(heads && { kvHeads: heads }),
    ...(seq && seq > 1 && { kvSeq: seq }),
  }),
  validate: (shape) => validateProblem(denseProblem(shape)),
  tensors: (shape) => forwardTensors(denseProblem(shape)),
  reference: (tensors, shape) => attentionReference(tensors, denseProblem(shape)),
  backward: (shape) => backwardSteps('attention-backward', denseProblem(shape)),
  deviceReference: {
    source: './reference.cu',
    precision: 'f64',
    defines: definesOf,
    plan: (shape) => [
      whyNotPlain(shape)
        ? {
            ...naiveLaunch(denseProblem(shape), 'double, double'),
            defines: generalDefines(denseProblem(shape)),
          }
        : {
            kernel: 'attention_reference',
            grid: [shape.batch * shape.heads * ceilDiv(shape.seq, 64)],
            block: [256],
            args: [problemArgument(shape)],
          },
    ],
  },
  cost: (shape) => forwardCost(denseProblem(shape)),
  variants: {
    decode,
    wgmma: wgmmaVariant(denseProblem),
    mma,
    general: general.mma,
    naive: general.naive,
  },
  peers: { cudnn: { python: './peers.py:cudnn' }, flash2: { python: './peers.py:flash2' } },
});
