import { fail } from '../core/errors.ts';
import type { Shape } from '../core/operator.ts';
import { BUILT_IN } from '../operators/built-in.ts';
import type { CallOptions, Prepared, Runtime } from './runtime.ts';
import { addressIn, createTensor, describeTensor, runtimeOf, Tensor } from './tensor.ts';

/** The runtime that a library function's first argument belongs to. */
export function runtimeFor(name: string, ...tensors: unknown[]): Runtime {
  for (const tensor of tensors) {
    if (!(tensor instanceof Tensor))
      fail(
        'bad-argument',
        `${name} takes tensors.`,
        'Make them with device.tensor(values, { shape }).',
      );
  }
  return runtimeOf(tensors[0] as Tensor);
}

export function refuseShapes(name: string, wanted: string, ...tensors: Tensor[]): never {
  return fail(
    'bad-shape',
    `${name} needs ${wanted}, but got ${tensors.map(describeTensor).join(', ')}.`,
    `Check the arguments' shapes and dtypes. docs/library.md describes ${name}.`,
  );
}

/** f32 memory serves as tf32. */
const sameStorage = (a: string, b: string) => a === b || (a.endsWith('f32') && b.endsWith('f32'));

/** Launches a prepared call. Outputs that `given` lacks are allocated, in `shapes` or as declared, and put into it. */
export function invoke(
  runtime: Runtime,
  prepared: Prepared,
  given: Record<string, Tensor | undefined>,
  shapes?: Record<string, readonly number[]>,
): Record<string, Tensor> {
  const { operator, tensors, addresses } = prepared;
  const made: Tensor[] = [];
  try {
    for (const spec of tensors) {
      let tensor = given[spec.name];
      if (tensor === undefined && spec.role === 'out') {
        tensor = createTensor(
          runtime,
          spec.dtype,
          Object.freeze(shapes?.[spec.name] ?? spec.shape),
        );
        given[spec.name] = tensor;
        made.push(tensor);
      } else if (
        !(tensor instanceof Tensor) ||
        !sameStorage(tensor.dtype, spec.dtype) ||
        tensor.byteLength !== spec.bytes
      ) {
        const got = tensor instanceof Tensor ? describeTensor(tensor) : 'no tensor';
        fail(
          'bad-argument',
          `${spec.name} of ${operator.name} must be ${describeTensor(spec)}, but got ${got}.`,
          'Pass a tensor of that dtype and size.',
        );
      }
      addresses[spec.name] = addressIn(tensor, runtime);
    }
    for (const output of tensors) {
      if (output.role === 'in') continue;
      const twin = tensors.find(
        (other) => other !== output && addresses[other.name] === addresses[output.name],
      );
      if (twin)
        fail(
          'bad-argument',
          `${output.name} and ${twin.name} of ${operator.name} are the same tensor.`,
          'Give the output a tensor of its own.',
        );
    }
    runtime.launch(prepared);
  } catch (error) {
    for (const tensor of made) tensor.free();
    throw error;
  }
  return given as Record<string, Tensor>;
}

/** Runs a built-in at a shape that is given whole. */
export function runBuiltIn(
  runtime: Runtime,
  name: string,
  shape: Partial<Shape>,
  tensors: Record<string, Tensor | undefined>,
  options: CallOptions,
  shapes?: Record<string, readonly number[]>,
): Record<string, Tensor> {
  const prepared = runtime.prepare(
    BUILT_IN[name]!,
    Object.values(shape).join(),
    () => shape,
    options,
  );
  return invoke(runtime, prepared, tensors, shapes);
}

/** The named tensors, which are all freed when it is disposed of. */
export function resultOf<R>(
  all: Record<string, Tensor | undefined>,
  names: string[],
): R & Disposable {
  const own = Object.fromEntries(names.flatMap((name) => (all[name] ? [[name, all[name]]] : [])));
  const free = () => {
    for (const tensor of Object.values<Tensor>(own)) tensor.free();
  };
  return { ...own, [Symbol.dispose]: free } as R & Disposable;
}
