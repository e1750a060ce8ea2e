import { mapValues, maxBy } from './collections.ts';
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

/** Refuses a field that is not among `known`, so that a misspelt one is never dropped in silence. */
export function checkFields(
  operator: Operator,
  field: string,
  given: unknown,
  known: readonly string[],
): void {
  if (typeof given !== 'object' || given === null) return;
  const stranger = Object.keys(given).find((key) => !known.includes(key));
  if (stranger)
    badDeclaration(operator, `${field}.${stranger}`, `is not a known field (${known.join(', ')})`);
}

const TENSOR_FIELDS = [
  'role',
  'dtype',
  'shape',
  'strides',
  'init',
  'tolerance',
  'allowNaN',
  'mayBeZero',
];

/** A strided tensor as the flat storage that it spans, which is what gets allocated. */
function asStorage(operator: Operator, field: string, spec: TensorSpec): TensorSpec {
  const { strides, ...rest } = spec;
  if (!strides) return spec;
  const { shape } = spec;
  if (
    strides.length !== shape.length ||
    strides.some((step) => !Number.isSafeInteger(step) || step < 0)
  )
    badDeclaration(
      operator,
      `${field}.strides`,
      `must list ${shape.length} whole numbers from 0 up, one for each axis`,
    );
  const span = 1 + sum(shape.map((size, axis) => (size - 1) * strides[axis]!));
  if (isOutput(spec) && span < countOf(spec))
    badDeclaration(operator, `${field}.strides`, 'put two elements of an output in one place');
  return { ...rest, shape: [span], view: { shape, strides } };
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
    checkFields(operator, field, spec, TENSOR_FIELDS);
    checkFields(operator, `${field}.tolerance`, spec.tolerance, ['rtol', 'scaleTol', 'atol']);
    if (typeof spec.init === 'object') {
      const kind = INITS.find((key) => Object.hasOwn(spec.init as object, key))!;
      checkFields(operator, `${field}.init`, spec.init, kind === 'file' ? [kind, 'name'] : [kind]);
      if ('normal' in spec.init)
        checkFields(operator, `${field}.init.normal`, spec.init.normal, ['mean', 'std']);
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
  return mapValues(specs, (spec, name) => asStorage(operator, `tensors.${name}`, spec));
}

export interface Work {
  flops: number | null;
  bytes: number;
  unit: MathUnit;
  /** Whether its largest input holds integers, which may be packed down to 4 bits. */
  hasIntegers: boolean;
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
  checkFields(operator, 'cost()', cost, ['flops', 'bytes', 'unit', 'tokens']);
  const passes = (spec: TensorSpec) => Number(isInput(spec)) + Number(isOutput(spec));
  const units = specs.filter(isInput).map(({ dtype }) => UNITS[dtype]);
  return {
    flops: cost.flops ?? null,
    bytes:
      cost.bytes ??
      sum(
        specs.map(
          (spec) => Math.min(sizeOf(spec), sizeOf({ ...spec, ...spec.view })) * passes(spec),
        ),
      ),
    unit: cost.unit ?? units.find(Boolean) ?? 'f32',
    hasIntegers: /^[iu]\d/.test(maxBy(specs.filter(isInput), sizeOf)?.dtype ?? ''),
    tokens: cost.tokens ?? null,
  };
}
