/** Libraries that the driver loads into an unmodified program, to record it through CUPTI. */
import { join } from 'node:path';
import { fail, messageOf } from '../../core/errors.ts';
import { sha256 } from '../../system/files.ts';
import { lastLines, runProgram } from '../../system/programs.ts';
import { cachedFolder } from '../compile/cache.ts';
import { hashSources } from '../compile/sources.ts';
import { hostCompiler } from '../cpu/toolchain.ts';
import { driverCudaVersion, majorOf } from './driver.ts';
import { findLibrary } from './toolkit.ts';

const LIBRARY = 'libkwtracer.so';
const FLAGS = ['-std=c++17', '-O2', '-shared', '-fPIC', '-fvisibility=hidden', '-pthread'];

export function buildInjection(
  source: string,
  headers?: { folders: string[]; version: string },
): string {
  const compiler = hostCompiler();
  const key = sha256(JSON.stringify([compiler, FLAGS, hashSources(source, []), headers])).slice(
    0,
    32,
  );
  const folder = cachedFolder('tracers', key, LIBRARY, (work) => {
    const args = [
      ...FLAGS,
      ...(headers?.folders ?? []).flatMap((folder) => ['-idirafter', folder]),
      source,
      '-o',
      join(work, LIBRARY),
      '-ldl',
    ];
    const { status, stderr } = runProgram(compiler.path, args);
    if (status !== 0)
      fail(
        'no-compiler',
        `The recorder does not compile: ${lastLines(stderr, 4)}`,
        'Set CXX to a C++17 compiler.',
      );
  });
  return join(folder, LIBRARY);
}

export function findCupti(): string {
  if (process.platform !== 'linux')
    fail('unsupported', 'Recording a program needs Linux.', 'Use WSL, or name an operator.');
  let driverMajor: number;
  try {
    driverMajor = majorOf(driverCudaVersion())!;
  } catch (error) {
    return fail(
      'no-driver',
      messageOf(error),
      'Run it on a machine with a GPU. `kw doctor` says what this one lacks.',
    );
  }
  return (
    findLibrary('cupti', driverMajor)?.path ??
    fail(
      'no-tool',
      'CUPTI (libcupti.so) was not found.',
      "Install the CUDA toolkit, conda-forge's cuda-cupti or NVIDIA's CUPTI wheel, or set KW_CUDA_HOME.",
    )
  );
}
