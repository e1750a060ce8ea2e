import {
  bytesIn,
  bytesOf,
  DTYPES,
  type Dtype,
  decode,
  encode,
  firstMisfit,
  type TypedArray,
  viewAs,
} from '../core/dtypes.ts';
import { fail } from '../core/errors.ts';
import { product } from '../core/numbers.ts';
import type { Address } from '../devices/backend.ts';
import type { Runtime, Storage } from './runtime.ts';

/** Values for a tensor. They are converted to its dtype. */
export type Values = ArrayLike<number> | BigInt64Array | BigUint64Array;

export const describeTensor = ({
  dtype,
  shape,
}: {
  dtype: Dtype;
  shape: readonly number[];
}): string => `${dtype}[${shape.join(', ')}]`;

export function checkDims(shape: readonly number[]): void {
  if (Array.isArray(shape) && shape.every((size) => Number.isSafeInteger(size) && size >= 1))
    return;
  fail(
    'bad-shape',
    `A tensor cannot have the shape [${shape}].`,
    'Give a list of whole numbers from 1 up.',
  );
}

function toStored(dtype: Dtype, values: Values): Uint8Array {
  if (!DTYPES[dtype].format && values instanceof DTYPES[dtype].array) return bytesIn(values);
  const numbers =
    typeof values[0] === 'bigint'
      ? Array.from(values as BigInt64Array, Number)
      : (values as ArrayLike<number>);
  const stranger = Array.isArray(numbers)
    ? numbers.findIndex((value) => typeof value !== 'number')
    : -1;
  if (stranger >= 0)
    fail(
      'bad-argument',
      `Value ${stranger} is not a number.`,
      'Give a flat list of numbers, and the shape beside it.',
    );
  const misfit = firstMisfit(dtype, numbers);
  if (misfit !== undefined)
    fail(
      'bad-argument',
      `${misfit} does not fit in ${dtype}.`,
      'Use another dtype, or whole numbers within its range.',
    );
  return encode(dtype, numbers);
}

let runtimeOf: (tensor: Tensor) => Runtime;
let addressIn: (tensor: Tensor, runtime: Runtime) => Address;
let createTensor: (runtime: Runtime, dtype: Dtype, shape: readonly number[]) => Tensor;

/** A dense, row-major array on a device. Free it with `using`, or with `free()`. */
export class Tensor implements Disposable {
  readonly dtype: Dtype;
  readonly shape: readonly number[];
  /** The number of elements. */
  readonly length: number;
  readonly #runtime: Runtime;
  readonly #storage: Storage;
  readonly #isView: boolean;
  #freed = false;

  private constructor(runtime: Runtime, dtype: Dtype, shape: readonly number[], viewed?: Storage) {
    this.dtype = dtype;
    this.shape = shape;
    this.length = product(shape);
    this.#runtime = runtime;
    this.#isView = viewed !== undefined;
    this.#storage = viewed ?? runtime.allocate(this.byteLength);
  }

  // The library's own modules reach the private parts through these. Users cannot.
  static {
    runtimeOf = (tensor) => tensor.#runtime;
    createTensor = (runtime, dtype, shape) => new Tensor(runtime, dtype, shape);
    addressIn = (tensor, runtime) => {
      if (tensor.#runtime !== runtime)
        fail(
          'bad-argument',
          'The tensors belong to different devices.',
          'Copy one over with device.tensor(other.read(), ...).',
        );
      return tensor.#address();
    };
  }

  get byteLength(): number {
    return this.length * bytesOf(this.dtype);
  }

  get freed(): boolean {
    return this.#freed || this.#storage.freed || this.#runtime.closed;
  }

  #address(): Address {
    this.#runtime.open();
    if (this.freed)
      fail(
        'use-after-free',
        `The tensor ${describeTensor(this)} has been freed.`,
        'Declare it with `using` in a scope that covers every use.',
      );
    this.#runtime.capture?.used.add(this.#storage);
    return this.#storage.memory.address;
  }

  /** The stored bytes, after all earlier work on the device. */
  readBytes(): Uint8Array {
    return this.#runtime.open('a read').read(this.#address(), this.byteLength);
  }

  /** The values: a Float32Array for every float type but f64, else the dtype's own typed array. */
  read(): TypedArray {
    const bytes = this.readBytes();
    return DTYPES[this.dtype].format
      ? new Float32Array(decode(this.dtype, bytes))
      : viewAs(this.dtype, bytes);
  }

  toArray(): number[] {
    return Array.from(decode(this.dtype, this.readBytes()));
  }

  /** Replaces the contents with bytes that are already in the stored form. */
  writeBytes(bytes: ArrayBufferView): this {
    if (bytes.byteLength !== this.byteLength) {
      fail(
        'bad-argument',
        `${describeTensor(this)} holds ${this.byteLength} bytes, not ${bytes.byteLength}.`,
        'Give exactly that many.',
      );
    }
    this.#runtime.open('a write').write(this.#address(), bytesIn(bytes));
    return this;
  }

  write(values: Values): this {
    if (values?.length !== this.length) {
      fail(
        'bad-argument',
        `${describeTensor(this)} holds ${this.length} values, not ${values?.length}.`,
        'Give one value for each element, in a flat list.',
      );
    }
    return this.writeBytes(toStored(this.dtype, values));
  }

  /** The same memory under another shape. It is valid until this tensor is freed. */
  reshape(shape: readonly number[]): Tensor {
    checkDims(shape);
    this.#address();
    if (product(shape) !== this.length)
      fail(
        'bad-shape',
        `${describeTensor(this)} cannot be viewed as [${shape.join(', ')}].`,
        'Keep the number of elements.',
      );
    return new Tensor(this.#runtime, this.dtype, Object.freeze([...shape]), this.#storage);
  }

  /** Freeing twice does nothing. Freeing a view leaves its tensor alone. */
  free(): void {
    this.#freed = true;
    if (!this.#isView) this.#runtime.free(this.#storage);
  }

  [Symbol.dispose](): void {
    this.free();
  }
}

export { addressIn, createTensor, runtimeOf };
