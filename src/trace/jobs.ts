/** What a worker does for `kw trace OP` and `kw replay`. */
import { fillInput } from '../check/inputs.ts';
import type { Task } from '../check/reference.ts';
import type { Station } from '../check/station.ts';
import { loadCandidate } from '../check/task.ts';
import type { Candidate } from '../core/candidate.ts';
import { mapValues, Scope } from '../core/collections.ts';
import { fail } from '../core/errors.ts';
import { tensorsOf, xyz } from '../core/plan.ts';
import { isInput, sizeOf } from '../core/tensors.ts';
import { typesOf } from '../devices/program.ts';
import { chunksOf } from './basics.ts';
import { type Call, CallRecorder } from './calls.ts';
import type { Trace, TraceBuffer, TraceLaunch } from './model.ts';
import { Recorder, type TraceOptions } from './recorder.ts';

/** All its memory starts as zeros, so that two recordings begin alike. */
function prepare(task: Task, choice: Candidate, scope: Scope): Call {
  const { operator, shape, station } = task;
  const { program } = loadCandidate(task, choice);
  const addresses = mapValues(typesOf(program.recipe), (type) => {
    const { address, bytes } = scope.use(station.backend.allocate(sizeOf(type)));
    station.backend.fill(address, 0, bytes);
    return address;
  });
  return { operator, shape, choice, program, addresses };
}

function recording(
  station: Station,
  options: TraceOptions,
  subject: string,
  work: (calls: CallRecorder) => void,
): void {
  const recorder = new Recorder(options, { source: 'operator', subject });
  try {
    work(new CallRecorder(station, recorder));
    recorder.close(true);
  } finally {
    recorder.close(false);
  }
}

export function traceTasks(
  entrants: { task: Task; candidate: Candidate }[],
  options: TraceOptions,
  seed: number,
): void {
  const { station, operator } = entrants[0]!.task;
  recording(station, options, operator.name, (calls) => {
    for (const { task, candidate } of entrants) {
      using scope = new Scope();
      const call = prepare(task, candidate, scope);
      for (const [name, spec] of Object.entries(task.tensors))
        if (isInput(spec)) fillInput(station, operator, name, spec, call.addresses[name]!, seed);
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
export function replayLaunch(
  trace: Trace,
  index: number,
  task: Task,
  candidate: Candidate,
  path: string,
): number[] {
  using scope = new Scope();
  const call = prepare(task, candidate, scope);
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
      task.station.backend.write(call.addresses[name]! + from, trace.read(at + from, length));
  };
  for (const name in types) {
    const buffer = given.find((other) => other.name === name);
    const spec = task.tensors[name];
    const needed = alone ? buffer && buffer.read !== false : spec && isInput(spec);
    if (needed || ((alone || spec) && buffer?.before?.at != null)) restore(name, buffer);
  }
  const options = { path, budgetBytes: Number.POSITIVE_INFINITY };
  recording(task.station, options, task.operator.name, (calls) =>
    calls.run(call, alone ? recorded.call!.step : undefined),
  );
  return indexes;
}
