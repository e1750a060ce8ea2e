import { refuseUnknown } from '../core/options.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import {
  packedShapes,
  packQ4,
  type Q4Layout,
  type Quantized,
} from '../operators/matvec-q4/packing.ts';
import { invoke, refuseShapes, runtimeFor } from './call.ts';
import type { Device } from './device.ts';
import type { CallOptions } from './runtime.ts';
import { CALL_OPTIONS } from './runtime.ts';
import type { Tensor } from './tensor.ts';

const OPTIONS = ['out', 'invariant', ...CALL_OPTIONS];

/** Packed 4-bit weights on a device. */
export interface Q4Weights extends Q4Layout, Disposable {
  weights: Tensor;
  scales: Tensor;
}

export function uploadQ4(device: Device, quantized: Quantized): Q4Weights {
  const { n, k, group, dtype } = quantized;
  const [packed, shapes] = [packQ4(quantized), packedShapes(quantized)];
  const weights = device.tensor(packed.weights, { shape: shapes.weights });
  const scales = device.tensor(packed.scales, { shape: shapes.scales, dtype });
  const free = () => {
    weights.free();
    scales.free();
  };
  return { n, k, group, weights, scales, [Symbol.dispose]: free };
}

/** x·Wᵀ, for x of [k] or [m, k]. With `invariant`, a row's bits do not depend on the rest of the batch. */
export function matvecQ4(
  x: Tensor,
  { n, k, group, weights, scales }: Q4Weights,
  options: CallOptions & { out?: Tensor; invariant?: boolean } = {},
): Tensor {
  const runtime = runtimeFor('matvecQ4', x, weights, scales);
  refuseUnknown('matvecQ4', options, OPTIONS);
  if (x.shape.at(-1) !== k) refuseShapes('matvecQ4', `rows of ${k}`, x);
  const shape = {
    m: x.length / k,
    n,
    k,
    group,
    dtype: scales.dtype,
    invariant: options.invariant ?? false,
  };
  const prepared = runtime.prepare(
    BUILT_IN['matvec-q4']!,
    Object.values(shape).join(),
    () => shape,
    options,
  );
  return invoke(
    runtime,
    prepared,
    { x, weights, scales, y: options.out },
    { y: [...x.shape.slice(0, -1), n] },
  ).y!;
}
