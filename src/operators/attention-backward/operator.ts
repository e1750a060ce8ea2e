import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { denseProblem } from '../attention/general.ts';
import { attention, PREFILL } from '../attention/operator.ts';
import { type AttentionShape, MASK_OPTIONS, SCORE_OPTIONS } from '../attention/problem.ts';
import { backwardOf } from './gradients.ts';

export const attentionBackward = defineOperator<AttentionShape, TensorSpecs>({
  name: 'attention-backward',
  summary: "dQ, dK and dV from the forward's log-sum-exp",
  shapes: [PREFILL, { ...PREFILL, heads: 32, kvHeads: 8, causal: true }],
  cpuShapes: [{ batch: 1, heads: 2, seq: 96, dim: 64, causal: true }],
  checkShapes: [
    {
      batch: 2,
      heads: 2,
      kvHeads: 1,
      seq: 37,
      kvSeq: 70,
      causal: true,
      dtype: 'f16',
      layout: 'bshd',
      lengths: true,
    },
    {
      batch: 1,
      heads: 2,
      seq: 70,
      dim: 64,
      causal: true,
      window: 20,
      softCap: 2,
      sinks: true,
      masking: 'bias',
    },
  ],
  optional: {
    layout: 'bhsd',
    scale: 0,
    lengths: false,
    deterministic: false,
    ...SCORE_OPTIONS,
    ...MASK_OPTIONS,
  },
  derive: attention.derive,
  ...backwardOf(denseProblem),
  peers: { cudnn: { python: './peers.py:cudnn' }, flash2: { python: './peers.py:flash2' } },
});
