import { bytesOf, type Dtype } from '../../core/dtypes.ts';
import { range } from '../../core/numbers.ts';
import type { TensorMapSpec } from '../../core/plan.ts';
import { encodeTensorMap } from '../cuda/tensor-map.ts';

const MOST_DIMS = 5;
/** As `Format` in core.h numbers them. */
const FORMATS: Partial<Record<Dtype, number>> = { f16: 0, bf16: 1, tf32: 4, f32: 5 };

/** A tensor map as core.h lays it out. */
export function hostTensorMap(map: TensorMapSpec, dtype: Dtype, base: number): Uint8Array {
  const { dims, strideBytes, box } = encodeTensorMap(map, dtype);
  const padded = (sizes: number[]) => range(MOST_DIMS).map((axis) => sizes[axis] ?? 1);
  const wide = [base, ...padded([bytesOf(dtype), ...strideBytes]), ...padded(dims)];
  return Buffer.concat(
    [
      BigUint64Array.from(wide, BigInt),
      Uint32Array.of(...padded(box), map.swizzle ?? 0, FORMATS[dtype] ?? -1),
    ].map(({ buffer }) => new Uint8Array(buffer)),
  );
}
