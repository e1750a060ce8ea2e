/** Records the launches of our own operators, on either device. */

import type { Candidate } from '../../core/candidate.ts';
import { remember } from '../../core/collections.ts';
import { DTYPES } from '../../core/dtypes.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { leavesOf, tensorsOf, xyz } from '../../core/plan.ts';
import { isInput, isOutput, sizeOf } from '../../core/tensors.ts';
import { includePath } from '../../devices/compile/build.ts';
import { readSources } from '../../devices/compile/sources.ts';
import {
  type Addresses,
  bareName,
  type CompiledLaunch,
  type Program,
  parameterNames,
  typesOf,
} from '../../devices/program.ts';
import { findKernels } from '../../formats/cuda-source.ts';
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

function locationOf({ request, launch }: CompiledLaunch): string | null {
  for (const [path, text] of readSources(request.source, includePath(request))) {
    const found = findKernels(text).find(({ name }) => bareName(name) === bareName(launch.kernel));
    if (found) return `${shortPath(path.replace(packageFile('src/'), ''))}:${found.line}`;
  }
  return null;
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
    { location: string | null; scalars: TraceScalar[] }
  >();
  #calls = 0;

  constructor(
    readonly executor: Executor,
    readonly recorder: Recorder,
  ) {}

  /** Runs the call's launches one at a time, or only launch `only`. */
  run(call: Call, only?: number): void {
    const id = this.#calls++;
    for (const [step, { launch }] of call.program.launches.entries()) {
      if (only !== undefined && step !== only) continue;
      const enqueue = () => call.program.steps[step]!(call.addresses);
      if (this.recorder.begin(launch.kernel)) this.#record(call, id, step, enqueue);
      else this.executor.watch(enqueue);
    }
  }

  #record(call: Call, id: number, step: number, enqueue: () => void): void {
    const { backend } = this.executor;
    const { operator, shape, choice, program, addresses } = call;
    const compiled = program.launches[step]!;
    const { kernel, grid, block, sharedBytes = 0 } = compiled.launch;
    const buffers = buffersOf(call, step);
    const snapshot = () =>
      buffers.map(({ name, bytes, dtype }) => {
        const content = this.recorder.content(bytes, dtype);
        for (const [from, length] of chunksOf(bytes))
          content.add(backend.read(addresses[name]! + from, length));
        return content.finish();
      });
    const before = snapshot();
    using graph = backend.record(enqueue);
    const timeUs = this.executor.watch(() => graph.time());
    const after = snapshot();
    this.recorder.launch({
      kernel,
      ...remember(this.#described, compiled, () => ({
        location: locationOf(compiled),
        scalars: scalarsOf(compiled),
      })),
      device: backend.info.kind === 'cpu' ? 'cpu' : backend.info.name,
      stream: '0',
      grid: xyz(grid),
      block: xyz(block),
      sharedBytes,
      timeUs: Number(timeUs.toPrecision(4)),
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
  }
}
