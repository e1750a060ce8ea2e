import { DTYPES, type Dtype } from '../../core/dtypes.ts';
import type { Operator, Shape, TensorSpec, Tolerance } from '../../core/operator.ts';
import { badDeclaration, callDeclared } from '../../core/tensors.ts';

export interface Limits extends Required<Tolerance> {
  /** The relative error of the slightly wrong answer that the check must be able to catch. */
  nudge: number;
  allowNaN: boolean;
  /** Whether to leave out the elements for which the reference has no finite answer. */
  onlyFinite?: boolean;
}

/**
 * By the output's dtype. `rtol` allows a few roundings of the result, and `scaleTol` the error of
 * sums that cancel. `atol` is the smallest subnormal. The f32 figures still catch tf32 arithmetic.
 */
const DEFAULTS: Partial<Record<Dtype, Omit<Limits, 'allowNaN'>>> = {
  f64: { rtol: 1e-10, scaleTol: 1e-10, atol: 0, nudge: 0.02 },
  f32: { rtol: 1e-4, scaleTol: 1e-4, atol: 2 ** -149, nudge: 0.05 },
  tf32: { rtol: 4e-3, scaleTol: 4e-3, atol: 2 ** -149, nudge: 0.05 },
  f16: { rtol: 2e-3, scaleTol: 2e-3, atol: 2 ** -24, nudge: 0.05 },
  bf16: { rtol: 1.6e-2, scaleTol: 1.6e-2, atol: 2 ** -133, nudge: 0.1 },
  e4m3: { rtol: 0.13, scaleTol: 0.03, atol: 2 ** -9, nudge: 0.5 },
  e5m2: { rtol: 0.26, scaleTol: 0.03, atol: 2 ** -16, nudge: 0.9 },
};
const EXACT = { rtol: 0, scaleTol: 0, atol: 0, nudge: 0 };

export const defaultTolerance = (dtype: Dtype): Required<Tolerance> => DEFAULTS[dtype] ?? EXACT;

export function limitsOf(operator: Operator, shape: Shape, spec: TensorSpec): Limits {
  const { tolerance } = operator;
  const declared =
    typeof tolerance === 'function'
      ? callDeclared(operator, 'tolerance', () => tolerance(shape))
      : tolerance;
  const given = { ...(DTYPES[spec.dtype].float ? declared : {}), ...spec.tolerance };
  for (const [key, value] of Object.entries(given)) {
    if (!['rtol', 'scaleTol', 'atol'].includes(key) || !(value >= 0)) {
      badDeclaration(
        operator,
        `tolerance.${key}`,
        'must be one of rtol, scaleTol and atol, and not negative',
      );
    }
  }
  return { ...(DEFAULTS[spec.dtype] ?? EXACT), ...given, allowNaN: spec.allowNaN ?? false };
}
