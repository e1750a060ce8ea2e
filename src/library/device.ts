import { remember } from '../core/collections.ts';
import { DTYPE_NAMES, DTYPES, type Dtype } from '../core/dtypes.ts';
import { fail, pick } from '../core/errors.ts';
import { mixSeed } from '../core/numbers.ts';
import type { Operator, OperatorDefinition, Shape, TensorSpecs } from '../core/operator.ts';
import { refuseUnknown } from '../core/options.ts';
import { resolveShape } from '../core/shape.ts';
import type { Target } from '../core/tiers.ts';
import type { DeviceInfo } from '../devices/backend.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import { adopt } from '../operators/declaration.ts';
import type { Choice } from '../runtime/dispatch/dispatch.ts';
import { invoke } from './call.ts';
import { captureGraph, type Graph } from './graph.ts';
import { CALL_OPTIONS, type CallOptions, type DeviceOptions, Runtime } from './runtime.ts';
import { addressIn, checkDims, createTensor, type Tensor, type Values } from './tensor.ts';

const DEVICE_OPTIONS = [
  'specs',
  'defaultSpecs',
  'requireTuned',
  'require',
  'onWarning',
  'recordShapes',
  'trace',
];
const TRACE_OPTIONS = ['path', 'budgetBytes', 'kernel', 'skip', 'launches'];

/** A built-in operator's name, or a declaration. */
export type OperatorLike<S extends Shape> = string | OperatorDefinition<S, TensorSpecs>;

export type Dispatch = Pick<Choice, 'variant' | 'knobs' | 'kind' | 'source' | 'reason'>;

const adopted = new WeakMap<object, Operator>();

/** A declaration that `loadOperator` did not load has no file, so its paths start at the working folder. */
function operatorOf<S extends Shape>(operator: OperatorLike<S>): Operator {
  if (typeof operator === 'string') return pick(BUILT_IN, operator, 'operator', 'not-found');
  const { directory = process.cwd(), file = null } = operator as Partial<Operator>;
  return remember(adopted, operator, () => adopt(operator, directory, file));
}

/** A GPU, or the cpu device. Work runs in order on one stream; reading a tensor waits for it. */
export class Device implements Disposable {
  readonly info: DeviceInfo;
  readonly target: Target;
  readonly #runtime: Runtime;
  #draws = 0;

  constructor(name?: string, options: DeviceOptions = {}) {
    refuseUnknown('openDevice', options, DEVICE_OPTIONS);
    if (typeof options.trace === 'object') refuseUnknown('trace', options.trace, TRACE_OPTIONS);
    this.#runtime = new Runtime(name, options);
    this.info = this.#runtime.backend.info;
    this.target = this.#runtime.backend.target;
  }

  /** A tensor whose contents are undefined. */
  empty(shape: readonly number[], dtype: Dtype = 'f32'): Tensor {
    checkDims(shape);
    pick(DTYPES, dtype, 'dtype', 'bad-argument');
    return createTensor(this.#runtime, dtype, Object.freeze([...shape]));
  }

  zeros(shape: readonly number[], dtype: Dtype = 'f32'): Tensor {
    const tensor = this.empty(shape, dtype);
    this.#runtime.backend.fill(addressIn(tensor, this.#runtime), 0, tensor.byteLength);
    return tensor;
  }

  /** Standard normal values, made on the device. Without a seed, each call takes the next one. */
  random(shape: readonly number[], dtype: Dtype = 'f32', seed = mixSeed(this.#draws++)): Tensor {
    const tensor = this.empty(shape, dtype);
    const address = addressIn(tensor, this.#runtime);
    this.#runtime.executor.harness.fill(
      { address, dtype, shape },
      { kind: 'normal', a: 0, b: 1 },
      seed,
    );
    return tensor;
  }

  /** Copies values in. The dtype defaults to the typed array's own, and to f32 for a plain list. */
  tensor(values: Values, options: { shape?: readonly number[]; dtype?: Dtype } = {}): Tensor {
    refuseUnknown('device.tensor', options, ['shape', 'dtype']);
    if (typeof values?.length !== 'number')
      fail(
        'bad-argument',
        'device.tensor takes a typed array or a list of numbers.',
        'Pass the values first, then { shape, dtype }.',
      );
    const own = DTYPE_NAMES.find(
      (name) => !DTYPES[name].format && values instanceof DTYPES[name].array,
    );
    const tensor = this.empty(options.shape ?? [values.length], options.dtype ?? own);
    try {
      return tensor.write(values);
    } catch (error) {
      tensor.free();
      throw error;
    }
  }

  /** Runs any operator. Returns the tensors given, and a new one for each output that was not. */
  run<S extends Shape>(
    operator: OperatorLike<S>,
    shape: Partial<S>,
    tensors: Record<string, Tensor>,
    options: CallOptions = {},
  ): Record<string, Tensor> {
    refuseUnknown('device.run', options, CALL_OPTIONS);
    const prepared = this.#runtime.prepare(
      operatorOf(operator),
      JSON.stringify(shape),
      () => shape,
      options,
    );
    for (const name in tensors) {
      if (!prepared.tensors.some((spec) => spec.name === name)) {
        fail(
          'bad-argument',
          `${prepared.operator.name} has no tensor "${name}".`,
          `Its tensors are ${prepared.tensors.map((spec) => spec.name).join(', ')}.`,
        );
      }
    }
    return invoke(this.#runtime, prepared, { ...tensors });
  }

  /** What would run for this shape, and why. */
  explain<S extends Shape>(
    operator: OperatorLike<S>,
    shape: Partial<S>,
    options: CallOptions = {},
  ): Dispatch {
    refuseUnknown('device.explain', options, CALL_OPTIONS);
    const own = operatorOf(operator);
    const { variant, knobs, kind, source, reason } = this.#runtime.choose(
      own,
      resolveShape(own, shape),
      options,
    );
    return { variant, knobs, kind, source, reason };
  }

  /** Records the calls that `work` makes, without running them, as a graph that replays with one launch. */
  capture<T>(work: () => T): Graph<T> {
    return captureGraph(this.#runtime, work);
  }

  synchronize(): void {
    this.#runtime.open('a wait').synchronize();
  }

  /** Returns freed tensors' memory to the device. Until then it is kept for reuse. */
  trim(): void {
    this.synchronize();
    this.#runtime.pool.trim();
  }

  /** Frees every tensor that is left. */
  close(): void {
    this.#runtime[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}

/** Opens `cuda`, `cuda:N` or `cpu`. With no name: KW_DEVICE, else the first GPU, else the cpu device. */
export function openDevice(name?: string, options?: DeviceOptions): Device;
export function openDevice(options: DeviceOptions): Device;
export function openDevice(name?: string | DeviceOptions, options?: DeviceOptions): Device {
  return typeof name === 'object' ? new Device(undefined, name) : new Device(name, options);
}
