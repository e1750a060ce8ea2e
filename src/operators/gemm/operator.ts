import { mapValues } from '../../core/collections.ts';
import { bytesOf } from '../../core/dtypes.ts';
import {
  type BackwardStep,
  defineOperator,
  type TensorSpec,
  type TensorSpecs,
  type Tolerance,
} from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import type { StoredOperand } from '../tile-pipeline.ts';
import { mma, naive, tileCount, tiled } from './portable.ts';
import {
  ACTIVATIONS,
  definesOf,
  type GemmShape,
  INPUT_DTYPES,
  LAYOUTS,
  matricesOf,
  outputDtype,
  plainArguments,
  SCALINGS,
  scaleShapes,
} from './problem.ts';
import { gemmReference } from './reference.ts';
import { skinny } from './skinny.ts';
import { wgmma } from './wgmma.ts';

export const GEMM_OPTIONAL = {
  batch: 1,
  lda: 0,
  ldb: 0,
  ldc: 0,
  strideA: 0,
  strideB: 0,
  strideC: 0,
  alpha: 1,
  beta: 0,
  bias: false,
  activation: 'none',
  out: 'auto',
  scaling: 'tensor',
} as const;

function validate(shape: GemmShape): string | undefined {
  const problem =
    wholeNumbers(shape, ['m', 'n', 'k', 'batch'], 1, 2 ** 31 - 1024) ??
    wholeNumbers(shape, ['lda', 'ldb', 'ldc', 'strideA', 'strideB', 'strideC'], 0, 2 ** 38) ??
    oneOf(shape, 'dtype', INPUT_DTYPES) ??
    oneOf(shape, 'layout', LAYOUTS) ??
    oneOf(shape, 'activation', ACTIVATIONS) ??
    oneOf(shape, 'out', ['auto', 'f32']) ??
    oneOf({ scaling: 'tensor', ...shape }, 'scaling', SCALINGS);
  if (problem) return problem;
  if (shape.scaling === 'block' && shape.dtype !== 'e4m3') return 'scaling=block needs dtype=e4m3';
  for (const { tensor, rows, columns, ld, stride } of Object.values(matricesOf(shape))) {
    if (ld < columns) return `ld${tensor} must be at least ${columns}, the length of a stored row`;
    if (stride < rows * ld)
      return `stride${tensor.toUpperCase()} must be at least ${rows * ld}, the size of a matrix`;
  }
  return undefined;
}

function tensors(shape: GemmShape): TensorSpecs {
  const { a, b, c } = matricesOf(shape);
  const { dtype, batch } = shape;
  const dims = ({ rows, ld, stride }: StoredOperand) =>
    stride !== rows * ld ? [batch, stride] : batch > 1 ? [batch, rows, ld] : [rows, ld];
  // Padding between rows must come through unchanged, so a padded C is an input too.
  const kept = shape.beta !== 0 || c.stride !== shape.m * shape.n;
  const scale = (own: number[]): TensorSpec => ({
    role: 'in',
    dtype: 'f32',
    shape: shape.scaling === 'block' && batch > 1 ? [batch, ...own] : own,
    init: { uniform: [0.5, 1.5] },
  });
  return {
    a: { role: 'in', dtype, shape: dims(a) },
    b: { role: 'in', dtype, shape: dims(b) },
    ...(shape.bias && { bias: { role: 'in', dtype: outputDtype(shape), shape: [shape.n] } }),
    ...(dtype === 'e4m3' && mapValues(scaleShapes(shape), scale)),
    c: {
      role: kept ? 'inout' : 'out',
      dtype: outputDtype(shape),
      shape: dims(c),
      mayBeZero: shape.activation !== 'none' && shape.m * shape.n < 16,
    },
  };
}

/** One rounding of the result, and the error of a sum of k products whose size is about √k. */
export function tolerance(
  shape: Pick<GemmShape, 'k' | 'dtype' | 'out' | 'alpha' | 'beta'>,
): Tolerance {
  const rtol = { bf16: 2 ** -8, f16: 2 ** -11 }[outputDtype(shape) as string] ?? 2 ** -20;
  // Tensor cores truncate as they add, so their error grows with the length of the sum.
  const adding = 2e-5 * Math.max(1, shape.k / 512);
  const ofSum = adding + ({ tf32: 3e-3, e4m3: 3e-3 }[shape.dtype as string] ?? 0);
  // Rounding tf32's two operands moves a lone product by up to 2⁻¹⁰ of itself.
  const ofProduct = shape.dtype === 'tf32' ? 2 ** -10 : 0;
  return {
    rtol: 1.02 * rtol + ofProduct,
    scaleTol: 0,
    atol: ofSum * (Math.abs(shape.alpha) * Math.sqrt(shape.k) + Math.abs(shape.beta)) + 1e-6,
  };
}

/** dA = dC·Bᵀ and dB = Aᵀ·dC, each in its operand's own layout. Only the plain product has them. */
function backward(shape: GemmShape): BackwardStep[] | undefined {
  const { layout, alpha, dtype, bias, beta, activation, out } = shape;
  if (bias || beta || activation !== 'none' || out !== 'auto' || dtype === 'e4m3') return undefined;
  const [ofA, ofB] = [layout[0]!, layout[1]!];
  const flipped = (letter: string) => (letter === 'n' ? 't' : 'n');
  const step = (of: string, a: string, b: string, own: string): BackwardStep => ({
    operator: 'gemm',
    shape: { layout: own, alpha, dtype },
    inputs: { a, b },
    gradients: { [of]: 'c' },
  });
  return [
    ofA === 'n'
      ? step('a', 'grad:c', 'b', `n${flipped(ofB)}`)
      : step('a', 'b', 'grad:c', `${ofB}t`),
    ofB === 'n'
      ? step('b', 'a', 'grad:c', `${flipped(ofA)}n`)
      : step('b', 'grad:c', 'a', `t${ofA}`),
  ];
}

export const gemm = defineOperator<GemmShape, TensorSpecs>({
  name: 'gemm',
  summary: 'C = activation(alpha·A·B + beta·C + bias)',
  shapes: [
    { m: 4096, n: 4096, k: 4096, dtype: 'bf16', layout: 'nt' },
    { m: 4096, n: 4096, k: 4096, dtype: 'f32', layout: 'nt' },
  ] as GemmShape[],
  cpuShapes: [
    { m: 128, n: 128, k: 128 },
    { m: 128, n: 128, k: 128, dtype: 'f32' },
  ],
  checkShapes: [
    { m: 1, n: 1, k: 1 },
    { m: 131, n: 264, k: 200, dtype: 'f16', layout: 'nn' },
    { m: 67, n: 133, k: 75, dtype: 'f32', layout: 'nn' },
  ],
  optional: GEMM_OPTIONAL,
  validate,
  backward,
  tensors,
  reference: gemmReference,
  deviceReference: {
    source: './reference.cu',
    precision: 'f64',
    defines: (shape) => definesOf(shape),
    plan: (shape) => [
      {
        kernel: 'gemm_reference',
        grid: [tileCount(shape, { BLOCK_M: 64, BLOCK_N: 64 })],
        block: [256],
        args: plainArguments(shape),
      },
    ],
  },
  tolerance,
  cost: (shape) => {
    const { m, n, k, batch, dtype, beta } = shape;
    const bytes =
      batch * ((m + n) * k * bytesOf(dtype) + (beta ? 2 : 1) * m * n * bytesOf(outputDtype(shape)));
    return {
      flops: 2 * batch * m * n * k,
      bytes,
      tokens: batch * m,
      unit: dtype === 'bf16' ? 'f16' : dtype,
    };
  },
  variants: { skinny, wgmma, mma, tiled, naive },
  peers: {
    cublas: {
      cublas: (shape) => {
        const { m, n, k, layout, batch, alpha, beta, activation } = shape;
        const { a, b, c } = matricesOf(shape);
        return {
          m,
          n,
          k,
          layout,
          batch,
          alpha,
          beta,
          activation,
          a: 'a',
          b: 'b',
          c: 'c',
          lda: a.ld,
          ldb: b.ld,
          ldc: c.ld,
          strideA: a.stride,
          strideB: b.stride,
          strideC: c.stride,
          ...(shape.bias && { bias: 'bias' }),
          ...(shape.dtype === 'e4m3' && { scaleA: 'scaleA', scaleB: 'scaleB' }),
          ...(shape.scaling === 'block' && { scaling: 'block' as const }),
        };
      },
    },
  },
});
