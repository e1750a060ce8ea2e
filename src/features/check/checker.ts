import { capabilitiesOf } from '../../core/capabilities.ts';
import { mapValues, Scope } from '../../core/collections.ts';
import { bytesOf } from '../../core/dtypes.ts';
import type { Fault } from '../../core/faults.ts';
import { mixSeed } from '../../core/numbers.ts';
import { type isInput, isOutput, sizeOf, type TensorType } from '../../core/tensors.ts';
import type { Addresses } from '../../devices/program.ts';
import type { Executable } from '../../runtime/executable.ts';
import { fillScratch } from '../../runtime/executable.ts';
import { type Oracle, only, type Task } from '../../runtime/reference.ts';
import { GUARD_BYTES, GuardedBuffer } from '../../runtime/tensors/guarded.ts';
import type { Comparison } from '../../runtime/tensors/harness.ts';
import { fillInput } from '../../runtime/tensors/inputs.ts';
import { limitsOf } from '../../runtime/tensors/tolerance.ts';
import { mismatchFaults, overrunFault, vacuousFault } from './faults.ts';

export interface CheckOptions {
  seed: number;
  /** Sets of fresh inputs. Two are needed to catch an answer that was cached. */
  rounds?: number;
  /** Further runs on each set, which must give the same bits. */
  repeats?: number;
}

export interface Verdict {
  faults: Fault[];
  /** The largest ‖output − expected‖ / ‖expected‖ over outputs and rounds. */
  relativeError: number | null;
}

/** What outputs hold before a run. NaN in every float type, and unlike any NaN that a GPU makes. */
function poisonFor(type: TensorType, turn: number): number {
  return (bytesOf(type.dtype) === 1 ? [0xffff, 0x7f7f] : [0xfffa, 0xfffd])[turn % 2]!;
}

/**
 * Guards alternate between NaN, which spoils any result that reads it, and a finite number, which
 * any arithmetic changes. Each buffer has its own, so that copying one guard onto another shows.
 */
const guardFor = (buffer: number, turn: number) => (turn % 2 ? 0x4a01 : 0x7fc1) + (buffer % 48);

/** A task's buffers, each between guards. */
class GuardedRun implements Disposable {
  readonly addresses: Addresses;
  readonly #scope: Scope;
  readonly #types: Record<string, TensorType>;
  readonly #buffers: Record<string, GuardedBuffer>;

  constructor(
    readonly task: Task,
    readonly executable: Executable,
  ) {
    const { backend } = task.executor;
    using scope = new Scope();
    this.#types = { ...task.tensors, ...executable.scratch };
    this.#buffers = mapValues(this.#types, (type) =>
      scope.use(new GuardedBuffer(backend, sizeOf(type), GUARD_BYTES)),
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
    const { executor, operator, tensors } = this.task;
    for (const [name, spec] of Object.entries(tensors)) {
      if (spec.role === role)
        fillInput(executor, operator, name, spec, this.addresses[name]!, seed);
    }
  }

  /** Restores in/out tensors, poisons outputs and scratch space, and runs once. */
  run(seed: number, poison: number, reversed: boolean): void {
    const { executor, tensors } = this.task;
    const { backend } = executor;
    this.fill('inout', seed);
    for (const [name, type] of Object.entries(this.#types)) {
      const poisoned = tensors[name]
        ? tensors[name].role === 'out'
        : !this.executable.scratch[name]!.zeroed;
      if (poisoned) backend.fill(this.addresses[name]!, poisonFor(type, poison), sizeOf(type));
    }
    fillScratch(this.task, this.executable.scratch, this.addresses, seed);
    const run = () => executor.watch(() => this.executable.run(this.addresses));
    if (reversed) backend.inReverse(run);
    else run();
  }

  checksums(wanted: typeof isInput): Record<string, string> {
    const { executor, tensors } = this.task;
    return mapValues(only(tensors, wanted), (spec, name) =>
      executor.harness.checksum(this.addresses[name]!, sizeOf(spec)),
    );
  }

  overruns(): Fault[] {
    return Object.entries(this.#buffers).flatMap(([name, buffer]) => {
      const damage = buffer.damage();
      return damage ? [overrunFault(name, this.#types[name]!, damage)] : [];
    });
  }

  compare(
    oracle: Oracle,
    seed: number,
    poison: number,
  ): { faults: Fault[]; found: Record<string, Comparison> } {
    const { executor, operator, shape, tensors } = this.task;
    using scope = new Scope();
    const faults: Fault[] = [];
    const found = mapValues(oracle.expected(seed, this.addresses, scope), (expected, name) => {
      const spec = tensors[name]!;
      const limits = limitsOf(operator, shape, spec);
      const output = { ...spec, address: this.addresses[name]! };
      const comparison = executor.harness.compare(
        output,
        expected,
        limits,
        poisonFor(spec, poison),
      );
      faults.push(...mismatchFaults(name, spec, comparison, limits));
      return comparison;
    });
    return { faults, found };
  }

  [Symbol.dispose](): void {
    this.#scope[Symbol.dispose]();
  }
}

const isReadOnly: typeof isInput = ({ role }) => role === 'in';
const changedKeys = (a: Record<string, string>, b: Record<string, string>) =>
  Object.keys(a).filter((name) => a[name] !== b[name]);

function varyingFault(tensor: string, orderedThreads: boolean): Fault {
  const how = orderedThreads ? 'when threads run in the opposite order' : 'between runs';
  const message = `${tensor} changes ${how}, on the same inputs. Look for a missing barrier or state kept between launches; for floating-point atomics, declare the variant with deterministic: false.`;
  return { kind: 'nondeterministic', tensor, message };
}

/** One set of inputs: run, verify, repeat. `previous` is the last round's checksums. */
function checkRound(
  guarded: GuardedRun,
  oracle: Oracle,
  seed: number,
  round: number,
  repeats: number,
  previous: Record<string, string>,
) {
  const { deterministic } = guarded.executable;
  const { orderedThreads } = capabilitiesOf(guarded.task.executor.backend.info);
  guarded.paintGuards(round);
  guarded.fill('in', seed);
  const inputs = guarded.checksums(isReadOnly);
  const trespasses = (): Fault[] => [
    ...guarded.overruns(),
    ...changedKeys(inputs, guarded.checksums(isReadOnly)).map((tensor): Fault => {
      const message = `The input ${tensor} was overwritten. If that is meant, give it the role inout.`;
      return { kind: 'input-modified', tensor, message };
    }),
  ];
  const reversed = round % 2 === 1;
  guarded.run(seed, 0, reversed);
  const outputs = guarded.checksums(isOutput);
  const faults = trespasses();
  // A kernel that went where it should not may have spoiled what the reference is about to read.
  if (faults.length) guarded.fill('in', seed);
  const { faults: mismatches, found } = guarded.compare(oracle, seed, 0);
  for (const fault of mismatches) {
    if (fault.kind !== 'wrong-value' || previous[fault.tensor!] !== outputs[fault.tensor!])
      continue;
    fault.message +=
      ' It is the answer to the previous inputs: the kernel keeps state between launches.';
  }
  const result = (more: Fault[] = []) => ({
    faults: [...faults, ...more, ...mismatches],
    found,
    outputs,
  });
  if (faults.length) return result();

  for (let repeat = 1; repeat <= repeats; repeat++) {
    const poison = mismatches.length ? 0 : repeat;
    guarded.run(seed, poison, reversed !== (repeat % 2 === 1));
    const [varying] = changedKeys(outputs, guarded.checksums(isOutput));
    const late = trespasses();
    if (late.length) return result(late);
    if (!varying) continue;
    const again = mismatches.length ? [] : guarded.compare(oracle, seed, poison).faults;
    const skipped = again.some(({ kind }) => kind === 'unwritten');
    if (again.length || deterministic)
      return result(
        skipped || !deterministic ? again : [varyingFault(varying, orderedThreads), ...again],
      );
  }
  if (!mismatches.length || !deterministic) return result();

  guarded.paintGuards(round + 1);
  guarded.run(seed, 0, reversed);
  const [tensor] = changedKeys(outputs, guarded.checksums(isOutput));
  const message = `${tensor} depends on memory outside the tensors: the kernel reads beyond the end of one. --sanitize finds the line.`;
  return result(tensor ? [{ kind: 'out-of-bounds', tensor, message }] : []);
}

/** Runs the executable on fresh inputs and says what is wrong with it. Crashes and hangs are thrown. */
export function check(oracle: Oracle, executable: Executable, options: CheckOptions): Verdict {
  const { task } = oracle;
  const { orderedThreads } = capabilitiesOf(task.executor.backend.info);
  const { rounds = 2, repeats = orderedThreads ? 1 : 3 } = options;
  using guarded = new GuardedRun(task, executable);
  const history: Record<string, Comparison>[] = [];
  let previous = {};
  let faults: Fault[] = [];
  for (let round = 0; round < rounds && !faults.length; round++) {
    const outcome = checkRound(
      guarded,
      oracle,
      mixSeed(options.seed, round),
      round,
      repeats,
      previous,
    );
    history.push(outcome.found);
    ({ faults, outputs: previous } = outcome);
  }
  if (!faults.length && rounds > 1) faults = vacuousFaults(task, history);
  const errors = history.flatMap((found) =>
    Object.values(found).flatMap(({ relativeError }) => relativeError ?? []),
  );
  return {
    faults,
    relativeError: errors.length ? Number(Math.max(...errors).toPrecision(3)) : null,
  };
}

/** Outputs for which no round could have told zeros, or a slightly wrong answer, from the right one. */
function vacuousFaults(
  { operator, shape, tensors }: Task,
  history: Record<string, Comparison>[],
): Fault[] {
  return Object.entries(only(tensors, isOutput)).flatMap(([name, spec]) => {
    const zerosPass = !history.some((found) => found[name]!.zerosWouldFail);
    const nudgePasses = !history.some((found) => found[name]!.nudgeWouldFail);
    const proven = zerosPass ? spec.mayBeZero : !nudgePasses;
    return proven ? [] : [vacuousFault(name, zerosPass, limitsOf(operator, shape, spec))];
  });
}
