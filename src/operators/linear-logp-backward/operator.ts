import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { Composition } from '../embed.ts';
import {
  addGradients,
  defines,
  forwardRows,
  type GradientShape,
  gradientsReference,
  gradientTensors,
  isSmall,
  SLICE_LOGITS,
  SLOPES,
  validateGradients,
} from './gradients.ts';
import { KEPT_VARIANT, KeptPlan } from './kept.ts';

function planOf(shape: GradientShape, sliceLogits: number, target: Target, exact?: 'float') {
  const composition = new Composition(target);
  addGradients(composition, shape, sliceLogits, exact);
  return composition.plan;
}

export const linearLogpBackward = defineOperator<GradientShape, TensorSpecs>({
  name: 'linear-logp-backward',
  summary: "the gradients of hidden states and weights, from linear-logp's result",
  shapes: [{ tokens: 8192, hidden: 4096, vocab: 128256, dtype: 'bf16' } as GradientShape],
  cpuShapes: [{ tokens: 32, hidden: 64, vocab: 512 }],
  checkShapes: [{ tokens: 37, hidden: 72, vocab: 301, temperature: 0.7, ignoreIndex: 7 }],
  optional: { temperature: 1, ignoreIndex: -100, indices: 'i32' },
  validate: validateGradients,
  tensors(shape) {
    const [inputs, outputs] = gradientTensors(shape);
    const each = { role: 'in', dtype: 'f32', shape: [shape.tokens] } as const;
    const exact = (
      logp: Float64Array,
      _: unknown,
      { hiddenStates, weights, targets }: Readonly<Record<string, Float64Array>>,
    ) =>
      forwardRows(
        { hiddenStates: hiddenStates!, weights: weights!, targets: targets!, logp },
        shape,
      );
    return {
      ...inputs,
      // A large shape gets a typical value. The gradients are a function of whatever is given.
      logp: { ...each, init: isSmall(shape) ? exact : { constant: -Math.log(shape.vocab) } },
      upstream: { ...each, init: 'normal' },
      ...outputs,
    };
  },
  reference(tensors, shape) {
    const own = new Float64Array(shape.tokens);
    const rows = forwardRows({ ...tensors, logp: own }, shape);
    gradientsReference(
      tensors,
      shape,
      rows.map((all, row) => all?.map((value) => value - own[row]! + tensors.logp![row]!) ?? null),
    );
  },
  deviceReference: {
    source: SLOPES,
    precision: 'f64',
    defines,
    plan: (shape, _, target) => planOf(shape, SLICE_LOGITS[0]!, target, 'float'),
  },
  cost: ({ tokens, hidden, vocab }) => ({ flops: 4 * tokens * hidden * vocab, tokens }),
  variants: {
    fused: {
      source: './given.cu',
      summary: 'over the tokens that count, with the gradients of the logits as an epilogue',
      ...KEPT_VARIANT,
      plan(shape, knobs, target) {
        const plan = new KeptPlan(shape, knobs, target);
        const given = {
          targets: 'targets',
          logp: 'logp',
          upstream: 'upstream',
          vocab: shape.vocab,
          ignore: shape.ignoreIndex,
        };
        plan.listTokens('Given', given);
        plan.gather(0);
        plan.byRow('take_given', 0, given);
        for (const slice of plan.slices(0, plan.mostWidth())) plan.addSlice(slice);
        return plan.plan;
      },
    },
    sliced: {
      source: SLOPES,
      summary: "the GEMM's own kernels, over slices of the vocabulary",
      knobs: { SLICE_LOGITS },
      defines,
      plan: (shape, knobs, target) => planOf(shape, knobs.SLICE_LOGITS, target),
    },
  },
  peers: { torch: { python: '../grpo-loss/peers.py:logp_gradients' } },
});
