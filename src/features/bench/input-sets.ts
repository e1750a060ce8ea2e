import { capabilitiesOf } from '../../core/capabilities.ts';
import { mapValues, Scope } from '../../core/collections.ts';
import { mixSeed, range, roundUp } from '../../core/numbers.ts';
import { isInput, sizeOf, workOf } from '../../core/tensors.ts';
import type { Habit, Memory, Recording } from '../../devices/backend.ts';
import type { Addresses } from '../../devices/program.ts';
import type { Executable } from '../../runtime/executable.ts';
import { scratchFor } from '../../runtime/executable.ts';
import { PythonRounds } from '../../runtime/python/rounds.ts';
import { only, type Task } from '../../runtime/reference.ts';
import { fillInput } from '../../runtime/tensors/inputs.ts';
import { ALIGNMENT, rotationOf } from './rotation.ts';
import type { Timeable } from './timer.ts';

export type CacheMode = 'cold' | 'hot';

const [MAX_SETS, FEW_SETS] = [512, 4];

/** A launcher's waits are left out of a graph. Anything else that it does beside launching cannot be in one. */
export const fitsGraph = (habits: Habit[]): boolean => habits.every((habit) => habit === 'waits');

/** Copies of a task's tensors, that launches take in turn. */
export class InputSets implements Disposable {
  /** The sets with different contents. A round is whole passes over so many. */
  readonly count: number;
  /** Those, and then their repeats at other addresses. */
  readonly all: Addresses[];
  /** `warm` is a problem so small that even the most sets fit in L2. */
  readonly cache: CacheMode | 'warm';
  readonly #scope: Scope;
  readonly #memory: Memory;
  readonly #evictor: Memory | undefined;

  constructor(
    readonly task: Task,
    mode: CacheMode,
    readonly seed: number,
  ) {
    const { backend } = task.executor;
    const { gpuTimes } = capabilitiesOf(backend.info);
    const { setBytes, distinct, repeats, evicts } = rotationOf(
      task.tensors,
      workOf(task.operator, task.shape),
      {
        l2Bytes: backend.target.l2Bytes,
        freeBytes: gpuTimes ? backend.freeBytes() : 0,
        mostSets: mode === 'hot' ? 1 : gpuTimes ? MAX_SETS : FEW_SETS,
      },
    );
    this.count = distinct;
    this.cache = mode === 'cold' && !evicts ? 'warm' : mode;

    using scope = new Scope();
    this.#memory = scope.use(backend.allocate(repeats * distinct * setBytes));
    let next = this.#memory.address;
    this.all = range(repeats * distinct).map(() =>
      mapValues(task.tensors, (spec) => {
        next += roundUp(sizeOf(spec), ALIGNMENT);
        return next - roundUp(sizeOf(spec), ALIGNMENT);
      }),
    );
    if (this.cache === 'cold' && gpuTimes)
      this.#evictor = scope.use(backend.allocate(2 * backend.target.l2Bytes));
    this.fill(isInput);
    backend.unpinCache();
    this.#scope = scope.move();
  }

  seedOf(set: number): number {
    return mixSeed(this.seed, 0x5e7, set);
  }

  addressesOf(set: number): Addresses {
    return this.all[set % this.count]!;
  }

  fill(wanted: typeof isInput): void {
    const names = Object.keys(only(this.task.tensors, wanted));
    if (!names.length) return;
    for (const set of range(this.count)) {
      for (const name of names) fillInput(this.task, name, this.all[set]![name]!, this.seedOf(set));
    }
    const { address, bytes } = this.#memory;
    const each = (bytes * this.count) / this.all.length;
    for (let offset = each; offset < bytes; offset += each)
      this.task.executor.backend.copy(address + offset, address, each);
  }

  /** Each set's inputs, read back one set at a time. */
  *contents(): Iterable<Record<string, Uint8Array>> {
    const { executor, tensors } = this.task;
    for (const addresses of this.all.slice(0, this.count)) {
      yield mapValues(only(tensors, isInput), (spec, name) =>
        executor.backend.read(addresses[name]!, sizeOf(spec)),
      );
    }
  }

  /** Earlier work leaves its mark on L2, and on the order in which blocks meet SMs. Neither may decide a time. */
  readonly #forget = (replay: number): void => {
    const { harness } = this.task.executor;
    if (replay === 0 && this.#evictor) harness.evict(this.#evictor);
    harness.stir();
  };

  /** An executable, ready to race over these sets for as long as `scope` lasts. */
  timeable(executable: Executable, scope: Scope): Timeable & { rounds?: PythonRounds } {
    const { executor } = this.task;
    const scratch = scratchFor(this.task, executable, scope);
    const sets = this.all.map((addresses) => ({ ...addresses, ...scratch }));
    // Python keeps what it returns for each set, so it gets no repeats.
    const rounds =
      executable.python &&
      scope.use(new PythonRounds(executable.python, sets.slice(0, this.count)));
    let recording: Pick<Recording, 'time'>;
    let launches = 0;
    return {
      rounds,
      prepare: (count) => {
        // In/out tensors go back to their first contents, which repeated launches carry far away.
        this.fill(({ role }) => role === 'inout');
        launches = count;
        if (rounds) {
          recording = rounds;
          return executor.watch(() => rounds.prepare(count), Math.min(count, this.count) + 2);
        }
        const enqueue = () => {
          for (let i = 0; i < count; i++) executable.run(sets[i % sets.length]!);
        };
        recording = scope.use(
          executor.backend.record(enqueue, !fitsGraph(executable.habits?.() ?? [])),
        );
      },
      time: (replays, meanwhile) =>
        executor.watch(
          () => recording.time(replays, meanwhile, this.#forget),
          Math.min(launches, this.count) + 1,
        ),
    };
  }

  [Symbol.dispose](): void {
    this.#scope[Symbol.dispose]();
  }
}
