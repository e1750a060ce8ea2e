import { resolve } from 'node:path';
import { DTYPES, encode } from '../../core/dtypes.ts';
import { mixSeed, seededRandom } from '../../core/numbers.ts';
import type { Init, Operator, TensorFile, TensorSpec } from '../../core/operator.ts';
import { callDeclared, countOf } from '../../core/tensors.ts';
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

/** Fills one input. The same seed and name always give the same contents. */
export function fillInput(
  executor: Executor,
  operator: Operator,
  name: string,
  spec: TensorSpec,
  address: Address,
  seed: number,
): void {
  const { init } = spec;
  const own = seedFor(seed, name);
  if (typeof init === 'function') {
    const values = new Float64Array(countOf(spec));
    callDeclared(operator, `tensors.${name}.init`, () => init(values, seededRandom(own)));
    executor.backend.write(address, encode(spec.dtype, values));
  } else if (isFileInit(init)) {
    executor.backend.write(
      address,
      loadTensorAs(resolve(operator.directory, init.file), init.name ?? name, spec),
    );
  } else {
    executor.harness.fill({ ...spec, address }, distributionOf(spec)!, own);
  }
}
