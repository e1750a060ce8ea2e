/** The jobs that every feature needs. */

import { recipeOf } from '../../core/candidate.ts';
import { mapValues, Scope } from '../../core/collections.ts';
import { isInput, sizeOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { buildFor } from '../../devices/open.ts';
import { type Addresses, compileRecipe } from '../../devices/program.ts';
import { type Executable, loadCandidate, scratchFor } from '../executable.ts';
import type { Task } from '../reference.ts';
import { fillInput } from '../tensors/inputs.ts';
import type { JobHost } from './host.ts';
import type { Run } from './protocol.ts';

export { countDevices } from '../../devices/cuda/driver.ts';

export function open(_: undefined, host: JobHost) {
  const { backend, fallback } = host.opened();
  return { info: backend.info, target: backend.target, fallback };
}

/** Compiles into the cache. It needs no device. */
export async function build(
  input: Run & { target: Target; driverMajor?: number; analysed?: boolean },
  host: JobHost,
) {
  const { target } = input;
  const recipe = recipeOf(await host.operator(input), input.candidate, input.shape, target);
  if (recipe.python) return [];
  const launches = compileRecipe(recipe, (request) => ({
    build: buildFor(
      input.analysed ? { ...request, analysed: true } : request,
      target,
      input.driverMajor,
    ),
  }));
  return launches.map(({ launch, kernel, module: { build } }) => ({
    launch: { ...launch, args: [] },
    symbol: kernel.symbol,
    resources: kernel.resources,
    binary: build.binary,
    sources: Object.keys(build.sources),
    compiler: build.compiler,
    log: build.log,
  }));
}

/** Unguarded buffers of the exact size, with the inputs filled. */
function buffersFor(task: Task, executable: Executable, seed: number, scope: Scope): Addresses {
  const { backend } = task.executor;
  const addresses = mapValues(task.tensors, (spec, name) => {
    const { address } = scope.use(backend.allocate(sizeOf(spec)));
    if (isInput(spec)) fillInput(task, name, address, seed);
    return address;
  });
  Object.assign(addresses, scratchFor(task, executable, scope));
  backend.synchronize();
  return addresses;
}

/** Runs each once, for a sanitizer or a profiler to watch. */
export async function launch({ runs, seed }: { runs: Run[]; seed: number }, host: JobHost) {
  for (const run of runs) {
    using scope = new Scope();
    const task = await host.task(run);
    const { executor } = task;
    const executable = loadCandidate(task, run.candidate);
    const addresses = buffersFor(task, executable, seed, scope);
    if (executable.python) executable.python.run(addresses, true);
    else executor.backend.profiled(() => executor.watch(() => executable.run(addresses)));
  }
}

/** How much the driver's free memory falls for one run, with its tensors and scratch. */
export async function memory({ run, seed }: { run: Run; seed: number }, host: JobHost) {
  using scope = new Scope();
  const task = await host.task(run);
  const { executor } = task;
  const before = executor.backend.freeBytes();
  const executable = loadCandidate(task, run.candidate);
  const addresses = buffersFor(task, executable, seed, scope);
  executor.watch(() => executable.run(addresses));
  return before - executor.backend.freeBytes();
}
