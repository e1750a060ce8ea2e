/** CodePin's tolerances, and the file that changes them. */
import type { Dtype } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { shortPath } from '../../system/paths.ts';
import { readJson } from '../documents.ts';

export type Epsilons = { relative: number } & Partial<Record<Dtype, number>>;

export const DEFAULT_EPSILONS: Epsilons = {
  relative: 1e-3,
  bf16: 7.81e-3,
  f16: 9.77e-4,
  f32: 1.19e-7,
  f64: 2.22e-16,
};

/** Earlier releases left out `_abs_tol`. */
const KEYS = new Map<string, keyof Epsilons>([
  ['rel_tol', 'relative'],
  ['bf16', 'bf16'],
  ['fp16', 'f16'],
  ['float', 'f32'],
  ['double', 'f64'],
]);

/** A key that is left out keeps its default, and 0 means exact. */
export function readEpsilons(path: string): Epsilons {
  const given = readJson(path, 'Correct it, or leave out --epsilon.');
  const fix =
    'Give numbers from 0 up for rel_tol, bf16_abs_tol, fp16_abs_tol, float_abs_tol or double_abs_tol.';
  if (typeof given !== 'object' || !given || Array.isArray(given))
    fail('bad-file', `${shortPath(path)} is not an object of tolerances.`, fix);
  const epsilons = { ...DEFAULT_EPSILONS };
  for (const [name, value] of Object.entries(given)) {
    const key = KEYS.get(name.replace(/_abs_tol$/, ''));
    if (!key || typeof value !== 'number' || value < 0)
      fail('bad-file', `${shortPath(path)} sets ${name} to ${JSON.stringify(value)}.`, fix);
    epsilons[key] = value;
  }
  return epsilons;
}
