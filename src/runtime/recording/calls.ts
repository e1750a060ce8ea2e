/** Records the launches of our own operators, on either device. */

import type { Candidate } from '../../core/candidate.ts';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { remember } from '../../core/collections.ts';
import { DTYPES } from '../../core/dtypes.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { leavesOf, tensorsOf, xyz } from '../../core/plan.ts';
import { isInput, isOutput, sizeOf } from '../../core/tensors.ts';
import type { LaunchListener, LaunchNotice } from '../../devices/backend.ts';
import { functionNamed } from '../../devices/compile/diagnostics.ts';
import {
  type Addresses,
  type CompiledLaunch,
  type Program,
  parameterNames,
  typesOf,
} from '../../devices/program.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import type { Executor } from '../executor.ts';
import { limitsOf } from '../tensors/tolerance.ts';
import { chunksOf } from './basics.ts';
import type { TraceBuffer, TraceScalar } from './model.ts';
import type { Recorder } from './recorder.ts';

export interface Call {
  operator: Operator;
  shape: Shape;
  choice: Candidate;
  program: Program;
  addresses: Addresses;
}

function locationOf({ request }: CompiledLaunch, kernel: string): string | null {
  const found = functionNamed(request, kernel);
  return found ? `${shortPath(found.file.replace(packageFile('src/'), ''))}:${found.line}` : null;
}

function scalarsOf({ request, launch }: CompiledLaunch): TraceScalar[] {
  const names = parameterNames(request, launch.kernel);
  return launch.args.flatMap((argument, i) =>
    leavesOf(argument, names[i] || `arg${i}`).flatMap(({ path, leaf }) =>
      leaf.kind === 'scalar' ? { name: path, value: String(leaf.value) } : [],
    ),
  );
}

function buffersOf({ operator, shape, program, addresses }: Call, step: number) {
  const { tensors, plan } = program.recipe;
  const types = typesOf(program.recipe);
  const launch = plan.launches[step]!;
  const earlier = plan.launches.slice(0, step).flatMap(tensorsOf);
  return tensorsOf(launch).map((name): Omit<TraceBuffer, 'before' | 'after'> => {
    const [spec, type] = [tensors[name], types[name]!];
    const filled = spec ? isInput(spec) : plan.scratch[name]!.zeroed;
    const limits =
      spec && isOutput(spec) && DTYPES[spec.dtype].float && limitsOf(operator, shape, spec);
    return {
      name,
      address: `0x${addresses[name]!.toString(16)}`,
      dtype: type.dtype,
      shape: [...type.shape],
      bytes: sizeOf(type),
      read: launch.clear?.includes(name) ? false : filled || (earlier.includes(name) && null),
      ...(!spec && { kind: 'scratch' }),
      ...(limits && {
        tolerance: { rtol: limits.rtol, scaleTol: limits.scaleTol, atol: limits.atol },
      }),
    };
  });
}

export class CallRecorder {
  /** Reading the source for these is slow, and they are the same at every call. */
  readonly #described = new WeakMap<
    CompiledLaunch,
    Map<string, { location: string | null; scalars: TraceScalar[] }>
  >();
  #calls = 0;

  constructor(
    readonly executor: Executor,
    readonly recorder: Recorder,
  ) {}

  /** Runs the call's launches one at a time, or only launch `only`. */
  run(call: Call, only?: number): void {
    const id = this.#calls++;
    const { executor, recorder } = this;
    for (const [step, compiled] of call.program.launches.entries()) {
      if (only !== undefined && step !== only) continue;
      const { kernel, grid, block, sharedBytes = 0 } = compiled.launch;
      const enqueue = () => call.program.steps[step]!(call.addresses);
      if (call.program.host) this.#watchLauncher(call, id, enqueue);
      else if (recorder.begin(kernel)) {
        const finish = this.#record(call, id, step, {
          kernel,
          grid: xyz(grid),
          block: xyz(block),
          sharedBytes,
        });
        using graph = executor.backend.record(enqueue);
        finish(Number(executor.watch(() => graph.time()).toPrecision(4)));
      } else executor.watch(enqueue);
    }
  }

  /** Each of its launches is recorded with all the call's tensors, and with the launcher's own scalars. */
  #watchLauncher(call: Call, id: number, enqueue: () => void): void {
    let finish: ((timeUs: null) => void) | undefined;
    const listener: LaunchListener = (launch, after) => {
      if (after) finish?.(null);
      else
        finish = this.recorder.begin(launch.kernel) ? this.#record(call, id, 0, launch) : undefined;
    };
    this.recorder.unseen("memory that a launcher allocates, and its kernels' own arguments");
    this.executor.watch(() => call.program.host!.observe(listener, enqueue));
  }

  /** Takes the contents before a launch, and gives what to call after it. */
  #record(
    call: Call,
    id: number,
    step: number,
    launch: LaunchNotice,
  ): (timeUs: number | null) => void {
    const { backend } = this.executor;
    const { operator, shape, choice, program, addresses } = call;
    const compiled = program.launches[step]!;
    const buffers = buffersOf(call, step);
    const snapshot = () =>
      buffers.map(({ name, bytes, dtype }) => {
        const content = this.recorder.content(bytes, dtype);
        for (const [from, length] of chunksOf(bytes))
          content.add(backend.read(addresses[name]! + from, length));
        return content.finish();
      });
    const before = snapshot();
    const described = remember(
      remember(this.#described, compiled, () => new Map()),
      launch.kernel,
      () => ({ location: locationOf(compiled, launch.kernel), scalars: scalarsOf(compiled) }),
    );
    return (timeUs) => {
      const after = snapshot();
      this.recorder.launch({
        ...launch,
        ...described,
        device: capabilitiesOf(backend.info).gpuTimes ? backend.info.name : backend.info.kind,
        stream: '0',
        timeUs,
        usedBytes: backend.info.memoryBytes - backend.freeBytes(),
        buffers: buffers.map((buffer, i) => ({ ...buffer, before: before[i]!, after: after[i]! })),
        call: {
          id,
          step,
          operator: operator.name,
          file: operator.file,
          shape,
          variant: choice.variant,
          knobs: choice.knobs,
        },
      });
    };
  }
}
