/** Reads tensors from NumPy's .npy and .npz, and from .safetensors files, which it also writes. */

import { closeSync, openSync, readSync } from 'node:fs';
import { unzipSync } from 'fflate';
import { bytesOf, DTYPES, type Dtype, decode, encode, firstMisfit } from '../core/dtypes.ts';
import { fail, messageOf } from '../core/errors.ts';
import { product } from '../core/numbers.ts';
import { sizeOf, type TensorType } from '../core/tensors.ts';
import { requireFile } from '../system/files.ts';
import { shortPath } from '../system/paths.ts';

export interface StoredTensor extends TensorType {
  /** Little-endian and row-major. */
  bytes: Uint8Array;
}

const MAX_HEADER_BYTES = 100e6;
const MAX_TENSOR_BYTES = 2 ** 32 - 1;
const NPY_MAGIC = '\x93NUMPY';

const NPY_TYPES: Record<string, Dtype> = {
  f8: 'f64',
  f4: 'f32',
  f2: 'f16',
  b1: 'u8',
  i1: 'i8',
  u1: 'u8',
  i2: 'i16',
  u2: 'u16',
  i4: 'i32',
  u4: 'u32',
  i8: 'i64',
  u8: 'u64',
};
const SAFETENSORS_TYPES: Record<string, Dtype> = {
  F64: 'f64',
  F32: 'f32',
  F16: 'f16',
  BF16: 'bf16',
  F8_E4M3: 'e4m3',
  F8_E5M2: 'e5m2',
  BOOL: 'u8',
  I8: 'i8',
  U8: 'u8',
  I16: 'i16',
  U16: 'u16',
  I32: 'i32',
  U32: 'u32',
  I64: 'i64',
  U64: 'u64',
};

/** Reads parts of a file, so that one tensor can be taken from a large checkpoint. */
class Reader implements Disposable {
  readonly size: number;
  readonly #descriptor: number;

  constructor(readonly path: string) {
    this.size = requireFile(path);
    this.#descriptor = openSync(path, 'r');
  }

  refuse(problem: string, fix = 'Save it again with numpy.save or safetensors.'): never {
    return fail('bad-file', `${shortPath(this.path)} ${problem}.`, fix);
  }

  read(start: number, bytes: number, limit: number): Buffer {
    if (start + bytes > this.size)
      this.refuse(`is cut off: it has ${this.size} bytes and needs ${start + bytes}`);
    if (bytes > limit) this.refuse(`holds a part of ${bytes} bytes; the limit is ${limit}`);
    const data = Buffer.from(new ArrayBuffer(bytes));
    for (let done = 0; done < bytes; ) {
      done +=
        readSync(this.#descriptor, data, done, Math.min(bytes - done, 1 << 30), start + done) ||
        bytes;
    }
    return data;
  }

  [Symbol.dispose](): void {
    closeSync(this.#descriptor);
  }
}

const isShape = (value: unknown): value is number[] =>
  Array.isArray(value) &&
  value.length <= 32 &&
  value.every((size) => Number.isSafeInteger(size) && size >= 0);

function toRowMajor(bytes: Buffer, shape: number[], width: number): Buffer {
  const ordered = Buffer.alloc(bytes.length);
  const strides = shape.map((_, axis) => product(shape.slice(axis + 1)));
  for (let from = 0; from < bytes.length / width; from++) {
    let to = 0;
    for (let axis = 0, rest = from; axis < shape.length; rest = Math.floor(rest / shape[axis++]!)) {
      to += (rest % shape[axis]!) * strides[axis]!;
    }
    for (let byte = 0; byte < width; byte++)
      ordered[to * width + byte] = bytes[from * width + byte]!;
  }
  return ordered;
}

type Source = Pick<Reader, 'read' | 'refuse'>;

/** The header is read here because the packages that read .npy refuse big-endian files. */
function readNpy(file: Source): StoredTensor {
  const lead = file.read(0, 12, 12);
  const [start, length] = lead[6] === 1 ? [10, lead.readUInt16LE(8)] : [12, lead.readUInt32LE(8)];
  const header = file.read(start, length, 1e6).toString('latin1');
  const [, order, type = ''] = /['"]descr['"]\s*:\s*['"]([<>|=])(\w+)['"]/.exec(header) ?? [];
  const shape =
    /['"]shape['"]\s*:\s*\(([\d\s,L]*)\)/.exec(header)?.[1]?.match(/\d+/g)?.map(Number) ?? [];
  if (!header.includes('shape') || !isShape(shape)) file.refuse('has no readable .npy header');
  if (!Object.hasOwn(NPY_TYPES, type)) {
    file.refuse(
      `holds ${type || 'records'}, not plain real numbers`,
      'Save it as float32, or as safetensors for bf16 and fp8.',
    );
  }
  const dtype = NPY_TYPES[type]!;
  const width = bytesOf(dtype);
  let bytes = file.read(start + length, sizeOf({ dtype, shape }), MAX_TENSOR_BYTES);
  if (order === '>' && width > 1) bytes = bytes[`swap${(8 * width) as 16 | 32 | 64}`]();
  if (/['"]fortran_order['"]\s*:\s*True/.test(header)) bytes = toRowMajor(bytes, shape, width);
  return { dtype, shape, bytes };
}

function readNpz(file: Reader, name: string): StoredTensor {
  const names: string[] = [];
  const unzip = (wanted: string) => {
    const archive = file.read(0, file.size, MAX_TENSOR_BYTES);
    try {
      return unzipSync(archive, {
        filter: (entry) => names.push(entry.name) > 0 && entry.name === wanted,
      })[wanted];
    } catch (error) {
      return file.refuse(`is a damaged zip archive (${messageOf(error)})`);
    }
  };
  const named = unzip(`${name}.npy`);
  const arrays = names.filter((own) => own.endsWith('.npy'));
  if (!arrays.length) file.refuse('is a zip archive with no .npy in it, such as a .pt file');
  // numpy.savez calls an array that was given no name arr_0.
  const entry = named ?? (arrays.join() === 'arr_0.npy' ? unzip(arrays[0]!) : undefined);
  if (!entry)
    return refuseName(
      file,
      name,
      arrays.map((own) => own.slice(0, -'.npy'.length)),
    );
  return readNpy({
    refuse: (problem, fix) => file.refuse(`has ${name}, which ${problem}`, fix),
    read: (start, bytes) =>
      start + bytes > entry.length
        ? file.refuse(`has ${name} cut off`)
        : Buffer.from(entry.slice(start, start + bytes).buffer),
  });
}

function refuseName(file: Reader, name: string, names: string[]): never {
  const some = names.slice(0, 12).join(', ') + (names.length > 12 ? ', ...' : '');
  return file.refuse(`has no tensor "${name}"`, `Say which with { file, name }. It has: ${some}.`);
}

function safetensorsHeader(file: Reader) {
  const length = Number(file.read(0, 8, 8).readBigUInt64LE());
  const text = file.read(8, length, MAX_HEADER_BYTES).toString('utf8');
  let header: Record<string, { dtype?: string; shape?: unknown; data_offsets?: unknown } | null>;
  try {
    header = JSON.parse(text);
  } catch {
    return file.refuse('has a damaged safetensors header');
  }
  const names = Object.keys(header).filter((key) => key !== '__metadata__');
  return { length, header, names };
}

export function safetensorsNames(path: string): string[] {
  using file = new Reader(path);
  if (file.read(0, 9, 9)[8] !== '{'.charCodeAt(0)) file.refuse('is not a safetensors file');
  return safetensorsHeader(file).names;
}

function readSafetensors(file: Reader, name: string): StoredTensor {
  const { length, header, names } = safetensorsHeader(file);
  if (!names.includes(name)) refuseName(file, name, names);
  const { dtype: type = '', shape, data_offsets: span } = header[name] ?? {};
  if (!Object.hasOwn(SAFETENSORS_TYPES, type))
    file.refuse(`stores ${name} as ${type}, which is not supported`);
  const dtype = SAFETENSORS_TYPES[type]!;
  if (!isShape(shape) || !isShape(span) || span[1]! - span[0]! !== sizeOf({ dtype, shape })) {
    file.refuse(`gives ${name} a shape and offsets that disagree`);
  }
  return {
    dtype,
    shape: shape as number[],
    bytes: file.read(
      8 + length + (span as number[])[0]!,
      sizeOf({ dtype, shape: shape as number[] }),
      MAX_TENSOR_BYTES,
    ),
  };
}

/** Reads a .npy file, or the tensor called `name` from an .npz or safetensors file. The content decides which. */
export function readTensorFile(path: string, name = ''): StoredTensor {
  using file = new Reader(path);
  const lead = file.read(0, 9, 9).toString('latin1');
  if (lead.startsWith(NPY_MAGIC)) return readNpy(file);
  if (lead[8] === '{') return readSafetensors(file, name);
  if (lead.startsWith('PK')) return readNpz(file, name);
  return file.refuse('is neither .npy nor safetensors, nor .npz');
}

/** Reads a tensor that must have `shape`. A flat tensor of the same size fits, as do extra 1s. */
export function loadTensor(path: string, name: string, shape: readonly number[]): StoredTensor {
  const stored = readTensorFile(path, name);
  const [has, wants] = [stored.shape, shape].map((dims) => dims.filter((size) => size !== 1));
  const flat = has!.length <= 1 || wants!.length <= 1;
  if (flat ? product(has!) !== product(wants!) : has!.join() !== wants!.join()) {
    const message = `${shortPath(path)} holds a tensor of [${stored.shape.join(', ')}], but ${name} is [${shape.join(', ')}].`;
    fail('bad-file', message, 'Run the shape that the file was made for, or make the file again.');
  }
  return stored;
}

/** The same, converted to the type's dtype. Floats are rounded; integers must fit. */
export function loadTensorAs(path: string, name: string, type: TensorType): Uint8Array {
  const { dtype, bytes } = loadTensor(path, name, type.shape);
  if (DTYPES[dtype].code === DTYPES[type.dtype].code) return bytes;
  const values = decode(dtype, bytes);
  const misfit = firstMisfit(type.dtype, values);
  if (misfit !== undefined) {
    fail(
      'bad-file',
      `${shortPath(path)} holds ${misfit}, but ${name} is ${type.dtype}.`,
      'Declare the dtype that the file has.',
    );
  }
  return encode(type.dtype, values);
}

export function toSafetensors(tensors: Record<string, StoredTensor>): Buffer {
  let end = 0;
  const entries = Object.entries(tensors).map(([name, { dtype, shape, bytes }]) => {
    const stored = Object.keys(SAFETENSORS_TYPES).findLast(
      (key) => SAFETENSORS_TYPES[key] === dtype,
    );
    end += bytes.length;
    return [name, { dtype: stored, shape, data_offsets: [end - bytes.length, end] }];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  const length = Buffer.alloc(8);
  length.writeUInt32LE(header.length);
  return Buffer.concat([length, header, ...Object.values(tensors).map(({ bytes }) => bytes)]);
}
