import { lazy } from './collections.ts';
import { pick } from './errors.ts';

/** A binary floating-point format narrower than f32. */
interface SmallFloat {
  exponentBits: number;
  fractionBits: number;
  /** e4m3 has no infinity: it saturates, and only all-ones is NaN. */
  saturates?: boolean;
}

export type TypedArray =
  | Float64Array
  | Float32Array
  | Int8Array
  | Uint8Array
  | Int16Array
  | Uint16Array
  | Int32Array
  | Uint32Array
  | BigInt64Array
  | BigUint64Array;

interface DtypeInfo {
  /** The dtype's number in C++: see `Dtype` in runtime/tensors/harness.cu and devices/compile/probe.h. */
  code: number;
  bytes: number;
  float: boolean;
  /** The typed array that holds its stored form. */
  array: new (
    buffer: ArrayBufferLike,
    offset: number,
    length: number,
  ) => TypedArray;
  format?: SmallFloat;
}

const float = (code: number, bytes: number, array: DtypeInfo['array'], format?: SmallFloat) =>
  ({ code, bytes, array, format, float: true }) satisfies DtypeInfo;
const integer = (code: number, bytes: number, array: DtypeInfo['array']): DtypeInfo => ({
  code,
  bytes,
  array,
  float: false,
});

/** tf32 is stored as f32; the name lets a kernel round its operands to 10 fraction bits. */
export const DTYPES = {
  f64: float(1, 8, Float64Array),
  f32: float(2, 4, Float32Array),
  tf32: float(2, 4, Float32Array),
  f16: float(3, 2, Uint16Array, { exponentBits: 5, fractionBits: 10 }),
  bf16: float(4, 2, Uint16Array, { exponentBits: 8, fractionBits: 7 }),
  e4m3: float(5, 1, Uint8Array, { exponentBits: 4, fractionBits: 3, saturates: true }),
  i8: integer(6, 1, Int8Array),
  u8: integer(7, 1, Uint8Array),
  i16: integer(8, 2, Int16Array),
  u16: integer(9, 2, Uint16Array),
  i32: integer(10, 4, Int32Array),
  u32: integer(11, 4, Uint32Array),
  i64: integer(12, 8, BigInt64Array),
  u64: integer(13, 8, BigUint64Array),
  e5m2: float(14, 1, Uint8Array, { exponentBits: 5, fractionBits: 2 }),
  bool: integer(15, 1, Uint8Array),
} satisfies Record<string, DtypeInfo>;

export type Dtype = keyof typeof DTYPES;

export const DTYPE_NAMES = Object.keys(DTYPES) as Dtype[];
export const isDtype = (name: unknown): name is Dtype => DTYPE_NAMES.includes(name as Dtype);
export const bytesOf = (dtype: Dtype): number => DTYPES[dtype].bytes;
export const dtypeOfCode = (code: number): Dtype | undefined =>
  DTYPE_NAMES.find((name) => DTYPES[name].code === code);

/** The lowest and highest value of an integer dtype. */
export function integerRange(dtype: Dtype): [bigint, bigint] {
  if (dtype === 'bool') return [0n, 1n];
  const span = 1n << BigInt(8 * bytesOf(dtype));
  return dtype.startsWith('u') ? [0n, span - 1n] : [-span / 2n, span / 2n - 1n];
}

function decodeSmall(bits: number, { exponentBits, fractionBits, saturates }: SmallFloat): number {
  const top = (1 << exponentBits) - 1;
  const steps = 1 << fractionBits;
  const sign = bits >> (exponentBits + fractionBits) ? -1 : 1;
  const exponent = (bits >> fractionBits) & top;
  const fraction = bits & (steps - 1);
  if (exponent === top && (!saturates || fraction === steps - 1)) {
    return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  }
  const significand = (exponent ? steps + fraction : fraction) / steps;
  return sign * significand * 2 ** (Math.max(exponent, 1) - (top >> 1));
}

const doubleBits = new DataView(new ArrayBuffer(8));
const POWERS = Float64Array.from({ length: 2048 }, (_, i) => 2 ** (i - 1023));

/** Rounds to nearest, ties to even, straight from the double: no double rounding through f32. */
function encodeSmall(value: number, { exponentBits, fractionBits, saturates }: SmallFloat): number {
  const nan = (1 << (exponentBits + fractionBits)) - 1;
  if (Number.isNaN(value)) return nan;
  doubleBits.setFloat64(0, value);
  const high = doubleBits.getUint16(0);
  const bias = (1 << (exponentBits - 1)) - 1;
  const exponent = Math.min(Math.max(((high >> 4) & 2047) - 1023, 1 - bias), bias + 2);
  const scaled = Math.abs(value) * POWERS[1023 + fractionBits - exponent]!;
  let steps = Math.round(scaled);
  if (steps - scaled === 0.5 && steps % 2 === 1) steps--;
  const limit = saturates ? nan - 1 : ((1 << exponentBits) - 1) << fractionBits;
  const magnitude = Math.min(((exponent + bias - 1) << fractionBits) + steps, limit);
  return (high >> 15 ? nan + 1 : 0) | magnitude;
}

const tableOf = (dtype: 'f16' | 'bf16' | 'e4m3' | 'e5m2') =>
  lazy(() => {
    const { bytes, format } = DTYPES[dtype];
    return Float64Array.from({ length: 256 ** bytes }, (_, bits) => decodeSmall(bits, format!));
  });
const TABLES: Partial<Record<Dtype, () => Float64Array>> = {
  f16: tableOf('f16'),
  bf16: tableOf('bf16'),
  e4m3: tableOf('e4m3'),
  e5m2: tableOf('e5m2'),
};

/** Views stored bytes as the dtype's typed array, copying only if they are misaligned. */
export function viewAs(dtype: Dtype, stored: Uint8Array): TypedArray {
  const { array, bytes } = DTYPES[dtype];
  const aligned = stored.byteOffset % bytes ? new Uint8Array(stored) : stored;
  return new array(aligned.buffer, aligned.byteOffset, Math.floor(aligned.length / bytes));
}

export const bytesIn = (view: ArrayBufferView): Uint8Array =>
  new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

/** Stored bytes to values. 64-bit integers beyond 2⁵³ lose their low bits. */
export function decode(dtype: Dtype, stored: Uint8Array): Float64Array {
  const view = viewAs(dtype, stored);
  const table = TABLES[dtype]?.();
  const values = new Float64Array(view.length);
  if (table) for (let i = 0; i < view.length; i++) values[i] = table[view[i] as number]!;
  else if (typeof view[0] === 'bigint')
    for (let i = 0; i < view.length; i++) values[i] = Number(view[i]);
  else values.set(view as Float64Array);
  return values;
}

/** Values to stored bytes. Floats round to nearest even; integers must already fit. */
export function encode(dtype: Dtype, values: ArrayLike<number>): Uint8Array {
  const { bytes, format }: DtypeInfo = DTYPES[dtype];
  const stored = new Uint8Array(values.length * bytes);
  const view = viewAs(dtype, stored);
  if (format) for (let i = 0; i < view.length; i++) view[i] = encodeSmall(values[i]!, format);
  else if (typeof view[0] === 'bigint')
    for (let i = 0; i < view.length; i++) view[i] = BigInt(values[i]!);
  else (view as Float64Array).set(values);
  return stored;
}

/** The value, or the values, as a tensor of this dtype would hold them. */
export function roundTo(dtype: Dtype, value: number): number;
export function roundTo(dtype: Dtype, values: ArrayLike<number>): Float64Array;
export function roundTo(dtype: Dtype, given: number | ArrayLike<number>): number | Float64Array {
  if (!isDtype(dtype)) pick(DTYPES, dtype, 'dtype', 'bad-argument');
  return typeof given === 'number'
    ? roundTo(dtype, [given])[0]!
    : decode(dtype, encode(dtype, given));
}

/** The first value that an integer dtype cannot hold. Float dtypes take anything. */
export function firstMisfit(dtype: Dtype, values: ArrayLike<number>): number | undefined {
  if (DTYPES[dtype].float) return undefined;
  const [low, high] = integerRange(dtype).map(Number);
  return Array.prototype.find.call(values, (x) => !Number.isInteger(x) || x < low! || x > high!);
}
