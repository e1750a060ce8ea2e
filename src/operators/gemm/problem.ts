/** A GEMM's shape, and how it reaches the kernels: the host's side of problem.cuh and repack.cu. */
import { bytesOf, type Dtype } from '../../core/dtypes.ts';
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import type { Launch, Plan, ScratchSpec } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import type { StoredOperand } from '../tile-pipeline.ts';

export const INPUT_DTYPES = ['bf16', 'f16', 'f32', 'tf32', 'e4m3'] as const;
export const LAYOUTS = ['nt', 'nn', 'tn', 'tt'] as const;
export const ACTIVATIONS = ['none', 'relu', 'gelu', 'silu'] as const;
export const SCALINGS = ['tensor', 'block'] as const;
/** The side of a block that shares a scale. */
export const SCALE_BLOCK = 128;

export type GemmShape = {
  m: number;
  n: number;
  k: number;
  dtype: (typeof INPUT_DTYPES)[number];
  /** First letter: A is stored [m,k] (n) or [k,m] (t). Second: B is stored [k,n] (n) or [n,k] (t). */
  layout: (typeof LAYOUTS)[number];
  batch: number;
  /** Elements from row to row, and from matrix to matrix. 0 means dense. */
  lda: number;
  ldb: number;
  ldc: number;
  strideA: number;
  strideB: number;
  strideC: number;
  alpha: number;
  beta: number;
  bias: boolean;
  activation: (typeof ACTIVATIONS)[number];
  /** `auto` is the inputs' dtype; bf16 for e4m3, and f32 for tf32. */
  out: 'auto' | 'f32';
  /** For e4m3: one scale for each operand (the default), or for each 1×128 of A and 128×128 of B. */
  scaling?: (typeof SCALINGS)[number];
};

export function outputDtype({ dtype, out }: Pick<GemmShape, 'dtype' | 'out'>): Dtype {
  return out === 'f32' || dtype === 'tf32' ? 'f32' : dtype === 'e4m3' ? 'bf16' : dtype;
}

export function matricesOf(shape: GemmShape): Record<'a' | 'b' | 'c', StoredOperand> {
  const { m, n, k, layout } = shape;
  const matrix = (
    tensor: string,
    extent: number,
    depth: number,
    mn: boolean,
    ld: number,
    stride: number,
  ): StoredOperand => {
    const [rows, columns] = mn ? [depth, extent] : [extent, depth];
    return {
      tensor,
      rows,
      columns,
      mn,
      ld: ld || columns,
      stride: stride || rows * (ld || columns),
    };
  };
  return {
    a: matrix('a', m, k, layout[0] === 't', shape.lda, shape.strideA),
    b: matrix('b', n, k, layout[1] === 'n', shape.ldb, shape.strideB),
    c: matrix('c', m, n, false, shape.ldc, shape.strideC),
  };
}

/** Tensor cores take tf32 and fp8 with k contiguous only. */
export const needsKMajor = ({ dtype }: GemmShape): boolean => dtype === 'tf32' || dtype === 'e4m3';

export function definesOf(shape: GemmShape, kMajor = false) {
  const { a, b } = matricesOf(shape);
  return {
    IN: shape.dtype,
    OUT: outputDtype(shape),
    A_MN: a.mn && !kMajor,
    B_MN: b.mn && !kMajor,
    HAS_ALPHA: shape.alpha !== 1,
    HAS_BIAS: shape.bias,
    HAS_BETA: shape.beta !== 0,
    ACTIVATION: ACTIVATIONS.indexOf(shape.activation),
    BLOCK_SCALED: shape.scaling === 'block',
  };
}

/** The shapes of one product's scales. */
export function scaleShapes({
  m,
  n,
  k,
  scaling,
}: Pick<GemmShape, 'm' | 'n' | 'k' | 'scaling'>): Record<'scaleA' | 'scaleB', number[]> {
  if (scaling !== 'block') return { scaleA: [1], scaleB: [1] };
  const depth = ceilDiv(k, SCALE_BLOCK);
  return { scaleA: [m, depth], scaleB: [ceilDiv(n, SCALE_BLOCK), depth] };
}

export const sizeArgument = ({ m, n, k, batch }: GemmShape) => ({ m, n, k, batch });
export const operandArgument = ({ tensor, ld, stride }: StoredOperand) => ({
  data: tensor,
  ld,
  stride,
});

export function outputArgument(shape: GemmShape) {
  const scaled = shape.dtype === 'e4m3';
  return {
    ...operandArgument(matricesOf(shape).c),
    bias: shape.bias ? 'bias' : null,
    scale_a: scaled ? 'scaleA' : null,
    scale_b: scaled ? 'scaleB' : null,
    alpha: shape.alpha,
    beta: shape.beta,
  };
}

/** The arguments of the kernels that take pointers. */
export const plainArguments = (
  shape: GemmShape,
  { a, b }: Record<'a' | 'b', StoredOperand> = matricesOf(shape),
) => [sizeArgument(shape), operandArgument(a), operandArgument(b), outputArgument(shape)];

export function isAligned({ ld, stride }: StoredOperand, dtype: Dtype): boolean {
  return (ld * bytesOf(dtype)) % 16 === 0 && (stride * bytesOf(dtype)) % 16 === 0;
}

/** A plan whose main launch sees operands with aligned rows. Those that are not are copied first. */
export function withAlignedOperands(
  shape: GemmShape,
  target: Target,
  main: (operands: Record<'a' | 'b', StoredOperand>) => {
    launch: Launch;
    scratch?: Plan['scratch'];
  },
): Plan {
  const { dtype, batch } = shape;
  const launches: Launch[] = [];
  const scratch: Record<string, ScratchSpec> = {};
  const align = (source: StoredOperand): StoredOperand => {
    const transposing = source.mn && needsKMajor(shape);
    if (!transposing && isAligned(source, dtype)) return source;
    const [rows, columns] = transposing
      ? [source.columns, source.rows]
      : [source.rows, source.columns];
    const ld = roundUp(columns, 128 / bytesOf(dtype));
    const tensor = `${source.tensor}Packed`;
    scratch[tensor] = { dtype, shape: [batch, rows, ld] };
    const blocks = ceilDiv(batch * rows * ld, transposing ? 64 * 64 : (256 * 16) / bytesOf(dtype));
    launches.push({
      source: './repack.cu',
      kernel: transposing ? 'transpose' : 'realign',
      grid: [Math.min(blocks, 32 * target.smCount)],
      block: [256],
      args: [
        operandArgument(source),
        { data: tensor, ld, rows: source.rows, columns: source.columns, batch },
      ],
      overlap: true,
    });
    return { tensor, rows, columns, ld, stride: rows * ld, mn: source.mn && !transposing };
  };
  const { a, b } = matricesOf(shape);
  const planned = main({ a: align(a), b: align(b) });
  return {
    launches: [...launches, { ...planned.launch, overlap: true }],
    scratch: { ...scratch, ...planned.scratch },
  };
}
