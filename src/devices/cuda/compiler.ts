import { realpathSync, statSync, writeFileSync } from 'node:fs';
import { fail } from '../../core/errors.ts';
import {
  type Build,
  type BuildRequest,
  cachedBuild,
  includeFlags,
  type Resources,
} from '../compile/build.ts';
import { failCompile } from '../compile/diagnostics.ts';
import { probeUnit, readSignature } from '../compile/probe.ts';
import { compileWithNvcc, nameKernel, nvccVersion } from './nvcc.ts';
import { type Compiled, compileWithNvrtc, nvrtcVersion } from './nvrtc.ts';
import { findLibrary, findTool, headersFor } from './toolkit.ts';

/** wgmma and setmaxnreg exist only in Hopper's architecture-specific target. */
export const compileArch = (capability: number): string =>
  capability === 90 ? '90a' : `${capability}`;

/** Identifies a compiler without loading or running it, so that a cache hit costs neither. */
function fingerprint(path: string | undefined) {
  if (!path) return null;
  const { size, mtimeMs } = statSync(path);
  return [realpathSync(path), size, mtimeMs];
}

/** Reads one kernel's lines of `ptxas -v`. */
export function parseResources(log: string, symbol: string): Resources | null {
  const section = log
    .split(/Compiling entry function /)
    .find((part) => part.startsWith(`'${symbol}'`));
  if (!section) return null;
  const number = (pattern: RegExp) => Number(pattern.exec(section)?.[1] ?? 0);
  return {
    registers: number(/Used (\d+) registers/),
    spillBytes: number(/(\d+) bytes spill stores/),
    stackBytes: number(/(\d+) bytes cumulative stack/) || number(/(\d+) bytes stack frame/),
    staticSharedBytes: number(/(\d+) bytes smem/),
  };
}

/** The first bytes of an initialised global. PTX leaves out trailing zeros. */
function readPtxConstant(ptx: string, symbol: string, bytes: number): Buffer {
  const values =
    new RegExp(`\\b${symbol}\\[\\d+\\] = \\{([^}]*)\\}`).exec(ptx)?.[1]?.split(',') ?? [];
  return Buffer.concat([Buffer.from(values.map(Number))], bytes);
}

/** Failures that nvcc would repeat. Others may come from host code or standard headers. */
const SAME_UNDER_NVCC = /static assertion failed|ptxas.*(error|fatal)/;

/** Builds a cubin: with NVRTC, or with nvcc where NVRTC is absent or cannot read the file. */
export function buildCubin(request: BuildRequest, capability: number, driverMajor?: number): Build {
  const nvrtc = findLibrary('nvrtc', driverMajor);
  const nvcc = findTool('nvcc');
  if (!nvrtc && !nvcc) {
    fail(
      'no-compiler',
      'No CUDA compiler was found: neither NVRTC nor nvcc.',
      "Install the CUDA toolkit (12.8 or later), conda-forge's cuda-nvrtc or NVIDIA's NVRTC wheel, or set KW_CUDA_HOME to where it is.",
    );
  }
  const arch = compileArch(capability);
  const toolchain = [arch, fingerprint(nvrtc?.path), fingerprint(nvcc)];
  return cachedBuild(request, toolchain, 'kernels.cubin', (binary, folder) => {
    const { entries } = request;
    const flags = [
      '-std=c++17',
      '-lineinfo',
      '--ptxas-options=-v',
      ...includeFlags(request),
      ...request.flags,
    ];
    let compiler = '';
    let result: Compiled = { log: '' };
    if (nvrtc) {
      compiler = `NVRTC ${nvrtcVersion(nvrtc)}`;
      const own = [`-arch=sm_${arch}`, ...headersFor(nvrtc).map((path) => `-I${path}`)];
      // NVRTC 13 keeps a cache of its own, and a hit there has no ptxas report.
      if (nvrtc.major >= 13) own.push('--no-cache');
      result = compileWithNvrtc(
        nvrtc,
        probeUnit(request),
        entries.map((e) => e.kernel),
        [...flags, ...own],
      );
    }
    if (nvcc && !result.output && !SAME_UNDER_NVCC.test(result.log)) {
      compiler = `nvcc ${nvccVersion(nvcc)}`;
      const own = [`-gencode=arch=compute_${arch},code=sm_${arch}`, '--expt-relaxed-constexpr'];
      result = compileWithNvcc(nvcc, probeUnit(request, nameKernel), [...flags, ...own], folder);
    }
    const { log, output } = result;
    if (!output) return failWithoutOutput(request, compiler, log, Boolean(nvcc));
    writeFileSync(binary, output.cubin);
    const kernels = entries.map(({ kernel: name }, i) => ({
      name,
      symbol: output.symbols[i]!,
      signature: readSignature(i, (symbol, bytes) => readPtxConstant(output.ptx, symbol, bytes)),
      resources: parseResources(log, output.symbols[i]!),
    }));
    return { compiler, log, kernels };
  });
}

function failWithoutOutput(
  request: BuildRequest,
  compiler: string,
  log: string,
  hasNvcc: boolean,
): never {
  if (/invalid value for --gpu-architecture|Unsupported gpu architecture/.test(log)) {
    const fix =
      'Install a toolkit that knows this GPU: sm_120 needs CUDA 12.8, and 13 drops those before sm_75.';
    fail('no-compiler', `${compiler} cannot compile for this GPU's architecture.`, fix);
  }
  const hostPart =
    /open source file "([^".]+|std\w+\.h|math\.h|cuda\w*\.h)"|host functions are not allowed/.exec(
      log,
    );
  if (hostPart && !hasNvcc) {
    const what = hostPart[1] ? `includes <${hostPart[1]}>` : 'has host code';
    const fix =
      'Install the CUDA toolkit, with nvcc and its headers, or keep the kernels in a file of their own.';
    fail(
      'no-compiler',
      `${request.source} ${what}, which ${compiler} alone cannot compile here.`,
      fix,
    );
  }
  return failCompile(request, compiler, log);
}
