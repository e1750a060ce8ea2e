/** What logp and linear-logp share: the host's side of targets.cuh, and the float64 reference of one row. */
import type { TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { INDICES, type Indices } from '../rows.ts';

export type TargetShape = {
  tokens: number;
  vocab: number;
  temperature: number;
  ignoreIndex: number;
  entropy: boolean;
  /** The type of the targets. */
  indices?: Indices;
};

export const TARGET_OPTIONAL = {
  temperature: 1,
  ignoreIndex: -100,
  entropy: false,
  indices: 'i32' as Indices,
};

export const validateTargets = (shape: TargetShape): string | undefined =>
  wholeNumbers(shape, ['tokens', 'vocab'], 1, 2 ** 30) ??
  wholeNumbers(shape, ['ignoreIndex'], -(2 ** 31)) ??
  oneOf({ indices: 'i32', ...shape }, 'indices', INDICES) ??
  (shape.temperature > 0 ? undefined : 'temperature must be above 0');

export function targetTensors(
  { tokens, vocab, entropy, indices = 'i32' }: TargetShape,
  atol: number,
): TensorSpecs {
  // With one token in the vocabulary, both are exactly zero.
  const result = {
    role: 'out',
    dtype: 'f32',
    shape: [tokens],
    tolerance: { rtol: 1e-5, scaleTol: 0, atol },
    mayBeZero: vocab === 1,
  } as const;
  return {
    targets: { role: 'in', dtype: indices, shape: [tokens], init: { integers: [0, vocab] } },
    logp: result,
    ...(entropy && { entropy: result }),
    invalid: { role: 'out', dtype: 'u32', shape: [1], mayBeZero: true },
  };
}

export const targetsArgument = ({ vocab, ignoreIndex, temperature, entropy }: TargetShape) => ({
  ids: 'targets',
  logp: 'logp',
  entropy: entropy ? 'entropy' : null,
  invalid: 'invalid',
  vocab,
  ignore: ignoreIndex,
  temperature,
});

/** Writes one row's results. Returns its log-probabilities, or null where it has no valid token. */
export function referenceRow(
  { targets, logp, entropy, invalid }: Record<string, Float64Array>,
  shape: TargetShape,
  row: number,
  logits: Float64Array,
) {
  const scaled = logits.map((logit) => logit / Math.fround(shape.temperature));
  const top = scaled.reduce((a, b) => Math.max(a, b));
  const logSum = top + Math.log(scaled.reduce((sum, value) => sum + Math.exp(value - top), 0));
  const all = scaled.map((value) => value - logSum);
  const id = targets![row]!;
  const ignored = id === shape.ignoreIndex;
  logp![row] = ignored ? 0 : (all[id] ?? Number.NaN);
  if (entropy) entropy[row] = all.reduce((sum, value) => sum - (Math.exp(value) * value || 0), 0);
  if (!ignored && all[id] === undefined) invalid![0]!++;
  return ignored || all[id] === undefined ? null : all;
}
