/** Compiles CUDA source for AMD's MI300X with hiprtc, to learn what it would need there. Nothing runs. */
import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { isFile, listFolder, saveFile, tempFolder } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { type BuildRequest, includePath } from '../compile/build.ts';
import { includeLine, prepare } from '../compile/prepare.ts';
import { defineLines } from '../compile/probe.ts';
import { foreignIncludes, readSources } from '../compile/sources.ts';
import {
  bindFunctions,
  loadCompiler,
  receive,
  receiveString,
  receiveText,
  receiveWord,
} from '../native.ts';

export const AMD = {
  tier: 'mi300x',
  arch: 'gfx942',
  computeUnits: 304,
  wavesPerUnit: 32,
  sharedBytes: 65536,
};

export interface AmdKernel {
  name: string;
  /** Vector registers, with the matrix cores' own. */
  registers: number;
  spillBytes: number;
  stackBytes: number;
  staticSharedBytes: number;
  /** As many as its registers allow on a compute unit. */
  waves: number;
}

const FUNCTIONS = {
  hiprtcCreateProgram: 'pssiww',
  hiprtcAddNameExpression: 'ws',
  hiprtcCompileProgram: 'wil',
  hiprtcGetProgramLogSize: 'wp',
  hiprtcGetProgramLog: 'wp',
  hiprtcGetLoweredName: 'wsp',
  hiprtcDestroyProgram: 'p',
};

function findHiprtc(): { path: string; version: string } {
  const { KW_HIP_HOME, ROCM_PATH, CONDA_PREFIX } = process.env;
  const roots = KW_HIP_HOME ? [KW_HIP_HOME] : [ROCM_PATH, CONDA_PREFIX, '/opt/rocm', '/usr'];
  for (const folder of roots.flatMap((root) =>
    root ? [join(root, 'lib'), join(root, 'lib/x86_64-linux-gnu')] : [],
  )) {
    const [name, version] =
      listFolder(folder)
        .map((own) => /^libhiprtc\.so\.(\d+\.\d+).*/.exec(own))
        .find(Boolean) ?? [];
    if (name && isFile(join(folder, name))) return { path: join(folder, name), version: version! };
  }
  return fail(
    'no-compiler',
    "hiprtc, AMD's compiler library, was not found.",
    "Install ROCm or conda-forge's hip-runtime-amd, or set KW_HIP_HOME to where it is.",
  );
}

function resourcesIn(log: string, name: string, symbol: string): AmdKernel {
  const own = log.slice(log.indexOf(`Function Name: ${symbol} `));
  const figure = (label: string) =>
    Number(new RegExp(` ${label}(?: \\[[^\\]]*\\])?: (\\d+)`).exec(own)?.[1] ?? 0);
  return {
    name,
    registers: figure('VGPRs') + figure('AGPRs'),
    spillBytes: 4 * figure('VGPRs Spill'),
    stackBytes: figure('ScratchSize'),
    staticSharedBytes: figure('LDS Size'),
    waves: 4 * figure('Occupancy'),
  };
}

/** `refusal` is the compiler's first error, where it does not build. */
export function buildForAmd(request: BuildRequest): {
  compiler: string;
  kernels: AmdKernel[];
  refusal?: string;
} {
  const { path, version } = findHiprtc();
  const api = bindFunctions(loadCompiler(path), FUNCTIONS);
  using folder = tempFolder();
  // hiprtc has the runtime, half and the mathematics built in. The system's headers would clash with it.
  const folders = includePath(request);
  for (const { name } of foreignIncludes(readSources(request.source, folders), folders))
    if (!name.includes('..')) saveFile(join(folder.path, name), '');
  const { source, includeDirs, defines, lateDefines } = prepare(request, 'isolated', folder.path);
  const unit = [
    includeLine(packageFile('src/devices/hip/cuda_names.h')),
    ...defineLines(defines),
    includeLine(source),
    ...defineLines(lateDefines),
  ];
  const flags = [
    `--offload-arch=${AMD.arch}`,
    '-O3',
    '-std=c++17',
    '-w',
    '-Rpass-analysis=kernel-resource-usage',
    ...[folder.path, ...includeDirs].map((own) => `-I${own}`),
    ...request.flags.filter((flag) => /^-[DU]./.test(flag)),
  ];
  const handle = receive((out) =>
    api.hiprtcCreateProgram(out, unit.join('\n'), 'kernelwright.hip', 0, 0, 0),
  );
  const program = handle.readBigUInt64LE();
  try {
    for (const { kernel } of request.entries) api.hiprtcAddNameExpression(program, kernel);
    const status = api.hiprtcCompileProgram(program, flags.length, flags);
    const size = Number(receiveWord((out) => api.hiprtcGetProgramLogSize(program, out)));
    const log = receiveText((out) => api.hiprtcGetProgramLog(program, out), size + 1);
    const compiler = `hiprtc ${version}`;
    if (status !== 0) {
      const [, file, line, message = log.slice(0, 300)] =
        /^(?:(.*?):(\d+):\d+: )?(?:fatal )?error: (.*)/m.exec(log) ?? [];
      return {
        compiler,
        kernels: [],
        refusal: `${file ? `${shortPath(file)}:${line}: ` : ''}${message}`,
      };
    }
    const symbolOf = (kernel: string) =>
      receiveString((out) => api.hiprtcGetLoweredName(program, kernel, out))!;
    return {
      compiler,
      kernels: request.entries.map(({ kernel }) => resourcesIn(log, kernel, symbolOf(kernel))),
    };
  } finally {
    api.hiprtcDestroyProgram(handle);
  }
}
