/** The jobs that every feature needs. */

import { recipeOf } from '../../core/candidate.ts';
import { mapValues, Scope } from '../../core/collections.ts';
import { isInput, sizeOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { buildFor } from '../../devices/open.ts';
import { compileRecipe } from '../../devices/program.ts';
import { loadCandidate, scratchFor } from '../executable.ts';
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

/** Runs each once on unguarded buffers of the exact size, for a sanitizer or a profiler to watch. */
export async function launch({ runs, seed }: { runs: Run[]; seed: number }, host: JobHost) {
  for (const run of runs) {
    using scope = new Scope();
    const task = await host.task(run);
    const { backend } = task.executor;
    const executable = loadCandidate(task, run.candidate);
    const addresses = mapValues(task.tensors, (spec, name) => {
      const { address } = scope.use(backend.allocate(sizeOf(spec)));
      if (isInput(spec)) fillInput(task, name, address, seed);
      return address;
    });
    Object.assign(addresses, scratchFor(task, executable, scope));
    backend.synchronize();
    backend.profiled(() => task.executor.watch(() => executable.run(addresses)));
  }
}
