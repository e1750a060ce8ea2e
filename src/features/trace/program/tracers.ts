/** The environment that puts a tracer into an unmodified program. */
import { realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { fail } from '../../../core/errors.ts';
import { buildInjection, findCupti } from '../../../devices/cuda/injection.ts';
import { isFile, listFolder, readText, sha256 } from '../../../system/files.ts';
import { packageFile } from '../../../system/paths.ts';
import { findProgram, pathList, runProgram } from '../../../system/programs.ts';

const here = (name: string) => packageFile('src/features/trace/program', name);
const prepend = (variable: string, path: string) => ({
  [variable]: [path, ...pathList(variable)].join(delimiter),
});

const SYCL_FIX =
  "Install DPC++ and a device (conda-forge's dpcpp_linux-64 and intel-opencl-rt, or oneAPI), and put icpx on PATH.";

export function cudaTracer(withTensors: boolean): NodeJS.ProcessEnv {
  return {
    // PyTorch would otherwise put many tensors in one allocation.
    PYTORCH_NO_CUDA_MEMORY_CACHING: process.env.PYTORCH_NO_CUDA_MEMORY_CACHING ?? '1',
    KW_TRACE_CUPTI: findCupti(),
    CUDA_INJECTION64_PATH: buildInjection(here('tracer.cpp')),
    ...(withTensors && prepend('PYTHONPATH', here('python'))),
  };
}

/** The folder that has this library, among those of the loader and the one beside the compiler. */
function findSycl(library: RegExp): string | undefined {
  const compiler = findProgram('icpx');
  const beside = compiler ? [join(dirname(realpathSync(compiler)), '../lib')] : [];
  return [...pathList('LD_LIBRARY_PATH'), ...beside].find((folder) =>
    listFolder(folder).some((name) => library.test(name)),
  );
}

function syclTracer(libraries: string): NodeJS.ProcessEnv {
  const folder = join(libraries, '../include');
  const own = [folder, join(folder, 'sycl')].map((one) => join(one, 'ur_api.h')).find(isFile);
  const dispatcher = join(libraries, 'libxptifw.so');
  const missing = [
    own ?? join(folder, 'ur_api.h'),
    join(folder, 'xpti/xpti_trace_framework.h'),
    dispatcher,
  ].find((file) => !isFile(file));
  if (missing)
    fail(
      'no-tool',
      `Recording a SYCL program needs ${missing}, which comes with DPC++ 2025 and later.`,
      SYCL_FIX,
    );
  return {
    ...prepend('LD_LIBRARY_PATH', libraries),
    XPTI_TRACE_ENABLE: '1',
    XPTI_FRAMEWORK_DISPATCHER: dispatcher,
    XPTI_SUBSCRIBERS: buildInjection(here('sycl_tracer.cpp'), {
      folders: [folder, dirname(own!)],
      version: sha256(readText(own!)),
    }),
    UR_ENABLE_LAYERS: 'UR_LAYER_TRACING',
    // Rounding would wrap some kernels in another, with all their arguments in one struct.
    SYCL_DISABLE_PARALLEL_FOR_RANGE_ROUNDING: '1',
  };
}

/** A script does not say what it will run. It is taken for CUDA, unless there is only SYCL here. */
export function tracerFor(program: string, withTensors: boolean): NodeJS.ProcessEnv {
  const linked = /^\s*(libsycl\S*) => (\/.*(?= \(0x))?/m.exec(runProgram('ldd', [program]).stdout);
  if (linked) {
    const [, name, path] = linked;
    const folder = path ? dirname(path) : findSycl(new RegExp(`^${name}$`));
    if (!folder)
      fail('no-tool', `${program} needs the SYCL runtime, and ${name} was not found.`, SYCL_FIX);
    return syclTracer(folder);
  }
  try {
    return cudaTracer(withTensors);
  } catch (error) {
    const folder = findSycl(/^libsycl\.so/);
    if (!folder) throw error;
    return syclTracer(folder);
  }
}
