/** What a worker can be asked to do. Inputs and results are plain JSON. */

import { buildFacts, type MeasureOptions, measure } from '../bench/measure.ts';
import { type CheckOptions, check } from '../check/checker.ts';
import { fillInput } from '../check/inputs.ts';
import { Oracle } from '../check/reference.ts';
import { stationOn, type Watchdog } from '../check/station.ts';
import { loadCandidate, taskOf } from '../check/task.ts';
import { recipeOf } from '../core/candidate.ts';
import { lazy, mapValues, remember, Scope } from '../core/collections.ts';
import type { Operator } from '../core/operator.ts';
import { isInput, sizeOf } from '../core/tensors.ts';
import type { Target } from '../core/tiers.ts';
import { buildForHost } from '../devices/cpu/compiler.ts';
import { CudaBackend } from '../devices/cuda/backend.ts';
import { buildCubin } from '../devices/cuda/compiler.ts';
import { countDevices } from '../devices/cuda/driver.ts';
import { openBackend } from '../devices/open.ts';
import { allocateScratch, compileRecipe } from '../devices/program.ts';
import {
  compileProbe,
  type ProbeOptions,
  runProbe,
  surveyDriver,
  surveyLibrary,
} from '../doctor/native.ts';
import { loadOperator } from '../operators/load.ts';
import type { TraceOptions } from '../trace/recorder.ts';
import { Screener, type ScreenOptions } from '../tune/screen.ts';
import type { Run } from './protocol.ts';

export function createJobs(device: string | undefined, watchdog: Watchdog) {
  const opened = lazy(() => openBackend(device));
  const station = lazy(() => stationOn(opened().backend, watchdog));
  const operators = new Map<string, Promise<Operator>>();
  const operatorOf = (reference: string) =>
    remember(operators, reference, () => loadOperator(reference));
  const taskFor = async (run: Omit<Run, 'candidate'>) =>
    taskOf(station(), await operatorOf(run.operator), run.shape);

  const entrantsOf = (runs: Run[]) =>
    Promise.all(runs.map(async (run) => ({ task: await taskFor(run), candidate: run.candidate })));

  /** The last shape's oracle stays, so that its variants share one computation of the reference. */
  let last: { key: string; oracle: Oracle } | undefined;
  async function oracleFor(run: Omit<Run, 'candidate'>): Promise<Oracle> {
    const key = JSON.stringify([run.operator, run.shape]);
    if (last?.key !== key) last = { key, oracle: new Oracle(await taskFor(run)) };
    return last.oracle;
  }

  let screener: Screener | undefined;

  return {
    countGpus: countDevices,
    surveyDriver,
    surveyLibrary,
    compileProbe,
    probe: (options: ProbeOptions) => runProbe(opened().backend, options),

    async screen(input: Run & ScreenOptions) {
      const oracle = await oracleFor(input);
      if (screener?.oracle !== oracle) {
        screener?.[Symbol.dispose]();
        screener = undefined;
        screener = new Screener(oracle, input);
      }
      return screener.screen(input.candidate, input);
    },

    open() {
      const { backend, fallback } = opened();
      return { info: backend.info, target: backend.target, fallback };
    },

    /** Compiles into the cache. It needs no device. */
    async build(input: Run & { target: Target; driverMajor?: number }) {
      const { target } = input;
      const recipe = recipeOf(
        await operatorOf(input.operator),
        input.candidate,
        input.shape,
        target,
      );
      const launches = compileRecipe(recipe, (request) => ({
        build:
          target.arch === 'cpu'
            ? buildForHost(request)
            : buildCubin(request, target.capability, input.driverMajor),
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
    },

    async check(input: Run & CheckOptions) {
      const oracle = await oracleFor(input);
      const subject = loadCandidate(oracle.task, input.candidate);
      return {
        ...check(oracle, subject, input),
        reference: oracle.kind,
        build: buildFacts(subject.program),
      };
    },

    async measure(input: { runs: Run[] } & MeasureOptions) {
      const entrants = await entrantsOf(input.runs);
      return measure(await oracleFor(input.runs[0]!), entrants, input);
    },

    async trace({ runs, options, seed }: { runs: Run[]; options: TraceOptions; seed: number }) {
      const { traceTasks } = await import('../trace/jobs.ts');
      traceTasks(await entrantsOf(runs), options, seed);
    },

    async replay({
      run,
      trace,
      launch,
      path,
    }: {
      run: Run;
      trace: string;
      launch: number;
      path: string;
    }) {
      const [{ replayLaunch }, { openTrace }] = await Promise.all([
        import('../trace/jobs.ts'),
        import('../trace/open.ts'),
      ]);
      using recorded = await openTrace(trace);
      return replayLaunch(recorded, launch, await taskFor(run), run.candidate, path);
    },

    /** Runs each once on unguarded buffers of the exact size, for a sanitizer or a profiler to watch. */
    async launch({ runs, seed }: { runs: Run[]; seed: number }) {
      for (const run of runs) {
        using scope = new Scope();
        const task = await taskFor(run);
        const { backend } = task.station;
        const subject = loadCandidate(task, run.candidate);
        const addresses = mapValues(task.tensors, (spec, name) => {
          const { address } = scope.use(backend.allocate(sizeOf(spec)));
          if (isInput(spec)) fillInput(task.station, task.operator, name, spec, address, seed);
          return address;
        });
        Object.assign(addresses, allocateScratch(backend, subject.scratch, scope));
        backend.synchronize();
        if (backend instanceof CudaBackend) backend.cu.cuProfilerStart();
        task.station.watch(() => subject.run(addresses));
        if (backend instanceof CudaBackend) backend.cu.cuProfilerStop();
      }
    },
  };
}

export type Jobs = ReturnType<typeof createJobs>;
