/** The doctor's work that loads native libraries. It runs in workers, since a broken one may crash or hang. */

import { readFileSync } from 'node:fs';
import { decode } from '../../core/dtypes.ts';
import { fail, type Problem, toProblem } from '../../core/errors.ts';
import { range } from '../../core/numbers.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { describeGpu } from '../../devices/cuda/describe.ts';
import { countDevices, driverCudaVersion } from '../../devices/cuda/driver.ts';
import { driverVersion, physicalGpus } from '../../devices/cuda/nvml.ts';
import { nvrtcVersion } from '../../devices/cuda/nvrtc.ts';
import { findLibrary } from '../../devices/cuda/toolkit.ts';
import { KernelSet } from '../../devices/kernel-set.ts';
import { bindFunctions, loadLibrary, receiveInt } from '../../devices/native.ts';
import { executorOn } from '../../runtime/executor.ts';
import type { JobHost } from '../../runtime/worker/host.ts';
import { isFile } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';

/** A card as NVML sees it, whatever the mask. */
export interface Card {
  physicalIndex: number;
  uuid: string | null;
  name: string | null;
  usedBytes: number | null;
  busyPct: number | null;
  mig: boolean;
  throttle: string[];
}

export interface DriverSurvey {
  /** The file that the loader chose; null where none loaded, or the system does not say. */
  path: string | null;
  version: string | null;
  cudaVersion: string | null;
  /** Why CUDA does not start, or shows no GPU. */
  problem: Problem | null;
  visible: DeviceInfo[];
  cards: Card[];
}

const PROBE = packageFile('src/features/doctor/probe.cu');
const THREADS = 64;

function mappedDriver(): string | null {
  const maps = isFile('/proc/self/maps') ? readFileSync('/proc/self/maps', 'utf8') : '';
  return /\s(\/.*\/libcuda\.so[.\d]*)$/m.exec(maps)?.[1] ?? null;
}

export function surveyDriver(): DriverSurvey {
  // Read before CUDA starts, so that the load is all other programs'.
  const cards = physicalGpus().map(({ index, uuid, name, load, clocks }) => ({
    physicalIndex: index,
    uuid,
    name,
    ...load(),
    throttle: clocks()?.throttle ?? [],
  }));
  const known = { version: driverVersion(), cards };
  try {
    const visible = range(countDevices()).map((index) => describeGpu(index).info);
    return {
      ...known,
      path: mappedDriver(),
      cudaVersion: driverCudaVersion(),
      problem: null,
      visible,
    };
  } catch (error) {
    return {
      ...known,
      path: mappedDriver(),
      cudaVersion: null,
      problem: toProblem(error),
      visible: [],
    };
  }
}

/** null where the library is not installed. */
export function surveyLibrary({
  name,
  driverMajor,
}: {
  name: 'nvrtc' | 'cublas';
  driverMajor?: number;
}) {
  const library = findLibrary(name, driverMajor);
  if (!library) return null;
  if (name === 'nvrtc') return { path: library.path, version: nvrtcVersion(library) };
  const companion = findLibrary('cublasLt', library.major);
  try {
    if (companion) loadLibrary(companion.path);
    const { cublasGetProperty } = bindFunctions(loadLibrary(library.path), {
      cublasGetProperty: 'ip',
    });
    const parts = range(3).map((part) => receiveInt((out) => cublasGetProperty(part, out)));
    return { path: library.path, version: parts.join('.') };
  } catch (error) {
    return fail(
      'no-tool',
      `${library.path} does not load: ${toProblem(error).message}`,
      'Reinstall cuBLAS.',
    );
  }
}

export interface ProbeOptions {
  headers: boolean;
  /** An empty cache, so that the compiler really runs. */
  cache?: string;
}

/** Returns the compiler's name. */
export function compileProbe({
  headers,
  cache,
  capability,
}: ProbeOptions & { capability: number }): string {
  if (cache) process.env.KW_CACHE_DIR = cache;
  const entries = [{ kernel: 'probe', fields: [] }];
  const request = {
    source: PROBE,
    defines: { HEADERS: headers },
    includeDirs: [],
    flags: [],
    entries,
  };
  return buildCubin(request, capability).compiler;
}

/** Returns the compiler's name. */
export function probe({ headers, cache }: ProbeOptions, host: JobHost): string {
  const { backend } = host.opened();
  if (cache) process.env.KW_CACHE_DIR = cache;
  const kernels = new KernelSet(backend, PROBE, { probe: [] }, { HEADERS: headers });
  using out = backend.allocate(4 * THREADS);
  backend.fill(out.address, 0, out.bytes);
  kernels.run(
    { kernel: 'probe', grid: [1], block: [THREADS], args: ['out'] },
    { out: out.address },
  );
  if (decode('f32', backend.read(out.address, out.bytes)).some((value, i) => value !== i / 2 + 1)) {
    const fix = 'Check the card with nvidia-smi, and reinstall the driver.';
    fail('driver-error', 'The probe kernel ran, and gave wrong values.', fix);
  }
  // The checker has kernels of its own, which must run here too.
  const { harness } = executorOn(backend);
  harness.fill(
    { address: out.address, dtype: 'bf16', shape: [2 * THREADS] },
    { kind: 'uniform', a: 1, b: 2 },
    1,
  );
  backend.synchronize();
  return kernels.compiler;
}
