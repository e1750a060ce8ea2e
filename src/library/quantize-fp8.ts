import { ceilDiv } from '../core/numbers.ts';
import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { SCALE_BLOCK } from '../operators/gemm/problem.ts';
import { invoke, refuseShapes, runtimeFor } from './call.ts';
import { CALL_OPTIONS, type CallOptions } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = ['blockRows', ...CALL_OPTIONS];

export interface QuantizeFp8Options extends CallOptions {
  /** Rows that share a scale: 1, the default, for activations; 128 for weights. */
  blockRows?: 1 | 128;
}

/** Disposing of it frees both tensors. */
export interface BlockScaled extends Disposable {
  /** e4m3, in the shape of the input. */
  values: Tensor;
  /** f32: what each block of `values` is multiplied by to give the input again. */
  scales: Tensor;
}

/** Rounds x[..., rows, k] to e4m3 with a scale for each 128 of k, as `gemm` takes block-scaled operands. */
export function quantizeFp8(x: Tensor, options: QuantizeFp8Options = {}): BlockScaled {
  const runtime = runtimeFor('quantizeFp8', x);
  refuseUnknown('quantizeFp8', options, OPTIONS);
  const { blockRows = 1 } = options;
  const [height = 0, columns = 0] = x.shape.slice(-2);
  if (x.shape.length < 2 || (x.length > height * columns && height % blockRows))
    refuseShapes(
      'quantizeFp8',
      `a matrix, or a batch of them with a multiple of ${blockRows} rows`,
      x,
    );
  const shape = { rows: x.length / columns, columns, dtype: x.dtype, blockRows };
  const prepared = runtime.prepare(
    BUILT_IN['quantize-fp8']!,
    Object.values(shape).join(),
    () => shape,
    options,
  );
  const shapes = {
    q: x.shape,
    scales: [...x.shape.slice(0, -2), ceilDiv(height, blockRows), ceilDiv(columns, SCALE_BLOCK)],
  };
  const { q, scales } = invoke(runtime, prepared, { x }, shapes);
  return {
    values: q!,
    scales: scales!,
    [Symbol.dispose]() {
      q!.free();
      scales!.free();
    },
  };
}
