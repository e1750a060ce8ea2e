import { resolve } from 'node:path';
import { lazy } from '../../core/collections.ts';
import { DTYPES, decode, encode } from '../../core/dtypes.ts';
import { mixSeed, seededRandom } from '../../core/numbers.ts';
import type { Init, Operator, TensorFile, TensorSpec, TensorSpecs } from '../../core/operator.ts';
import { gather, logicalShape, scatter } from '../../core/strides.ts';
import { badDeclaration, callDeclared, countOf, isInput, sizeOf } from '../../core/tensors.ts';
import type { Address } from '../../devices/backend.ts';
import { loadTensorAs } from '../../formats/tensor-files.ts';
import type { Executor } from '../executor.ts';
import type { Distribution } from './harness.ts';

export const isFileInit = (init: Init | undefined): init is TensorFile =>
  typeof init === 'object' && 'file' in init;

export const seedFor = (seed: number, tensor: string): number =>
  mixSeed(seed, ...Buffer.from(tensor));

/** How the device draws a tensor's values; null where a function or a file gives them. */
export function distributionOf(spec: TensorSpec): Distribution | null {
  const { init } = spec;
  if (typeof init === 'function' || isFileInit(init)) return null;
  if (spec.dtype === 'bool' && (init === undefined || init === 'bits'))
    return { kind: 'integers', a: 0, b: 2 };
  if (init === undefined && !DTYPES[spec.dtype].float) {
    return spec.dtype.startsWith('u')
      ? { kind: 'integers', a: 0, b: 100 }
      : { kind: 'integers', a: -100, b: 100 };
  }
  if (init === undefined || init === 'normal') return { kind: 'normal', a: 0, b: 1 };
  if (init === 'zeros' || init === 'bits')
    return { kind: init === 'bits' ? init : 'constant', a: 0, b: 0 };
  if ('normal' in init)
    return { kind: 'normal', a: init.normal.mean ?? 0, b: init.normal.std ?? 1 };
  if ('uniform' in init) return { kind: 'uniform', a: init.uniform[0], b: init.uniform[1] };
  if ('integers' in init) return { kind: 'integers', a: init.integers[0], b: init.integers[1] };
  return { kind: 'constant', a: init.constant, b: 0 };
}

/** What filling an input needs. */
export interface Inputs {
  executor: Executor;
  operator: Operator;
  tensors: TensorSpecs;
}

/** The other inputs' values, each made only if it is asked for. `chain` is those that wait for it. */
function siblingsOf(task: Inputs, seed: number, chain: string[]): Record<string, Float64Array> {
  const siblings: Record<string, Float64Array> = {};
  for (const [name, spec] of Object.entries(task.tensors)) {
    if (!isInput(spec) || name === chain.at(-1)) continue;
    const get = lazy(() => {
      if (chain.includes(name))
        badDeclaration(
          task.operator,
          `tensors.${name}.init`,
          `depends on itself, through ${chain.at(-1)}`,
        );
      return decode(spec.dtype, gather(spec, inputBytes(task, name, seed, chain)));
    });
    Object.defineProperty(siblings, name, { get, enumerable: true });
  }
  return siblings;
}

/** An input's storage, on the host. */
export function inputBytes(
  task: Inputs,
  name: string,
  seed: number,
  chain: string[] = [],
): Uint8Array {
  const { backend } = task.executor;
  using memory = backend.allocate(sizeOf(task.tensors[name]!));
  fillInput(task, name, memory.address, seed, chain);
  return backend.read(memory.address, memory.bytes);
}

/** Fills one input. The same seed and name always give the same contents. */
export function fillInput(
  task: Inputs,
  name: string,
  address: Address,
  seed: number,
  chain: string[] = [],
): void {
  const { executor, operator } = task;
  const spec = task.tensors[name]!;
  const { init, dtype } = spec;
  const own = seedFor(seed, name);
  const type = { dtype, shape: logicalShape(spec) };
  if (typeof init === 'function') {
    const values = new Float64Array(countOf(type));
    const others = siblingsOf(task, seed, [...chain, name]);
    callDeclared(operator, `tensors.${name}.init`, () => init(values, seededRandom(own), others));
    executor.backend.write(address, scatter(spec, encode(dtype, values)));
  } else if (isFileInit(init)) {
    const stored = loadTensorAs(resolve(operator.directory, init.file), init.name ?? name, type);
    executor.backend.write(address, scatter(spec, stored));
  } else {
    executor.harness.fill({ ...spec, address }, distributionOf(spec)!, own);
  }
}
