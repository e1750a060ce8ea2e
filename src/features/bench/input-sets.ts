import { capabilitiesOf } from '../../core/capabilities.ts';
import { mapValues, Scope } from '../../core/collections.ts';
import { clamp, mixSeed, range, roundUp, sum } from '../../core/numbers.ts';
import { isInput, sizeOf } from '../../core/tensors.ts';
import type { Habit, Memory, Recording } from '../../devices/backend.ts';
import type { Addresses } from '../../devices/program.ts';
import type { Executable } from '../../runtime/executable.ts';
import { scratchFor } from '../../runtime/executable.ts';
import { PythonRounds } from '../../runtime/python/rounds.ts';
import { only, type Task } from '../../runtime/reference.ts';
import { fillInput } from '../../runtime/tensors/inputs.ts';
import type { Timeable } from './timer.ts';

export type CacheMode = 'cold' | 'hot';

const [MAX_SETS, FEW_SETS] = [512, 4];
const ALIGNMENT = 1024;

/** A launcher's waits are left out of a graph. Anything else that it does beside launching cannot be in one. */
export const fitsGraph = (habits: Habit[]): boolean => habits.every((habit) => habit === 'waits');

/** Copies of a task's tensors, with different contents, that launches take in turn. */
export class InputSets implements Disposable {
  readonly count: number;
  /** `warm` is a problem so small that even the most sets fit in L2. */
  readonly cache: CacheMode | 'warm';
  readonly #scope: Scope;
  readonly #sets: Addresses[];
  readonly #evictor: Memory | undefined;

  constructor(
    readonly task: Task,
    mode: CacheMode,
    readonly seed: number,
  ) {
    const { backend } = task.executor;
    const inputBytes = sum(Object.values(only(task.tensors, isInput)).map(sizeOf));
    const setBytes = sum(
      Object.values(task.tensors).map((spec) => roundUp(sizeOf(spec), ALIGNMENT)),
    );
    // Where outputs dwarf inputs, writing them is what evicts.
    const evicting = Math.max(inputBytes, setBytes / 4);
    const needed = Math.floor((2 * backend.target.l2Bytes) / evicting) + 1;
    this.count =
      mode === 'hot'
        ? 1
        : clamp(needed, 1, capabilitiesOf(backend.info).gpuTimes ? MAX_SETS : FEW_SETS);
    this.cache = mode === 'cold' && this.count < needed ? 'warm' : mode;

    using scope = new Scope();
    let next = scope.use(backend.allocate(this.count * setBytes)).address;
    this.#sets = range(this.count).map(() =>
      mapValues(task.tensors, (spec) => {
        next += roundUp(sizeOf(spec), ALIGNMENT);
        return next - roundUp(sizeOf(spec), ALIGNMENT);
      }),
    );
    if (this.cache === 'cold' && capabilitiesOf(backend.info).gpuTimes)
      this.#evictor = scope.use(backend.allocate(2 * backend.target.l2Bytes));
    this.fill(isInput);
    backend.unpinCache();
    this.#scope = scope.move();
  }

  seedOf(set: number): number {
    return mixSeed(this.seed, 0x5e7, set);
  }

  addressesOf(set: number): Addresses {
    return this.#sets[set % this.count]!;
  }

  fill(wanted: typeof isInput): void {
    const { tensors } = this.task;
    for (const [set, addresses] of this.#sets.entries()) {
      for (const name of Object.keys(only(tensors, wanted))) {
        fillInput(this.task, name, addresses[name]!, this.seedOf(set));
      }
    }
  }

  /** Each set's inputs, read back one set at a time. */
  *contents(): Iterable<Record<string, Uint8Array>> {
    const { executor, tensors } = this.task;
    for (const addresses of this.#sets) {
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
    const sets = this.#sets.map((addresses) => ({ ...addresses, ...scratch }));
    const rounds = executable.python && scope.use(new PythonRounds(executable.python, sets));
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
