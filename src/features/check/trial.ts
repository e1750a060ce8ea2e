/** One run of a candidate, inside the worker: under the analysis, against the reference, or both. */
import { mapValues, Scope } from '../../core/collections.ts';
import { DTYPES } from '../../core/dtypes.ts';
import { mixSeed } from '../../core/numbers.ts';
import type { TensorSpec } from '../../core/operator.ts';
import { countOf, isInput, sizeOf } from '../../core/tensors.ts';
import type { Analysis, AnalysisOptions } from '../../devices/backend.ts';
import { loadCandidate } from '../../runtime/executable.ts';
import { Oracle, type Task } from '../../runtime/reference.ts';
import { fillInput } from '../../runtime/tensors/inputs.ts';
import type { Limits } from '../../runtime/tensors/tolerance.ts';
import type { JobHost } from '../../runtime/worker/host.ts';
import type { Run } from '../../runtime/worker/protocol.ts';
import { GuardedRun } from './guarded-run.ts';
import { INPUT_PROBES, type InputProbe, type ProbeName } from './input-probes.ts';

export interface TrialOptions extends AnalysisOptions {
  analysed: boolean;
  /** Whether the outputs are compared with the reference's. */
  values: boolean;
  probe?: ProbeName;
  /** Each output's RMS on the declared inputs. */
  scales?: Record<string, number>;
}

export interface Trial extends Analysis {
  scales: Record<string, number>;
}

/** Made-up inputs are badly conditioned on purpose, so only a gross error counts. */
const PROBE_SLACK = 0.02;
/** In a sampled run, larger tensors stay as untouched pages of zeros. */
const MOST_FILLED = 2 ** 20;

/** Whether a probe may choose its values: a tensor's own `init` says what the kernel is meant for. */
export const isFree = (spec: TensorSpec): boolean =>
  isInput(spec) && DTYPES[spec.dtype].float && (spec.init === undefined || spec.init === 'normal');

function sampledRun(task: Task, input: Run & TrialOptions & { seed: number }): Analysis {
  const { executor, tensors } = task;
  const executable = loadCandidate(task, input.candidate, { analysed: true });
  using scope = new Scope();
  const watched = Object.entries({ ...tensors, ...executable.scratch }).map(([name, type]) => {
    const { address } = scope.use(executor.backend.allocate(sizeOf(type), true));
    if (tensors[name] && isInput(tensors[name]) && countOf(type) <= MOST_FILLED)
      fillInput(task, name, address, input.seed);
    return { name, dtype: type.dtype, shape: type.shape, address, written: true };
  });
  const addresses = Object.fromEntries(watched.map(({ name, address }) => [name, address]));
  return executor.backend.analyse!(watched, { sampledBlocks: input.sampledBlocks }, () =>
    executor.watch(() => executable.run(addresses)),
  );
}

export async function trial(
  input: Run & TrialOptions & { seed: number },
  host: JobHost,
): Promise<Trial> {
  const declared = await host.task(input);
  if (input.sampledBlocks) return { ...sampledRun(declared, input), scales: {} };
  const probe: Partial<InputProbe> = input.probe ? INPUT_PROBES[input.probe] : {};
  const { init, ties } = probe;
  const garbage = probe.garbage ?? 'nan';
  const tensors = mapValues(declared.tensors, (spec) =>
    init && isFree(spec) ? { ...spec, init } : spec,
  );
  const task = { ...declared, tensors };
  const { executor } = task;
  const { analysed, counts } = input;
  const executable = loadCandidate(task, input.candidate, { analysed });
  const seed = mixSeed(input.seed, 0);

  using guarded = new GuardedRun(task, executable, analysed ? 0 : undefined);
  guarded.paintGuards(0);
  guarded.fill('in', seed);
  guarded.prepare(seed, garbage);
  const run = () => executor.watch(() => executable.run(guarded.addresses));
  const seen = analysed
    ? executor.backend.analyse!(guarded.watched(), { counts }, run)
    : void run();
  const { faults, accesses } = seen ?? { faults: guarded.overruns(), accesses: [] };
  if (faults.length || !input.values) return { faults, accesses, scales: {} };

  const loosen = (limits: Limits, name: string): Limits | null => {
    if (!DTYPES[tensors[name]!.dtype].float) return ties ? null : { ...limits, onlyFinite: true };
    const [rtol, scaleTol] = [limits.rtol, limits.scaleTol].map((own) =>
      Math.max(2 * own, PROBE_SLACK),
    ) as [number, number];
    const atol = limits.atol + scaleTol * (input.scales?.[name] ?? 0);
    return { ...limits, rtol, scaleTol, atol, onlyFinite: true };
  };
  const oracle = init ? new Oracle(task) : await host.oracle(input);
  const compared = guarded.compare(oracle, seed, garbage, init ? loosen : undefined);
  return {
    faults: compared.faults,
    accesses,
    scales: mapValues(compared.found, ({ scale }) => scale),
  };
}
