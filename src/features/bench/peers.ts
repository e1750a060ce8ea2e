import { mapValues, remember, Scope } from '../../core/collections.ts';
import { fail, pick } from '../../core/errors.ts';
import { callDeclared, isOutput, sizeOf } from '../../core/tensors.ts';
import type { Backend } from '../../devices/backend.ts';
import { CudaBackend } from '../../devices/cuda/backend.ts';
import { Cublas } from '../../devices/cuda/cublas.ts';
import type { Executable } from '../../runtime/executable.ts';
import { PythonWorker, type StoredOutputs } from '../../runtime/python/python.ts';
import { type Oracle, only } from '../../runtime/reference.ts';
import type { Placed } from '../../runtime/tensors/harness.ts';
import { limitsOf } from '../../runtime/tensors/tolerance.ts';
import type { InputSets } from './input-sets.ts';
import type { Timeable } from './timer.ts';

export interface ReadyPeer extends Timeable {
  version: string;
  /** Whether its back-to-back launches overlap, as its captured graph shows. */
  overlaps: boolean;
  /** What it gave for the first input set. */
  outputs: Record<string, Placed>;
}

const libraries = new WeakMap<Backend, Cublas>();
const pythons = new Map<string, PythonWorker>();

function upload({ task }: InputSets, stored: StoredOutputs, scope: Scope): Record<string, Placed> {
  return mapValues(stored, ({ dtype, bytes }, name) => {
    const { address } = scope.use(task.executor.backend.allocate(bytes.length));
    task.executor.backend.write(address, bytes);
    return { address, dtype, shape: task.tensors[name]!.shape };
  });
}

/** Runs an executable once on the first set, and copies its outputs aside. */
export function firstOutputs(
  sets: InputSets,
  run: Executable['run'],
  scope: Scope,
): Record<string, Placed> {
  const { executor, tensors } = sets.task;
  sets.fill(({ role }) => role === 'inout');
  executor.watch(() => run(sets.addressesOf(0)));
  const outputs = mapValues(only(tensors, isOutput), (spec, name) => {
    const { address, bytes } = scope.use(executor.backend.allocate(sizeOf(spec)));
    executor.backend.copy(address, sets.addressesOf(0)[name]!, bytes);
    return { dtype: spec.dtype, shape: spec.shape, address };
  });
  sets.fill(({ role }) => role === 'inout');
  return outputs;
}

/** Readies a peer to race on the same inputs. It throws if the peer cannot run here. */
export async function preparePeer(name: string, sets: InputSets, scope: Scope): Promise<ReadyPeer> {
  const { executor, operator, shape, tensors } = sets.task;
  const { backend } = executor;
  const peer = pick(operator.peers ?? {}, name, `peer of ${operator.name}`);
  if ('cublas' in peer) {
    if (!(backend instanceof CudaBackend))
      fail('no-device', 'cuBLAS needs a GPU.', 'Run it with --device cuda.');
    const library = remember(libraries, backend, () => new Cublas(backend));
    const problem = callDeclared(operator, `peers.${name}`, () => peer.cublas(shape));
    const enqueue = library.gemm(problem, tensors);
    const ownSets = new Map(
      sets.all.map((given) => [given[problem.a], library.withOwnScales(problem, given, scope)]),
    );
    const run: Executable['run'] = (given) => enqueue(ownSets.get(given[problem.a])!);
    const outputs = firstOutputs(sets, run, scope);
    using twice = backend.record(() => [0, 1].map((set) => run(sets.addressesOf(set))));
    return {
      overlaps: twice.overlaps,
      ...sets.timeable({ run, scratch: {}, deterministic: true }, scope),
      version: library.version,
      outputs,
    };
  }
  const worker = remember(pythons, name, () => new PythonWorker());
  const { version, outputs } = await worker.load(
    operator,
    peer,
    shape,
    tensors,
    backend.torchName,
    sets.contents(),
  );
  return {
    version,
    overlaps: false,
    outputs: upload(sets, outputs, scope),
    prepare: (launches) => worker.prepare(launches),
    time: (replays, meanwhile) => worker.time(replays, meanwhile),
  };
}

/** The largest ‖a − b‖ / ‖b‖ over the outputs that both have. */
export function distance(
  { task }: InputSets,
  a: Record<string, Placed>,
  b: Record<string, Placed>,
): number | null {
  const errors = Object.entries(a).flatMap(([name, output]) => {
    const limits = limitsOf(task.operator, task.shape, task.tensors[name]!);
    return (
      (b[name] && task.executor.harness.compare(output, b[name], limits, 0).relativeError) ?? []
    );
  });
  return errors.length ? Number(Math.max(...errors).toPrecision(3)) : null;
}

/** Each set of outputs' distance from the reference, on the first input set. */
export function errorsAgainst(
  oracle: Oracle,
  sets: InputSets,
  outputs: Record<string, Placed>[],
): (number | null)[] {
  using scope = new Scope();
  const expected = oracle.expected(sets.seedOf(0), sets.addressesOf(0), scope);
  return outputs.map((own) => distance(sets, own, expected));
}
