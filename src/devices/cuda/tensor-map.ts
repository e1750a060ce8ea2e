import { bytesOf, type Dtype } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { product } from '../../core/numbers.ts';
import type { TensorMapSpec } from '../../core/plan.ts';

/** The arguments of cuTensorMapEncodeTiled that do not depend on the address. */
export interface EncodedMap {
  dataType: number;
  dims: number[];
  strideBytes: number[];
  box: number[];
  swizzle: number;
  l2Promotion: number;
}

const DATA_TYPES: Record<Dtype, number> = {
  u8: 0,
  i8: 0,
  e4m3: 0,
  e5m2: 0,
  bool: 0,
  u16: 1,
  i16: 1,
  u32: 2,
  i32: 3,
  u64: 4,
  i64: 5,
  f16: 6,
  f32: 7,
  f64: 8,
  bf16: 9,
  tf32: 11,
};

/** Checks TMA's rules here, because the driver answers every breach with "invalid value". */
export function encodeTensorMap(map: TensorMapSpec, dtype: Dtype): EncodedMap {
  const { dims, box, swizzle = 0, l2Promotion = 128 } = map;
  const bytes = bytesOf(dtype);
  const strides = map.strides ?? dims.slice(1).map((_, i) => product(dims.slice(0, i + 1)));
  const within = (most: number) => (size: number) =>
    Number.isInteger(size) && size >= 1 && size <= most;
  const rules: [boolean, string][] = [
    [
      dims.length >= 1 && dims.length <= 5 && dims.every(within(2 ** 32)),
      'one to five dims, each from 1 to 2³²',
    ],
    [
      box.length === dims.length && box.every(within(256)),
      'a box extent from 1 to 256 for each dim',
    ],
    [strides.length === dims.length - 1, 'a stride for each dim but the first'],
    [
      strides.every((stride) => (stride * bytes) % 16 === 0),
      'strides that are multiples of 16 bytes',
    ],
    [((map.offset ?? 0) * bytes) % 16 === 0, 'an offset that is a multiple of 16 bytes'],
    [(box[0]! * bytes) % 16 === 0, 'an inner box extent that is a multiple of 16 bytes'],
    [[0, 32, 64, 128].includes(swizzle), 'a swizzle of 0, 32, 64 or 128'],
    [!swizzle || box[0]! * bytes <= swizzle, 'an inner box extent within the swizzle width'],
    [[0, 64, 128, 256].includes(l2Promotion), 'an l2Promotion of 0, 64, 128 or 256'],
  ];
  const broken = rules.find(([holds]) => !holds);
  if (broken) {
    const message = `The tensor map of ${map.tensor} needs ${broken[1]}: ${JSON.stringify(map)}.`;
    fail(
      'bad-argument',
      message,
      "Correct the map, or rule this shape out in the variant's `supports`.",
    );
  }
  return {
    dataType: DATA_TYPES[dtype],
    dims: [...dims],
    strideBytes: strides.map((stride) => stride * bytes),
    box: [...box],
    swizzle: [0, 32, 64, 128].indexOf(swizzle),
    l2Promotion: [0, 64, 128, 256].indexOf(l2Promotion),
  };
}
