/** The host's side of objective.cu. */
import type { Composition } from '../embed.ts';
import type { GradientShape } from '../linear-logp-backward/gradients.ts';

export const NORMALISATIONS = ['token', 'sequence', 'constant'] as const;

export type GrpoShape = Omit<GradientShape, 'ignoreIndex'> & {
  /** The tokens are so many sequences of equal, padded length. */
  sequences: number;
  /** The ratio is clipped to [1 − clipLow, 1 + clipHigh]. */
  clipLow: number;
  clipHigh: number;
  /** The weight of the KL term. With 0 there is no `refLogp`. */
  beta: number;
  normalise: (typeof NORMALISATIONS)[number];
  /** For `constant`. 0 means `tokens`. */
  divisor: number;
  /** `bf16` lets dWeights be rounded after each chunk of tokens, which saves one of four products. */
  accumulate: 'f32' | 'bf16';
};

export const OBJECTIVE = '../grpo-loss/objective.cu';
const SUMS = 6;

export const batchArgument = (shape: GrpoShape) => ({
  targets: 'targets',
  old_logp: 'oldLogp',
  ref_logp: shape.beta ? 'refLogp' : null,
  advantages: 'advantages',
  mask: 'mask',
  logp: 'logp',
  entropies: 'entropies',
  upstream: 'upstream',
  sums: 'totals',
  sequences: shape.sequences,
  length: shape.tokens / shape.sequences,
  vocab: shape.vocab,
  normalisation: NORMALISATIONS.indexOf(shape.normalise),
  clip_low: shape.clipLow,
  clip_high: shape.clipHigh,
  beta: shape.beta,
  divisor: shape.divisor || shape.tokens,
});

/** From the scratch `logp` and `entropies`, to the figures and the scratch `upstream`. */
export function addObjective(plan: Composition, shape: GrpoShape, real: 'float' | 'double'): void {
  const each = { dtype: real === 'double' ? 'f64' : 'f32', shape: [shape.tokens] } as const;
  Object.assign(plan.scratch, {
    logp: each,
    entropies: each,
    upstream: each,
    totals: { ...each, shape: [shape.sequences, SUMS] },
  });
  const figures = {
    loss: 'loss',
    kl: 'kl',
    clipped: 'clipped',
    entropy: 'entropy',
    invalid: 'invalid',
  };
  const common = { source: OBJECTIVE, grid: [shape.sequences], block: [256] };
  plan.launches.push(
    { kernel: `sequence_sums<${real}>`, ...common, args: [batchArgument(shape)] },
    { kernel: `normalise<${real}>`, ...common, args: [batchArgument(shape), figures] },
  );
}
