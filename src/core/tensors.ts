import { bytesOf, DTYPE_NAMES, type Dtype, isDtype } from './dtypes.ts';
import { fail, KernelwrightError, messageOf } from './errors.ts';
import { product, sum } from './numbers.ts';
import type { Cost, Operator, Shape, TensorSpec, TensorSpecs } from './operator.ts';
import { formatPairs } from './shape.ts';
import type { MathUnit } from './tiers.ts';

export interface TensorType {
  dtype: Dtype;
  shape: readonly number[];
}

export const countOf = ({ shape }: Pick<TensorType, 'shape'>): number => product(shape);
export const sizeOf = (tensor: TensorType): number => countOf(tensor) * bytesOf(tensor.dtype);
export const isInput = ({ role }: TensorSpec): boolean => role === 'in' || role === 'inout';
export const isOutput = ({ role }: TensorSpec): boolean => role === 'out' || role === 'inout';

export function badDeclaration(operator: { name: string }, field: string, problem: string): never {
  const message = `In the declaration of ${operator.name}, ${field} ${problem}.`;
  return fail(
    'bad-declaration',
    message,
    `Correct ${field}. docs/declaring.md describes each field.`,
  );
}

/** Runs one of a declaration's functions, naming it if it throws. */
export function callDeclared<T>(operator: Operator, field: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    if (error instanceof KernelwrightError) throw error;
    const frames = error instanceof Error ? (error.stack ?? '').split('\n') : [];
    const frame = frames.find((line) => operator.file && line.includes(operator.file));
    const line = frame && /:(\d+):\d+\)?$/.exec(frame)?.[1];
    const where = line ? ` at ${operator.file}:${line}` : '';
    return badDeclaration(operator, field, `threw "${messageOf(error)}"${where}`);
  }
}

export function checkTensorType(operator: Operator, field: string, tensor: TensorType): void {
  if (!isDtype(tensor?.dtype)) {
    badDeclaration(operator, `${field}.dtype`, `must be one of ${DTYPE_NAMES.join(', ')}`);
  }
  if (!Array.isArray(tensor.shape) || tensor.shape.some((size) => typeof size !== 'number')) {
    badDeclaration(operator, `${field}.shape`, 'must be a list of numbers');
  }
}

const INITS = ['normal', 'zeros', 'bits', 'uniform', 'integers', 'constant', 'file'];

function validInit(init: TensorSpec['init']): boolean {
  if (init === undefined || typeof init === 'function') return true;
  if (typeof init === 'string') return INITS.slice(0, 3).includes(init);
  return init !== null && INITS.some((kind) => Object.hasOwn(init, kind));
}

/** The operator's tensors for a shape, validated. */
export function tensorSpecs(operator: Operator, shape: Shape): TensorSpecs {
  const specs = callDeclared(operator, 'tensors', () => operator.tensors(shape));
  if (!specs || typeof specs !== 'object') {
    badDeclaration(operator, 'tensors', 'must return an object of tensors by name');
  }
  for (const [name, spec] of Object.entries(specs)) {
    const field = `tensors.${name}`;
    checkTensorType(operator, field, spec);
    if (!['in', 'out', 'inout', 'scratch'].includes(spec.role)) {
      badDeclaration(operator, `${field}.role`, 'must be in, out, inout or scratch');
    }
    if (!validInit(spec.init)) {
      badDeclaration(operator, `${field}.init`, `must be a function or one of ${INITS.join(', ')}`);
    }
    if (spec.shape.some((size) => !Number.isSafeInteger(size) || size < 1)) {
      fail(
        'bad-shape',
        `The shape ${formatPairs(shape)} gives tensor ${name} of ${operator.name} the size [${spec.shape.join(', ')}].`,
        'Sizes must be whole numbers from 1 up: correct the shape, or `tensors` in the declaration.',
      );
    }
  }
  if (!Object.values(specs).some(isOutput)) {
    badDeclaration(operator, 'tensors', 'has no tensor with the role out or inout');
  }
  return specs;
}

export interface Work {
  flops: number | null;
  bytes: number;
  unit: MathUnit;
  tokens: number | null;
}

const UNITS: Partial<Record<Dtype, MathUnit>> = {
  f16: 'f16',
  bf16: 'f16',
  tf32: 'tf32',
  e4m3: 'e4m3',
};

/** The declared cost, with its defaults filled in. */
export function workOf(operator: Operator, shape: Shape): Work {
  const specs = Object.values(tensorSpecs(operator, shape));
  const cost: Cost = callDeclared(operator, 'cost', () => operator.cost?.(shape)) ?? {};
  const passes = (spec: TensorSpec) => Number(isInput(spec)) + Number(isOutput(spec));
  const units = specs.filter(isInput).map(({ dtype }) => UNITS[dtype]);
  return {
    flops: cost.flops ?? null,
    bytes: cost.bytes ?? sum(specs.map((spec) => sizeOf(spec) * passes(spec))),
    unit: cost.unit ?? units.find(Boolean) ?? 'f32',
    tokens: cost.tokens ?? null,
  };
}
