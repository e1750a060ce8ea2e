import { dirname, join } from 'node:path';
import { remember } from '../../core/collections.ts';
import { fail, messageOf } from '../../core/errors.ts';
import { addressOf } from '../../formats/cuda/functions.ts';
import { listFolder } from '../../system/files.ts';
import {
  bindFunctions,
  loadCompiler,
  loadLibrary,
  receive,
  receiveString,
  receiveText,
  receiveWord,
} from '../native.ts';
import type { FoundLibrary } from './toolkit.ts';

const FUNCTIONS = {
  nvrtcVersion: 'pp',
  nvrtcCreateProgram: 'pssiww',
  nvrtcAddNameExpression: 'ws',
  nvrtcCompileProgram: 'wil',
  nvrtcGetProgramLogSize: 'wp',
  nvrtcGetProgramLog: 'wp',
  nvrtcGetCUBINSize: 'wp',
  nvrtcGetCUBIN: 'wp',
  nvrtcGetPTXSize: 'wp',
  nvrtcGetPTX: 'wp',
  nvrtcGetLoweredName: 'wsp',
  nvrtcDestroyProgram: 'p',
};

export interface Compiled {
  log: string;
  /** Absent when compilation failed. */
  output?: { cubin: Uint8Array; ptx: string; symbols: string[] };
}

function open({ path }: FoundLibrary) {
  try {
    // NVRTC opens its builtins by bare name, which fails outside the loader's path.
    const builtins = listFolder(dirname(path)).find((name) =>
      /nvrtc-builtins(\.so\.\d+\.\d+|64_\d+\.dll)$/.test(name),
    );
    const held = builtins && loadLibrary(join(dirname(path), builtins));
    return { held, api: bindFunctions(loadCompiler(path), FUNCTIONS) };
  } catch (error) {
    const fix = 'Reinstall it, or point KW_CUDA_HOME at a working toolkit.';
    return fail('no-compiler', `NVRTC at ${path} does not load: ${messageOf(error)}`, fix);
  }
}

const opened = new Map<string, ReturnType<typeof open>>();
const apiOf = (library: FoundLibrary) => remember(opened, library.path, () => open(library)).api;

export function nvrtcVersion(library: FoundLibrary): string {
  const both = receive((out) => apiOf(library).nvrtcVersion(out, out.subarray(4)));
  return `${both.readInt32LE(0)}.${both.readInt32LE(4)}`;
}

export function compileWithNvrtc(
  library: FoundLibrary,
  unit: string,
  kernels: string[],
  flags: string[],
): Compiled {
  const api = apiOf(library);
  const handle = receive((out) => api.nvrtcCreateProgram(out, unit, 'kernelwright.cu', 0, 0, 0));
  const program = handle.readBigUInt64LE();
  const sizeOf = (part: 'ProgramLog' | 'CUBIN' | 'PTX') =>
    Number(receiveWord((out) => api[`nvrtcGet${part}Size`](program, out)));
  try {
    for (const kernel of kernels) api.nvrtcAddNameExpression(program, addressOf(kernel));
    const status = api.nvrtcCompileProgram(program, flags.length, flags);
    const log = receiveText(
      (out) => api.nvrtcGetProgramLog(program, out),
      sizeOf('ProgramLog') + 1,
    );
    if (status !== 0) return { log };
    const cubin = receive((out) => api.nvrtcGetCUBIN(program, out), sizeOf('CUBIN'));
    const ptx = receiveText((out) => api.nvrtcGetPTX(program, out), sizeOf('PTX') + 1);
    const symbols = kernels.map(
      (kernel) => receiveString((out) => api.nvrtcGetLoweredName(program, addressOf(kernel), out))!,
    );
    return { log, output: { cubin, ptx, symbols } };
  } finally {
    api.nvrtcDestroyProgram(handle);
  }
}
