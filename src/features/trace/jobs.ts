/** What a worker does for `kw trace OP` and `kw replay`. */

import type { Candidate } from '../../core/candidate.ts';
import { mapValues, Scope } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { tensorsOf, xyz } from '../../core/plan.ts';
import { isInput, sizeOf } from '../../core/tensors.ts';
import { typesOf } from '../../devices/program.ts';
import { fillScratch, loadCandidate } from '../../runtime/executable.ts';
import type { Executor } from '../../runtime/executor.ts';
import { chunksOf } from '../../runtime/recording/basics.ts';
import { type Call, CallRecorder } from '../../runtime/recording/calls.ts';
import type { TraceBuffer, TraceLaunch } from '../../runtime/recording/model.ts';
import { Recorder, type TraceOptions } from '../../runtime/recording/recorder.ts';
import type { Task } from '../../runtime/reference.ts';
import { fillInput } from '../../runtime/tensors/inputs.ts';
import type { JobHost } from '../../runtime/worker/host.ts';
import type { Run } from '../../runtime/worker/protocol.ts';
import { openTrace } from './open.ts';

/** All its memory starts as zeros, so that two recordings begin alike. */
function prepare(task: Task, choice: Candidate, scope: Scope): Call {
  const { operator, shape, executor } = task;
  const { program } = loadCandidate(task, choice);
  const addresses = mapValues(typesOf(program.recipe), (type) => {
    const { address, bytes } = scope.use(executor.backend.allocate(sizeOf(type)));
    executor.backend.fill(address, 0, bytes);
    return address;
  });
  fillScratch(task, program.recipe.plan.scratch, addresses);
  return { operator, shape, choice, program, addresses };
}

function recording(
  executor: Executor,
  options: TraceOptions,
  subject: string,
  work: (calls: CallRecorder) => void,
): void {
  const recorder = new Recorder(options, { source: 'operator', subject });
  try {
    work(new CallRecorder(executor, recorder));
    recorder.close(true);
  } finally {
    recorder.close(false);
  }
}

export async function trace(
  { runs, options, seed }: { runs: Run[]; options: TraceOptions; seed: number },
  host: JobHost,
): Promise<void> {
  const candidates = await host.candidates(runs);
  const { executor, operator } = candidates[0]!.task;
  recording(executor, options, operator.name, (calls) => {
    for (const { task, candidate } of candidates) {
      using scope = new Scope();
      const call = prepare(task, candidate, scope);
      for (const [name, spec] of Object.entries(task.tensors))
        if (isInput(spec)) fillInput(task, name, call.addresses[name]!, seed);
      calls.run(call);
    }
  });
}

/** Whether the new plan has the recorded launch, so that it can run alone on recorded scratch space. */
function hasLaunch({ program, choice }: Call, { kernel, grid, buffers, call }: TraceLaunch) {
  const launch = program.recipe.plan.launches[call!.step];
  const types = typesOf(program.recipe);
  const planned = launch && [
    [launch.kernel, xyz(launch.grid), choice.variant, choice.knobs],
    tensorsOf(launch).map((name) => [name, sizeOf(types[name]!)]),
  ];
  const recorded = [
    [kernel, grid, call!.variant, call!.knobs],
    buffers.map(({ name, bytes }) => [name, bytes]),
  ];
  return JSON.stringify(planned) === JSON.stringify(recorded);
}

/**
 * Reruns launch `index` on its recorded inputs, into a new trace. Where the plan differs, its whole
 * call is rerun. Returns the recorded launches that the new trace stands for.
 */
export async function replay(
  input: { run: Run; trace: string; launch: number; path: string },
  host: JobHost,
): Promise<number[]> {
  const { run, launch: index, path } = input;
  using trace = await openTrace(input.trace);
  const task = await host.task(run);
  using scope = new Scope();
  const call = prepare(task, run.candidate, scope);
  const recorded = trace.launches[index]!;
  const alone = hasLaunch(call, recorded);
  const indexes = alone
    ? [index]
    : trace.launches.flatMap((other, i) => (other.call?.id === recorded.call!.id ? i : []));
  const given = indexes.flatMap((i) => trace.launches[i]!.buffers);
  const types = typesOf(call.program.recipe);
  const restore = (name: string, buffer: TraceBuffer | undefined) => {
    if (buffer && buffer.bytes !== sizeOf(types[name]!)) {
      const message = `${name} has ${sizeOf(types[name]!)} bytes now, and had ${buffer.bytes} when it was recorded.`;
      fail('not-comparable', message, 'Use the declaration as it was, or record again.');
    }
    const at = buffer?.before?.at;
    if (at == null) {
      const fix = 'Record again with a larger --budget, or with filters that keep this whole call.';
      fail('not-found', `The trace does not hold the contents of ${name}.`, fix);
    }
    for (const [from, length] of chunksOf(buffer!.bytes))
      task.executor.backend.write(call.addresses[name]! + from, trace.read(at + from, length));
  };
  for (const name in types) {
    const buffer = given.find((other) => other.name === name);
    const spec = task.tensors[name];
    const needed = alone ? buffer && buffer.read !== false : spec && isInput(spec);
    if (needed || ((alone || spec) && buffer?.before?.at != null)) restore(name, buffer);
  }
  const options = { path, budgetBytes: Number.POSITIVE_INFINITY };
  recording(task.executor, options, task.operator.name, (calls) =>
    calls.run(call, alone ? recorded.call!.step : undefined),
  );
  return indexes;
}
