/** Finds each program and library, and runs or loads it. */

import { toProblem } from '../../core/errors.ts';
import {
  findHeaderFolders,
  findLibrary,
  findTool,
  headersFor,
} from '../../devices/cuda/toolkit.ts';
import { findPython, TORCH_FIX } from '../../runtime/python/python.ts';
import { tempFolder } from '../../system/files.ts';
import { cacheDir } from '../../system/paths.ts';
import { lastLines, runProgramAsync } from '../../system/programs.ts';
import { ask, type Check, DOCTOR_JOBS, failed, found, type Patience } from './checks.ts';

/** What each is for, and the conda-forge package that has it. */
const PARTS = {
  nvrtc: ['compiling quickly', 'cuda-nvrtc'],
  nvcc: ['files with host code or standard headers', 'cuda-nvcc'],
  cublas: ['the cublas peer', 'libcublas'],
  cupti: ['`kw trace -- PROGRAM`', 'cuda-cupti'],
  ncu: ['counters and source lines in `kw profile`', 'nsight-compute'],
  nsys: ['timelines for `kw profile --import`', null],
  'compute-sanitizer': ['`kw check --sanitize`', 'cuda-sanitizer-api'],
  nvdisasm: ['the instruction mix in `kw inspect`', 'cuda-nvdisasm'],
} as const;

export const PROGRAMS = ['nvcc', 'ncu', 'nsys', 'compute-sanitizer', 'nvdisasm'] as const;

function missing(id: keyof typeof PARTS): Check {
  const [use, conda] = PARTS[id];
  const variable = `KW_${id.toUpperCase().replace('-', '_')}`;
  if (process.env[variable])
    return found(id, 'fail', `${variable} names "${process.env[variable]}", which is not a file.`, {
      fix: `Correct ${variable}, or unset it.`,
    });
  const fix = `Install the CUDA toolkit${conda ? `, or conda-forge's ${conda}` : ''}. KW_CUDA_HOME names a toolkit.`;
  return found(id, 'warn', `Not found. It is needed for ${use}.`, { fix });
}

/** The program's output, or why there is none. */
async function run(path: string, args: string[], { seconds, signal }: Patience) {
  const {
    status,
    signal: killed,
    stdout,
    stderr,
  } = await runProgramAsync(path, args, { timeout: Math.ceil(1000 * seconds), signal });
  const failure =
    killed === 'SIGKILL'
      ? `it did not answer within ${seconds} s`
      : lastLines(stderr || stdout, 1).slice(0, 200) || `it ended with ${killed ?? status}`;
  return status === 0 ? { stdout } : { failure };
}

export async function programCheck(
  id: (typeof PROGRAMS)[number],
  patience: Patience,
): Promise<Check> {
  const path = findTool(id);
  if (!path) return missing(id);
  const { stdout, failure } = await run(path, ['--version'], patience);
  if (failure)
    return found(id, 'fail', `It does not run: ${failure}`, { path, fix: `Reinstall ${id}.` });
  const version = /(?:release|version) (\d[\d.]*\d)/i.exec(stdout!)?.[1] ?? null;
  return found(id, 'ok', version ?? 'version unknown', { path, version });
}

export async function libraryCheck(
  name: 'nvrtc' | 'cublas',
  driverMajor: number | undefined,
  patience: Patience,
): Promise<Check> {
  const { value, problem } = await ask(
    name,
    DOCTOR_JOBS.surveyLibrary,
    { name, driverMajor },
    patience,
  );
  if (problem) return failed(name, problem, findLibrary(name, driverMajor)?.path);
  return value ? found(name, 'ok', value.version, value) : missing(name);
}

export function cuptiCheck(driverMajor: number | undefined): Check {
  const library = findLibrary('cupti', driverMajor);
  return library
    ? found('cupti', 'ok', `for CUDA ${library.major}; found, not run`, { path: library.path })
    : missing('cupti');
}

/** Where cuda_fp16.h comes from for that compiler. */
export function headerFolder(compiler: string, driverMajor: number | undefined): string | null {
  const nvrtc = compiler.startsWith('NVRTC') && findLibrary('nvrtc', driverMajor);
  return (nvrtc ? headersFor(nvrtc) : findHeaderFolders('cuda_fp16.h'))[0] ?? null;
}

const TORCH_SCRIPT =
  'import torch; print(torch.__version__, torch.version.cuda, torch.cuda.is_available())';

export async function torchCheck(hasGpu: boolean, patience: Patience): Promise<Check> {
  const absent = (why: string, path: string | null = null) =>
    found('pytorch', 'warn', `${why} It is needed for the torch, cudnn and flash2 peers.`, {
      fix: TORCH_FIX,
      path,
    });
  let path: string;
  try {
    path = findPython();
  } catch (error) {
    return absent(toProblem(error).message);
  }
  // The working folder leaves the path, so that no torch.py there stands in.
  const { stdout, failure } = await run(
    path,
    ['-c', `import sys; sys.path.pop(0); ${TORCH_SCRIPT}`],
    patience,
  );
  if (failure?.includes("No module named 'torch'")) return absent('Not installed.', path);
  if (failure)
    return found('pytorch', 'fail', `It does not import: ${failure}`, { path, fix: TORCH_FIX });
  const [version, cuda, available] = lastLines(stdout!, 1).split(' ');
  const text = `${version}, ${cuda === 'None' ? 'for the CPU only' : `for CUDA ${cuda}`}`;
  return hasGpu && available !== 'True'
    ? found('pytorch', 'warn', `${text}: it cannot use the GPU.`, {
        path,
        version,
        fix: 'Install a build for a CUDA version that the driver supports.',
      })
    : found('pytorch', 'ok', text, { path, version });
}

export function cacheCheck(): Check {
  try {
    tempFolder(cacheDir())[Symbol.dispose]();
    return found('cache', 'ok', 'writable', { path: cacheDir() });
  } catch (error) {
    return failed(
      'cache',
      { ...toProblem(error), fix: 'Set KW_CACHE_DIR to a folder that you can write.' },
      cacheDir(),
    );
  }
}
