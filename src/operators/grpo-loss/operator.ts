import { range, sum } from '../../core/numbers.ts';
import {
  type DerivedInit,
  defineOperator,
  type Init,
  type TensorSpecs,
} from '../../core/operator.ts';
import { oneOf, resolveShape, wholeNumbers } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { Composition } from '../embed.ts';
import { type LinearLogpShape, linearLogp } from '../linear-logp/operator.ts';
import {
  addGradients,
  defines,
  forwardRows,
  type GradientShape,
  gradientsReference,
  gradientTensors,
  isSmall,
  SLICE_LOGITS,
  validateGradients,
} from '../linear-logp-backward/gradients.ts';
import { chunked, fused } from './kept.ts';
import { addObjective, type GrpoShape, NORMALISATIONS, OBJECTIVE } from './objective.ts';

/** The mask alone says what is ignored. */
const gradientShape = (shape: GrpoShape): GradientShape => ({ ...shape, ignoreIndex: -1 });

/** On both sides of the usual bounds, and far enough from them that rounding never decides the clip. */
const LOG_RATIOS = [0, 0.1, -0.1, 0.5, -0.5];

/** For a gradient that is rounded after each chunk of tokens. */
const ROUNDED_SUMS = { rtol: 2 ** -7, scaleTol: 2 ** -4 };

/** A large shape's ratios are all tiny, since the host cannot find its log-probabilities. */
function nearLogp(shape: GrpoShape, otherwise: number, ratios = LOG_RATIOS): Init {
  const near: DerivedInit = (logp, random, { hiddenStates, weights, targets }) => {
    forwardRows(
      { hiddenStates: hiddenStates!, weights: weights!, targets: targets!, logp },
      gradientShape(shape),
    );
    logp.set(logp.map((value) => value + ratios[Math.floor(random() * ratios.length)]!));
  };
  return isSmall(gradientShape(shape)) ? near : { constant: otherwise };
}

const belowEveryLogp = ({ vocab, temperature }: GrpoShape) =>
  -Math.log(vocab) - 20 / Math.min(1, temperature);

function tensors(shape: GrpoShape): TensorSpecs {
  const [inputs, gradients] = gradientTensors(gradientShape(shape));
  const each = { role: 'in', dtype: 'f32', shape: [shape.tokens] } as const;
  const atol = (4e-5 * Math.max(1, shape.hidden / 512)) / Math.min(1, shape.temperature);
  const figure = {
    role: 'out',
    dtype: 'f32',
    shape: [1],
    tolerance: { rtol: 1e-4, scaleTol: 0, atol },
    mayBeZero: true,
  } as const;
  return {
    ...inputs,
    oldLogp: { ...each, init: nearLogp(shape, 0) },
    ...(shape.beta !== 0 && {
      // At a ratio near 1, a token's whole gradient may be the rounding of its logp.
      refLogp: { ...each, init: nearLogp(shape, belowEveryLogp(shape), LOG_RATIOS.slice(1)) },
    }),
    advantages: { ...each, init: 'normal' },
    mask: {
      ...each,
      dtype: 'bool',
      init: (values, random) =>
        values.set(values.map(() => Number(!isSmall(gradientShape(shape)) || random() < 0.8))),
    },
    loss: figure,
    ...gradients,
    ...(shape.accumulate === 'bf16' && {
      dWeights: { ...gradients.dWeights!, tolerance: ROUNDED_SUMS },
    }),
    kl: figure,
    clipped: figure,
    entropy: figure,
    invalid: { role: 'out', dtype: 'u32', shape: [1], mayBeZero: true },
  };
}

function reference(given: Record<string, Float64Array>, shape: GrpoShape): void {
  const { tokens, sequences, normalise } = shape;
  const { oldLogp, refLogp, advantages, mask, loss, kl, clipped, entropy } = given;
  const [logp, entropies, upstream] = range(3).map(() => new Float64Array(tokens));
  const rows = forwardRows({ ...given, logp: logp!, entropy: entropies! }, gradientShape(shape));
  const [length, kept, beta] = [
    tokens / sequences,
    Math.max(1, sum([...mask!])),
    Math.fround(shape.beta),
  ];
  for (const i of range(tokens).filter((own) => mask![own])) {
    const own = mask!.subarray(i - (i % length), i - (i % length) + length);
    const divisor = {
      token: kept,
      sequence: sequences * sum([...own]),
      constant: shape.divisor || tokens,
    }[normalise];
    const ratio = Math.exp(logp![i]! - oldLogp![i]!);
    const bounded = Math.min(
      Math.max(ratio, 1 - Math.fround(shape.clipLow)),
      1 + Math.fround(shape.clipHigh),
    );
    const [plain, limited] = [ratio * advantages![i]!, bounded * advantages![i]!];
    const gap = refLogp ? refLogp[i]! - logp![i]! : 0;
    loss![0]! += (beta * (Math.expm1(gap) - gap) - Math.min(plain, limited)) / divisor;
    upstream![i] = (-beta * Math.expm1(gap) - (limited < plain ? 0 : plain)) / divisor;
    kl![0]! += (Math.expm1(gap) - gap) / kept;
    clipped![0]! += Number(limited < plain) / kept;
    entropy![0]! += entropies![i]! / kept;
  }
  gradientsReference({ ...given, upstream: upstream! }, gradientShape(shape), rows);
}

function planOf(shape: GrpoShape, sliceLogits: number, target: Target, exact?: 'double') {
  const { tokens, hidden, vocab, dtype, temperature, indices } = shape;
  const plan = new Composition(target);
  plan.scratch.strays = { dtype: 'u32', shape: [1] };
  const forward = {
    tokens,
    hidden,
    vocab,
    dtype,
    temperature,
    ignoreIndex: -1,
    entropy: true,
    indices,
  };
  const places = { entropy: 'entropies', invalid: 'strays' };
  if (exact) {
    const part = linearLogp.deviceReference!;
    const own = resolveShape(linearLogp as never, forward) as LinearLogpShape;
    plan.addPlan(
      part.plan(own, {}, target),
      linearLogp.name,
      part.source,
      part.defines!(own),
      places,
    );
  } else plan.add(linearLogp, forward, places);

  addObjective(plan, shape, exact ?? 'float');
  addGradients(plan, gradientShape(shape), sliceLogits, exact);
  return plan.plan;
}

export const grpoLoss = defineOperator<GrpoShape, TensorSpecs>({
  name: 'grpo-loss',
  summary: "GRPO's loss and its gradients from hidden states, never holding all the logits",
  shapes: [
    { tokens: 8192, hidden: 4096, vocab: 128256, dtype: 'bf16' },
    { tokens: 16384, hidden: 1536, vocab: 151936, dtype: 'bf16' },
  ] as GrpoShape[],
  cpuShapes: [{ tokens: 32, hidden: 64, vocab: 512 }],
  checkShapes: [
    {
      tokens: 39,
      hidden: 72,
      vocab: 301,
      sequences: 3,
      normalise: 'sequence',
      temperature: 0.7,
      clipHigh: 0.28,
    },
    { tokens: 20, hidden: 36, vocab: 50, normalise: 'constant', beta: 0 },
  ],
  optional: {
    sequences: 1,
    temperature: 1,
    clipLow: 0.2,
    clipHigh: 0.2,
    beta: 0.04,
    normalise: 'token',
    divisor: 0,
    accumulate: 'f32',
    indices: 'i32',
  },
  validate: (shape) =>
    validateGradients(gradientShape(shape)) ??
    wholeNumbers(shape, ['sequences']) ??
    oneOf(shape, 'normalise', NORMALISATIONS) ??
    oneOf(shape, 'accumulate', ['f32', 'bf16']) ??
    (shape.tokens % shape.sequences
      ? `tokens must be a multiple of sequences, ${shape.sequences}`
      : undefined) ??
    (['clipLow', 'clipHigh', 'beta', 'divisor'] as const)
      .filter((key) => shape[key] < 0)
      .map((key) => `${key} must not be negative`)[0],
  tensors,
  reference,
  deviceReference: {
    source: OBJECTIVE,
    precision: 'f64',
    defines,
    plan: (shape, _, target) => planOf(shape, SLICE_LOGITS[0]!, target, 'double'),
  },
  cost: ({ tokens, hidden, vocab }) => ({ flops: 6 * tokens * hidden * vocab, tokens }),
  variants: {
    chunked,
    fused,
    sliced: {
      source: OBJECTIVE,
      summary:
        "linear-logp, the objective, and the GEMM's own kernels over slices of the vocabulary",
      knobs: { SLICE_LOGITS },
      defines,
      plan: (shape, knobs, target) => planOf(shape, knobs.SLICE_LOGITS, target),
    },
  },
  peers: {
    torch: { python: './peers.py:eager' },
    'torch-compile': { python: './peers.py:compiled' },
  },
});
