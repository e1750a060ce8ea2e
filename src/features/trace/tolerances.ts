import { DTYPES, type Dtype } from '../../core/dtypes.ts';
import type { Tolerance } from '../../core/operator.ts';
import { DEFAULT_EPSILONS, type Epsilons } from '../../formats/codepin/epsilon.ts';
import { defaultTolerance } from '../../runtime/tensors/tolerance.ts';

export type Bounds = Required<Tolerance>;

export interface Strictness {
  /** Bit for bit. */
  exact?: boolean;
  rtol?: number;
  atol?: number;
  epsilons?: Epsilons;
  /** What buffers of unknown type hold. Without it they are compared as bytes. */
  untyped?: Dtype;
}

/** null where only equal values match. `declared` are an operator's bounds for each of the two runs. */
export function boundsFor(
  strictness: Strictness,
  dtype: Dtype | null,
  logged: boolean,
  declared?: Bounds,
): Bounds | null {
  const { exact, rtol, atol, epsilons = logged ? DEFAULT_EPSILONS : undefined } = strictness;
  if (exact || !dtype || !DTYPES[dtype].float) return null;
  if (rtol !== undefined || atol !== undefined)
    return { rtol: rtol ?? 0, atol: atol ?? 0, scaleTol: 0 };
  if (epsilons)
    return {
      rtol: epsilons.relative,
      atol: epsilons[dtype === 'tf32' ? 'f32' : dtype] ?? 0,
      scaleTol: 0,
    };
  const usual = defaultTolerance(dtype);
  const wider = (key: keyof Bounds) => Math.max(usual[key], declared?.[key] ?? 0);
  return { rtol: wider('rtol'), atol: wider('atol'), scaleTol: wider('scaleTol') };
}

/** NaN matches NaN here: the question is whether two runs agree, not whether they are right. */
export function isClose(a: number, b: number, bounds: Bounds, scale: number): boolean {
  if (a === b || (Number.isNaN(a) && Number.isNaN(b))) return true;
  const gap = Math.abs(a - b);
  const relative = bounds.rtol * Math.max(Math.abs(a), Math.abs(b)) + bounds.scaleTol * scale;
  return Number.isFinite(gap) && gap <= Math.max(relative, bounds.atol);
}

const SCALE_SAMPLES = 1021;

/**
 * The size of a typical element, for sums that cancel. Three times the lower quartile is about the
 * deviation of normal values, and is not moved by masks such as -1e30.
 */
export function typicalSize(values: Float64Array, counts: (index: number) => boolean): number {
  const sizes: number[] = [];
  const stride = Math.ceil(values.length / SCALE_SAMPLES) | 1;
  for (let i = 0; i < values.length; i += stride)
    if (values[i] && Number.isFinite(values[i]) && counts(i)) sizes.push(Math.abs(values[i]!));
  // Among a few values, the quartile is the value itself, and there is no typical one.
  return sizes.length < 16 ? 0 : 3 * Float64Array.from(sizes).sort()[sizes.length >> 2]!;
}
