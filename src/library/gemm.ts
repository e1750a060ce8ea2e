import { fail } from '../core/errors.ts';
import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { type GemmShape, scaleShapes } from '../operators/gemm/problem.ts';
import { invoke, refuseShapes, runtimeFor } from './call.ts';
import type { CallOptions } from './runtime.ts';
import { CALL_OPTIONS } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = [
  'layout',
  'out',
  'outDtype',
  'alpha',
  'beta',
  'bias',
  'activation',
  'scaling',
  'scaleA',
  'scaleB',
  'tf32',
  ...CALL_OPTIONS,
];

export interface GemmOptions extends CallOptions {
  /** `nn`, the default, is the plain product of a[m,k] and b[k,n]. A `t` says that operand is stored transposed. */
  layout?: GemmShape['layout'];
  /** Receives the result, in place of a new tensor. With `beta`, it is also read. */
  out?: Tensor;
  /** `f32` keeps the full sums of 16-bit or fp8 inputs. Default: that of `out`, else the inputs' (bf16 for e4m3). */
  outDtype?: 'f32';
  alpha?: number;
  beta?: number;
  /** One value for each column, of the result's dtype. */
  bias?: Tensor;
  activation?: GemmShape['activation'];
  /** With `block`, e4m3 inputs have a scale for each 1×128 of a and 128×128 of b. Default: `tensor`. */
  scaling?: GemmShape['scaling'];
  /** f32, for e4m3 inputs: one element each or, by block, [m, k/128] and [n/128, k/128], rounded up. */
  scaleA?: Tensor;
  scaleB?: Tensor;
  /** Lets f32 inputs use tensor cores, with 10 fraction bits. Without it, f32 is computed as f32. */
  tf32?: boolean;
}

/** A transposed matrix of scales has the right size, so sizes alone would not do. */
function refuseWrongScales(
  options: GemmOptions,
  shape: Parameters<typeof scaleShapes>[0],
  batch: readonly number[],
): void {
  for (const [name, own] of Object.entries(scaleShapes(shape))) {
    const given = options[name as 'scaleA' | 'scaleB'];
    const wanted = [...batch, ...own];
    if (!given?.shape) continue;
    if (shape.scaling === 'block' && given.shape.join() !== wanted.join())
      refuseShapes('gemm', `a ${name} of [${wanted.join(', ')}] for block scaling`, given);
    if (shape.scaling === 'tensor' && given.length !== 1)
      refuseShapes('gemm', `a ${name} of one element, or scaling: 'block'`, given);
  }
}

/** activation(alpha·a·b + beta·out + bias), summed in f32. Three dimensions make a batch. */
export function gemm(a: Tensor, b: Tensor, options: GemmOptions = {}): Tensor {
  const runtime = runtimeFor('gemm', a, b);
  refuseUnknown('gemm', options, OPTIONS);
  const {
    layout = 'nn',
    out,
    alpha = 1,
    beta = 0,
    bias,
    activation = 'none',
    scaleA,
    scaleB,
    scaling = 'tensor',
  } = options;
  const rank = a.shape.length;
  const [aFlipped, bFlipped] = [layout[0] === 't' ? 1 : 0, layout[1] === 't' ? 1 : 0];
  const m = a.shape[rank - 2 + aFlipped]!;
  const k = a.shape[rank - 1 - aFlipped]!;
  const n = b.shape[rank - 1 - bFlipped]!;
  const batch = rank === 3 ? a.shape[0]! : 1;
  if (
    (rank !== 2 && rank !== 3) ||
    b.shape.length !== rank ||
    b.shape[rank - 2 + bFlipped] !== k ||
    (rank === 3 && b.shape[0] !== batch) ||
    a.dtype !== b.dtype
  ) {
    refuseShapes(
      'gemm',
      `${aFlipped ? '[k, m]' : '[m, k]'} and ${bFlipped ? '[n, k]' : '[k, n]'} of one dtype (layout ${layout})`,
      a,
      b,
    );
  }
  if (out && (out.shape?.at(-1) !== n || out.shape.at(-2) !== m))
    refuseShapes('gemm', `an out of [${m}, ${n}]`, out);
  if (beta !== 0 && !out)
    fail(
      'bad-argument',
      'beta scales the old contents of out, and there is no out.',
      'Pass { out }.',
    );
  if ((scaleA || scaleB) && a.dtype !== 'e4m3')
    fail('bad-argument', 'scaleA and scaleB belong to e4m3 inputs.', 'Use alpha.');
  if (a.dtype === 'e4m3') refuseWrongScales(options, { m, n, k, scaling }, a.shape.slice(0, -2));
  const dtype = options.tf32 && a.dtype === 'f32' ? 'tf32' : a.dtype;
  const wide = (options.outDtype ?? out?.dtype) === 'f32' && !dtype.endsWith('f32');
  const key = `${m},${n},${k},${dtype},${layout},${batch},${alpha},${beta},${bias !== undefined},${activation},${wide},${scaling}`;
  const shapeOf = () => ({
    m,
    n,
    k,
    dtype,
    layout,
    batch,
    alpha,
    beta,
    bias: bias !== undefined,
    activation,
    out: wide ? 'f32' : 'auto',
    scaling,
  });
  const prepared = runtime.prepare(BUILT_IN.gemm!, key, shapeOf, options);
  const shapes = rank === 3 && batch === 1 ? { c: [1, m, n] } : undefined;
  return invoke(runtime, prepared, { a, b, c: out, bias, scaleA, scaleB }, shapes).c!;
}
