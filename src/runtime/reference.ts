import { resolve } from 'node:path';
import { checkPlan, type Recipe, separateScratch } from '../core/candidate.ts';
import { mapValues, remember, Scope } from '../core/collections.ts';
import { bytesIn, DTYPES, type Dtype, decode } from '../core/dtypes.ts';
import { fail, hasCode } from '../core/errors.ts';
import { product, sum } from '../core/numbers.ts';
import type {
  FileReference,
  HostReference,
  KernelReference,
  Operator,
  Shape,
  TensorSpecs,
} from '../core/operator.ts';
import { gather, logicalShape, scatter } from '../core/strides.ts';
import {
  badDeclaration,
  callDeclared,
  checkFields,
  countOf,
  isInput,
  isOutput,
  sizeOf,
  workOf,
} from '../core/tensors.ts';
import type { Target } from '../core/tiers.ts';
import { type Addresses, allocateScratch, Program } from '../devices/program.ts';
import { loadTensor } from '../formats/tensor-files.ts';
import type { Executor } from './executor.ts';
import { runPythonReference } from './python/python.ts';
import type { Placed } from './tensors/harness.ts';
import { fillInput, inputBytes } from './tensors/inputs.ts';

/** An operator's shape on a device. */
export interface Task {
  executor: Executor;
  operator: Operator;
  shape: Shape;
  /** Without scratch space. */
  tensors: TensorSpecs;
}

export type ReferenceKind = 'host' | 'device' | 'files' | 'python';

type Answers = Record<string, { dtype: Dtype; bytes: Uint8Array }>;

/** Beyond either, a device reference takes the host's place. */
const [HOST_FLOPS, HOST_ELEMENTS] = [2e7, 1e6];
const MOST_HOST_ELEMENTS = 2 ** 29;
const REMEMBERED_BYTES = 1 << 30;
/** How many times the limit for one kernel run a reference kernel may take. */
const REFERENCE_PATIENCE = 10;

export const only = (tensors: TensorSpecs, wanted: typeof isInput): TensorSpecs =>
  Object.fromEntries(Object.entries(tensors).filter(([, spec]) => wanted(spec)));

export function referenceRecipe(
  operator: Operator,
  reference: KernelReference<Shape>,
  shape: Shape,
  tensors: TensorSpecs,
  target: Target,
): Recipe {
  const typed = mapValues(tensors, (spec) => ({
    ...spec,
    dtype: (isOutput(spec) && DTYPES[spec.dtype].float && reference.precision) || spec.dtype,
  }));
  const result = callDeclared(operator, 'reference.plan', () => reference.plan(shape, {}, target));
  const planned = separateScratch(typed, checkPlan(operator, 'reference.plan', result, typed));
  return {
    source: reference.source,
    defines: reference.defines?.(shape) ?? {},
    includeDirs: [],
    flags: [],
    ...planned,
  };
}

/**
 * The right answers for a task. They reach the device only after the kernel under test has run,
 * and are wiped before it runs again, so it can never copy them.
 */
export class Oracle {
  readonly kind: ReferenceKind;
  readonly #kernel: KernelReference<Shape> | undefined;
  readonly #remembered = new Map<number, Answers>();
  #program: Program | undefined;

  constructor(
    readonly task: Task,
    force?: 'host' | 'device',
  ) {
    const { operator, shape, tensors } = task;
    const { reference, deviceReference } = operator;
    const large =
      (workOf(operator, shape).flops ?? 0) > HOST_FLOPS ||
      sum(Object.values(tensors).map(countOf)) > HOST_ELEMENTS;
    if ('source' in reference) this.#kernel = reference;
    else if (force ? force === 'device' : large) this.#kernel = deviceReference;
    if (this.#kernel) this.kind = 'device';
    else
      this.kind =
        typeof reference === 'function' ? 'host' : 'files' in reference ? 'files' : 'python';
  }

  /** `inputs` must hold what `seed` gives; in/out tensors need not. The answers last as long as `scope`. */
  expected(seed: number, inputs: Addresses, scope: Scope): Record<string, Placed> {
    const { backend } = this.task.executor;
    const place = (name: string, dtype: Dtype): Placed => {
      const type = { dtype, shape: this.task.tensors[name]!.shape };
      const { address, bytes } = scope.use(backend.allocate(sizeOf(type)));
      scope.use({ [Symbol.dispose]: () => wipe(this.task.executor, address, bytes) });
      return { ...type, address };
    };
    if (this.#kernel) return this.#runKernel(this.#kernel, seed, inputs, place);
    const held = [...this.#remembered.values()].flatMap((answers) => Object.values(answers));
    if (sum(held.map(({ bytes }) => bytes.length)) > REMEMBERED_BYTES) this.#remembered.clear();
    const answers = remember(this.#remembered, seed, () => this.#answer(seed));
    return mapValues(answers, ({ dtype, bytes }, name) => {
      const placed = place(name, dtype);
      backend.write(placed.address, bytes);
      return placed;
    });
  }

  #answer(seed: number): Answers {
    const { operator, shape, tensors } = this.task;
    const { reference } = operator;
    if ('files' in reference) return this.#readFiles(reference);
    if (sum(Object.values(tensors).map(countOf)) > MOST_HOST_ELEMENTS) {
      const message = `This shape of ${operator.name} has too many elements for a reference on the host.`;
      fail('bad-shape', message, 'Use a smaller shape, or declare a deviceReference.');
    }
    const stored = mapValues(only(tensors, isInput), (_, name) =>
      inputBytes(this.task, name, seed),
    );
    if ('python' in reference)
      return runPythonReference(operator, reference, shape, tensors, stored);
    const values = mapValues(tensors, (spec, name) =>
      stored[name]
        ? decode(spec.dtype, gather(spec, stored[name]))
        : new Float64Array(product(logicalShape(spec))),
    );
    const result: unknown = callDeclared(operator, 'reference', () =>
      (reference as HostReference<Shape>)(values, shape),
    );
    if (result instanceof Promise) badDeclaration(operator, 'reference', 'must not be async');
    return mapValues(only(tensors, isOutput), (spec, name) => ({
      dtype: 'f64',
      bytes: scatter(spec, bytesIn(values[name]!)),
    }));
  }

  #readFiles({ files }: FileReference<Shape>): Answers {
    const { operator, shape, tensors } = this.task;
    const named =
      typeof files === 'function'
        ? callDeclared(operator, 'reference.files', () => files(shape))
        : files;
    return mapValues(only(tensors, isOutput), (spec, name) => {
      const entry = typeof named === 'string' ? named : named[name];
      checkFields(operator, `reference.files.${name}`, entry, ['file', 'name']);
      if (!entry)
        badDeclaration(
          operator,
          `reference.files.${name}`,
          'is missing: every output needs a file',
        );
      const { file, name: key = name } = typeof entry === 'string' ? { file: entry } : entry;
      const { dtype, bytes } = loadTensor(
        resolve(operator.directory, file),
        key,
        logicalShape(spec),
      );
      return { dtype, bytes: scatter(spec, bytes) };
    });
  }

  #runKernel(
    reference: KernelReference<Shape>,
    seed: number,
    inputs: Addresses,
    place: (name: string, dtype: Dtype) => Placed,
  ) {
    const { executor, operator, shape, tensors } = this.task;
    const { backend, harness } = executor;
    this.#program ??= new Program(
      backend,
      referenceRecipe(operator, reference, shape, tensors, backend.target),
    );
    const typed = this.#program.recipe.tensors;
    const answers = mapValues(only(tensors, isOutput), (spec, name) => {
      const placed = place(name, typed[name]!.dtype);
      if (spec.role === 'out') backend.fill(placed.address, 0xffff, sizeOf(placed));
      else if (placed.dtype === spec.dtype) fillInput(this.task, name, placed.address, seed);
      else {
        using initial = backend.allocate(sizeOf(spec));
        fillInput(this.task, name, initial.address, seed);
        harness.widen({ ...spec, address: initial.address }, placed.address);
        backend.synchronize();
      }
      return placed;
    });
    using scope = new Scope();
    const addresses = {
      ...inputs,
      ...mapValues(answers, ({ address }) => address),
      ...allocateScratch(backend, this.#program.recipe.plan.scratch, scope),
    };
    try {
      executor.watch(
        () => this.#program!.run(addresses),
        REFERENCE_PATIENCE,
        'The reference kernel',
      );
    } catch (error) {
      if (!hasCode(error, 'kernel-fault')) throw error;
      fail(
        'bad-declaration',
        `In the reference of ${operator.name}: ${error.message}`,
        'Correct the reference kernel or its plan.',
      );
    }
    return answers;
  }
}

function wipe({ backend }: Executor, address: number, bytes: number): void {
  try {
    backend.fill(address, 0, bytes);
    backend.synchronize();
  } catch {
    // The context is lost, and its memory with it. The first error is the one to report.
  }
}
