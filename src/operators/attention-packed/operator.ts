import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { wholeNumbers } from '../../core/shape.ts';
import {
  denseProblem,
  forwardCost,
  forwardTensors,
  generalDefines,
  generalVariants,
  naiveLaunch,
  type Problem,
  validateProblem,
} from '../attention/general.ts';
import { type AttentionShape, SCORE_OPTIONS } from '../attention/problem.ts';
import { attentionReference } from '../attention/reference.ts';
import { wgmmaVariant } from '../attention/wgmma.ts';
import { backwardOf, backwardSteps } from '../attention-backward/gradients.ts';

export type PackedShape = Pick<
  AttentionShape,
  | 'heads'
  | 'kvHeads'
  | 'dim'
  | 'causal'
  | 'dtype'
  | 'scale'
  | 'lse'
  | 'deterministic'
  | keyof typeof SCORE_OPTIONS
> & {
  sequences: number;
  /** Of all sequences together. */
  tokens: number;
};

const problemOf = ({ sequences, tokens, ...rest }: PackedShape): Problem => ({
  ...denseProblem({
    ...rest,
    batch: sequences,
    seq: tokens,
    kvSeq: tokens,
    layout: 'bshd',
    lengths: false,
  }),
  packed: true,
});

const COMMON = {
  shapes: [
    {
      sequences: 16,
      tokens: 32768,
      heads: 32,
      kvHeads: 8,
      dim: 128,
      causal: true,
      dtype: 'bf16',
    } as PackedShape,
  ],
  cpuShapes: [{ sequences: 3, tokens: 150, heads: 2, kvHeads: 1, dim: 64 }],
  checkShapes: [
    { sequences: 9, tokens: 6, heads: 1, dim: 64, causal: false, sinks: true },
    { sequences: 2, tokens: 140, heads: 1, dtype: 'f16', window: 9, softCap: 3 },
  ] as Partial<PackedShape>[],
  derive: ({ heads }: Partial<PackedShape>) => ({ ...(heads && { kvHeads: heads }) }),
  validate: (shape: PackedShape) =>
    wholeNumbers(shape, ['sequences', 'tokens'], 1, 2 ** 29) ?? validateProblem(problemOf(shape)),
};

export const attentionPacked = defineOperator<PackedShape, TensorSpecs>({
  name: 'attention-packed',
  summary: 'attention within each of several sequences that lie end to end',
  ...COMMON,
  optional: { scale: 0, lse: false, ...SCORE_OPTIONS },
  tensors: (shape) => forwardTensors(problemOf(shape)),
  reference: (tensors, shape) => attentionReference(tensors, problemOf(shape)),
  deviceReference: {
    source: '../attention/naive.cu',
    precision: 'f64',
    defines: (shape) => generalDefines(problemOf(shape)),
    plan: (shape) => [naiveLaunch(problemOf(shape), 'double, double')],
  },
  backward: (shape) => backwardSteps('attention-packed-backward', problemOf(shape)),
  cost: (shape) => forwardCost(problemOf(shape)),
  variants: { wgmma: wgmmaVariant(problemOf), ...generalVariants(problemOf) },
  peers: { flash2: { python: './peers.py:forward' } },
});

export const attentionPackedBackward = defineOperator<PackedShape, TensorSpecs>({
  name: 'attention-packed-backward',
  summary: 'dQ, dK and dV of packed sequences',
  ...backwardOf(problemOf),
  ...COMMON,
  optional: { scale: 0, deterministic: false, ...SCORE_OPTIONS },
  peers: { flash2: { python: '../attention-packed/peers.py:backward' } },
});
