/** Runs a user's host launcher on a GPU. launcher.cuh is its native half. */
import { lazy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { splitDemangled } from '../../formats/cuda/functions.ts';
import type { Habit, Module } from '../backend.ts';
import type { Build } from '../compile/build.ts';
import { observing } from '../launchers.ts';
import {
  alignedBuffer,
  bindFunctions,
  loadLibrary,
  receiveString,
  receiveWord,
} from '../native.ts';
import type { CudaBackend } from './backend.ts';
import { kernelsCompiledIn, parseResources } from './compiler.ts';
import { driverError, isKernelFault } from './driver.ts';

/** The handle of the calling thread's own stream, which the launcher is built to use. */
const PER_THREAD_STREAM = 2n;
const WITHOUT_TIMING = 2;
const SET_DEPENDENCIES = 1;
const HABITS: Habit[] = ['waits', 'allocates', 'copies', 'uses its own streams or events'];

export function loadLauncher(backend: CudaBackend, build: Build): Module {
  const library = loadLibrary(build.binary);
  const { kw_enter } = bindFunctions(library, { kw_enter: 'ppiipp' });
  const event = receiveWord((out) => backend.cu.cuEventCreate(out, WITHOUT_TIMING));
  const order = (earlier: bigint, later: bigint) => {
    backend.cu.cuEventRecord(event, earlier);
    backend.cu.cuStreamWaitEvent(later, event, 0);
  };
  // In a capture, a wait adds to what a stream depends on. Each call would come to follow every
  // earlier one, and those edges cost microseconds a launch.
  const followOnlyLatest = () => {
    const [status, nodes, count] = [alignedBuffer(8), alignedBuffer(8), alignedBuffer(8)];
    backend.cu.cuStreamGetCaptureInfo_v2(PER_THREAD_STREAM, status, null, null, nodes, count);
    backend.cu.cuStreamUpdateCaptureDependencies(
      backend.stream,
      nodes.readBigUInt64LE(),
      count.readBigUInt64LE(),
      SET_DEPENDENCIES,
    );
  };
  const done = alignedBuffer(4);
  // What it once did with streams of its own, it may go on doing unseen.
  let lasting = 0;
  const habits = () => HABITS.filter((_, bit) => ((done.readInt32LE() | lasting) >> bit) & 1);
  const symbols = lazy(() => kernelsCompiledIn(build.log));
  return {
    build,
    host: {
      stream: PER_THREAD_STREAM,
      habits,
      resourcesOf: (kernel) =>
        parseResources(build.log, symbols().find(({ name }) => name === kernel)?.symbol ?? ''),
      observe: (listener, work) =>
        observing(
          library,
          (notice, after) =>
            listener({ ...notice, kernel: splitDemangled(notice.kernel).kernel }, after),
          work,
        ),
    },
    launcher(index, { kernel }, table) {
      const entry = library.symbol(build.kernels[index]!.symbol);
      return () => {
        const { capturing } = backend;
        let status = 0;
        order(backend.stream, PER_THREAD_STREAM);
        const text = receiveString((out) => {
          status = kw_enter(
            entry,
            table,
            backend.info.logicalIndex,
            Number(capturing),
            capturing ? alignedBuffer(4) : done,
            out,
          );
        });
        lasting |= done.readInt32LE() & (1 << HABITS.indexOf('uses its own streams or events'));
        if (isKernelFault(status)) throw driverError(kernel, status);
        if (status !== 0) {
          const message = `${kernel} left a CUDA error behind: ${text}.`;
          fail(
            'kernel-fault',
            message,
            'Check its launch geometry and its calls. The cpu device names the line.',
            [{ kind: 'launch', message }],
          );
        }
        if (lasting) backend.cu.cuCtxSynchronize();
        order(PER_THREAD_STREAM, backend.stream);
        if (capturing) followOnlyLatest();
      };
    },
  };
}
