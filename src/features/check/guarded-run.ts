import { mapValues, Scope } from '../../core/collections.ts';
import { bytesIn, bytesOf, DTYPES } from '../../core/dtypes.ts';
import type { Fault } from '../../core/faults.ts';
import type { TensorSpec } from '../../core/operator.ts';
import { gather, scatter } from '../../core/strides.ts';
import { type isInput, sizeOf, type TensorType } from '../../core/tensors.ts';
import type { WatchedTensor } from '../../devices/backend.ts';
import type { Addresses } from '../../devices/program.ts';
import type { Executable } from '../../runtime/executable.ts';
import { fillScratch } from '../../runtime/executable.ts';
import { type Oracle, only, type Task } from '../../runtime/reference.ts';
import { GUARD_BYTES, GuardedBuffer } from '../../runtime/tensors/guarded.ts';
import type { Comparison, Placed } from '../../runtime/tensors/harness.ts';
import { fillInput, inputBytes } from '../../runtime/tensors/inputs.ts';
import { defaultTolerance, type Limits, limitsOf } from '../../runtime/tensors/tolerance.ts';
import { mismatchFaults, overrunFault } from './faults.ts';

/** What outputs and scratch space hold before a run: a 16-bit pattern, and one for types of a single byte. */
export const GARBAGE = {
  /** NaN in every float type, and unlike any NaN that a GPU makes. */
  nan: [0xfffa, 0xffff],
  otherNan: [0xfffd, 0x7f7f],
  zero: [0, 0],
  small: [0x3c3c, 0x3c3c],
  large: [0x7b7b, 0x7b7b],
  negative: [0xfbfb, 0xfbfb],
} as const;

export type Garbage = keyof typeof GARBAGE;

const patternOf = (type: TensorType, garbage: Garbage): number =>
  GARBAGE[garbage][bytesOf(type.dtype) === 1 ? 1 : 0];

/** The formats that kernels commonly round an intermediate to, finest first. */
const INTERMEDIATES = ['f16', 'bf16'] as const;

/**
 * Guards alternate between NaN, which spoils any result that reads it, and a finite number, which
 * any arithmetic changes. Each buffer has its own, so that copying one guard onto another shows.
 */
const guardFor = (buffer: number, turn: number) => (turn % 2 ? 0x4a01 : 0x7fc1) + (buffer % 48);

/** A task's buffers, each between guards. The analysis needs none: it knows each buffer's bounds. */
export class GuardedRun implements Disposable {
  readonly addresses: Addresses;
  readonly #scope: Scope;
  readonly #types: Record<string, TensorType>;
  readonly #buffers: Record<string, GuardedBuffer>;

  constructor(
    readonly task: Task,
    readonly executable: Executable,
    guardBytes = GUARD_BYTES,
  ) {
    const { backend } = task.executor;
    using scope = new Scope();
    this.#types = { ...task.tensors, ...executable.scratch };
    this.#buffers = mapValues(this.#types, (type) =>
      scope.use(new GuardedBuffer(backend, sizeOf(type), guardBytes)),
    );
    this.addresses = mapValues(this.#buffers, ({ address }) => address);
    for (const [name, spec] of Object.entries(executable.scratch)) {
      if (spec.zeroed) backend.fill(this.addresses[name]!, 0, sizeOf(spec));
    }
    this.#scope = scope.move();
  }

  paintGuards(turn: number): void {
    for (const [i, buffer] of Object.values(this.#buffers).entries())
      buffer.paint(guardFor(i, turn));
  }

  fill(role: 'in' | 'inout', seed: number): void {
    for (const [name, spec] of Object.entries(this.task.tensors)) {
      if (spec.role === role) fillInput(this.task, name, this.addresses[name]!, seed);
    }
  }

  #holdsGarbage(name: string): boolean {
    const scratch = this.executable.scratch[name];
    return scratch ? !scratch.zeroed && !scratch.init : this.task.tensors[name]!.role === 'out';
  }

  /** Restores in/out tensors, and fills outputs and scratch space with garbage. */
  prepare(seed: number, garbage: Garbage): void {
    this.fill('inout', seed);
    for (const [name, type] of Object.entries(this.#types)) {
      if (this.#holdsGarbage(name))
        this.task.executor.backend.fill(
          this.addresses[name]!,
          patternOf(type, garbage),
          sizeOf(type),
        );
    }
    fillScratch(this.task, this.executable.scratch, this.addresses, seed);
  }

  run(seed: number, garbage: Garbage, reversed = false): void {
    const { executor } = this.task;
    this.prepare(seed, garbage);
    const run = () => executor.watch(() => this.executable.run(this.addresses));
    if (reversed) executor.backend.inReverse(run);
    else run();
  }

  watched(): WatchedTensor[] {
    return Object.entries(this.#types).map(([name, { dtype, shape }]) => ({
      name,
      dtype,
      shape,
      address: this.addresses[name]!,
      written: !this.#holdsGarbage(name),
    }));
  }

  checksums(wanted: typeof isInput): Record<string, string> {
    const { executor, tensors } = this.task;
    using scope = new Scope();
    return mapValues(only(tensors, wanted), (spec, name) => {
      const placed = this.#dense(spec, { ...spec, address: this.addresses[name]! }, scope);
      return executor.harness.checksum(placed.address, sizeOf(placed));
    });
  }

  overruns(): Fault[] {
    return Object.entries(this.#buffers).flatMap(([name, buffer]) => {
      const damage = buffer.damage();
      return damage ? [overrunFault(name, this.#types[name]!, damage)] : [];
    });
  }

  /** A strided tensor's elements, in row-major order. */
  #dense(spec: TensorSpec, placed: Placed, scope: Scope): Placed {
    if (!spec.view) return placed;
    const { backend } = this.task.executor;
    const elements = gather(spec, backend.read(placed.address, sizeOf(placed)));
    const { address } = scope.use(backend.allocate(elements.length));
    backend.write(address, elements);
    return { dtype: placed.dtype, shape: spec.view.shape, address };
  }

  #gapFaults(name: string, spec: TensorSpec, seed: number, garbage: Garbage): Fault[] {
    if (!spec.view) return [];
    const now = this.task.executor.backend.read(this.addresses[name]!, sizeOf(spec));
    const before =
      spec.role === 'inout'
        ? inputBytes(this.task, name, seed)
        : Buffer.alloc(now.length, bytesIn(Uint16Array.of(patternOf(spec, garbage))));
    const at = scatter(spec, gather(spec, now), before).findIndex((byte, i) => byte !== now[i]);
    if (at < 0) return [];
    const message = `Wrote between the elements of ${name}, at offset ${Math.floor(at / bytesOf(spec.dtype))}. Its strides are [${spec.view.strides.join(', ')}].`;
    return [{ kind: 'out-of-bounds', tensor: name, message }];
  }

  /** Says so where the answer would pass as that of a coarser format. */
  #roundingHint(output: Placed, expected: Placed, limits: Limits): string {
    const { dtype } = output;
    if (!DTYPES[dtype].float) return '';
    for (const format of INTERMEDIATES) {
      const slack = (bytesOf(dtype) > 2 ? 1 : 2) * defaultTolerance(format).rtol;
      if (slack <= limits.rtol) continue;
      const loose = { ...limits, rtol: slack, scaleTol: slack };
      if (this.task.executor.harness.compare(output, expected, loose, GARBAGE.nan[0]).wrong)
        continue;
      return ` The miss is the size of a rounding to ${format}${format === 'f16' ? ' or tf32' : ''}. If the kernel rounds an intermediate on purpose, do the same in the reference with roundTo('${format}', value), or declare tolerance: { rtol: ${slack}, scaleTol: ${slack} }.`;
    }
    return '';
  }

  /** `adjust` changes an output's limits, for inputs that are harder than the declared ones. */
  compare(
    oracle: Oracle,
    seed: number,
    garbage: Garbage,
    adjust: (limits: Limits, name: string) => Limits | null = (limits) => limits,
  ): { faults: Fault[]; found: Record<string, Comparison> } {
    const { executor, operator, shape, tensors } = this.task;
    using scope = new Scope();
    const faults: Fault[] = [];
    const found: Record<string, Comparison> = {};
    for (const [name, answer] of Object.entries(oracle.expected(seed, this.addresses, scope))) {
      const spec = tensors[name]!;
      const limits = adjust(limitsOf(operator, shape, spec), name);
      if (!limits) continue;
      const output = this.#dense(spec, { ...spec, address: this.addresses[name]! }, scope);
      const expected = this.#dense(spec, answer, scope);
      found[name] = executor.harness.compare(output, expected, limits, patternOf(spec, garbage));
      const own = mismatchFaults(name, output, found[name], limits);
      const wrong = own.find(({ kind }) => kind === 'wrong-value');
      if (wrong) wrong.message += this.#roundingHint(output, expected, limits);
      faults.push(...this.#gapFaults(name, spec, seed, garbage), ...own);
    }
    return { faults, found };
  }

  [Symbol.dispose](): void {
    this.#scope[Symbol.dispose]();
  }
}
