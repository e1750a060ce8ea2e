import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { splitDemangled } from '../../formats/cuda/functions.ts';
import { isInside, shortPath } from '../../system/paths.ts';
import { runProgram } from '../../system/programs.ts';
import {
  atLeastCpp17,
  type Build,
  type BuildRequest,
  cachedBuild,
  includeFlags,
  includePath,
  lacksTorch,
  type Resources,
} from '../compile/build.ts';
import { readDependencies } from '../compile/cache.ts';
import {
  failCompile,
  failNotKernel,
  functionNamed,
  isSyntaxError,
} from '../compile/diagnostics.ts';
import { missingHeaderIn } from '../compile/missing-headers.ts';
import { type Extent, includeLine, type Prepared, prepare } from '../compile/prepare.ts';
import { probeUnit, readSignature } from '../compile/probe.ts';
import { hasComputedInclude, readSources } from '../compile/sources.ts';
import { isSystemHeader } from '../compile/stand-ins.ts';
import {
  compileArch,
  compileWithNvcc,
  fingerprint,
  nameKernel,
  nvccFlags,
  nvccVersion,
} from './nvcc.ts';
import { type Compiled, compileWithNvrtc, nvrtcVersion } from './nvrtc.ts';
import { NVRTC_BASICS, NVRTC_LIBRARY, writeLibrary } from './nvrtc-headers.ts';
import { type FoundLibrary, findLibrary, findTool, headersFor, toolkitRoots } from './toolkit.ts';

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

/** The kernels in a log of `ptxas -v`, named as C++ does where c++filt is there to say. */
export function kernelsCompiledIn(log: string): { symbol: string; name: string }[] {
  const symbols = [...log.matchAll(/Compiling entry function '(.+?)'/g)].map(
    ([, symbol]) => symbol!,
  );
  const names = runProgram('c++filt', [], { input: symbols.join('\n') }).stdout.split('\n');
  return symbols.map((symbol, i) => ({ symbol, name: splitDemangled(names[i] || symbol).kernel }));
}

/** The first bytes of an initialised global. PTX leaves out trailing zeros. */
function readPtxConstant(ptx: string, symbol: string, bytes: number): Buffer {
  const values =
    new RegExp(`\\b${symbol}\\[\\d+\\] = \\{([^}]*)\\}`).exec(ptx)?.[1]?.split(',') ?? [];
  return Buffer.concat([Buffer.from(values.map(Number))], bytes);
}

/** Failures that nvcc would repeat. Others may come from host code or standard headers. */
const SAME_UNDER_NVCC = /static assertion failed|ptxas.*(error|fatal)/;

interface Compiler {
  name(): string;
  compile(prepared: Prepared, extent: Extent, flags: string[], folder: string): Compiled;
  /** The files that the last compilation read. */
  read(folder: string): string[] | null;
}

function nvccCompiler(nvcc: string, { entries }: BuildRequest, capability: number): Compiler {
  return {
    name: () => `nvcc ${nvccVersion(nvcc)}`,
    compile: (prepared, _, flags, folder) =>
      compileWithNvcc(
        nvcc,
        probeUnit(prepared, entries, nameKernel),
        [...nvccFlags(capability), ...flags],
        folder,
      ),
    read: (folder) =>
      readDependencies(join(folder, 'read.d'), folder).filter(
        (path) => !toolkitRoots().some((root) => root !== '/usr' && isInside(root, path)),
      ),
  };
}

/** A `lenient` one has a standard library, and takes what has no qualifier for the device's. */
function nvrtcCompiler(
  nvrtc: FoundLibrary,
  nvcc: string | undefined,
  request: BuildRequest,
  capability: number,
  lenient = false,
): Compiler {
  const { entries } = request;
  const own = ['-std=c++17', '-lineinfo', `-arch=sm_${compileArch(capability)}`];
  // NVRTC 13 keeps a cache of its own, and a hit there has no ptxas report.
  if (nvrtc.major >= 13) own.push('--no-cache');
  return {
    name: () => `NVRTC ${nvrtcVersion(nvrtc)}`,
    compile(prepared, extent, flags, folder) {
      const library = join(folder, 'library');
      if (lenient) writeLibrary(request, library);
      const prelude = includeLine(lenient ? NVRTC_LIBRARY : NVRTC_BASICS);
      const unit = `${extent === 'as-is' ? '' : `${prelude}\n`}${probeUnit(prepared, entries)}`;
      return compileWithNvrtc(
        nvrtc,
        unit,
        entries.map(({ kernel }) => kernel),
        [
          ...own,
          ...(lenient ? [...atLeastCpp17(flags), '-default-device', `-I${library}`] : flags),
          ...headersFor(nvrtc).map((path) => `-I${path}`),
        ],
      );
    },
    // NVRTC gives no account. Reading the text finds every header but those that a macro or a flag names.
    read(folder) {
      const texts = [...readSources(request.source, includePath(request)).values()];
      if (
        !texts.some(hasComputedInclude) &&
        !request.flags.some((flag) => /^(-include|--pre-include)/.test(flag))
      )
        return [];
      const other = nvcc ? nvccCompiler(nvcc, request, capability) : null;
      const prepared = prepare(request, 'as-is', folder);
      return other?.compile(prepared, 'as-is', [...includeFlags(request), ...request.flags], folder)
        .output
        ? other.read(folder)
        : null;
    },
  };
}

export const ptxBeside = (cubin: string): string => cubin.replace(/cubin$/, 'ptx');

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
    const standsIn = lacksTorch(request);
    const attempt = (compiler: Compiler, extent: Extent) => {
      const prepared = prepare(request, extent, folder);
      const flags = [
        '--ptxas-options=-v',
        ...prepared.includeDirs.map((path) => `-I${path}`),
        ...(standsIn ? atLeastCpp17(request.flags) : request.flags),
      ];
      return {
        name: compiler.name(),
        ...compiler.compile(prepared, extent, flags, folder),
        read: compiler.read,
      };
    };
    const attempts: ReturnType<typeof attempt>[] = [];
    const byNvrtc = nvrtc && nvrtcCompiler(nvrtc, nvcc, request, capability);
    const byNvcc = nvcc && nvccCompiler(nvcc, request, capability);
    // The file as it is comes first, unless PyTorch's headers are known to be missing.
    const extents: Extent[] = request.isolated || standsIn ? ['isolated'] : ['as-is', 'isolated'];
    const plan = [byNvrtc, byNvcc].flatMap((compiler) =>
      compiler ? extents.map((extent) => ({ compiler, extent })) : [],
    );
    if (nvrtc && !nvcc) {
      const compiler = nvrtcCompiler(nvrtc, nvcc, request, capability, true);
      plan.push({ compiler, extent: 'isolated' });
    }
    for (const { compiler, extent } of plan) {
      if (extent === 'isolated' && isSyntaxError(attempts.at(-1)?.log ?? '')) continue;
      attempts.push(attempt(compiler, extent));
      if (attempts.at(-1)!.output || SAME_UNDER_NVCC.test(attempts.at(-1)!.log)) break;
    }
    const { name: compiler, log, output, read } = attempts.at(-1)!;
    if (!output)
      return failWithoutOutput(
        request,
        attempts.filter(({ name }) => name === compiler),
        Boolean(nvcc),
      );
    writeFileSync(binary, output.cubin);
    writeFileSync(ptxBeside(binary), output.ptx);
    const kernels = entries.map(({ kernel: name }, i) => {
      const symbol = output.symbols[i]!;
      const resources = parseResources(log, symbol);
      if (!resources) failNotKernel(request, name, functionNamed(request, name)?.body === '');
      return {
        name,
        symbol,
        resources,
        maxThreads:
          Number(
            /\.maxntid (\d+)/.exec(
              output.ptx.split(`.entry ${symbol}(`)[1]?.split('{')[0] ?? '',
            )?.[1],
          ) || undefined,
        signature: readSignature(i, (own, bytes) => readPtxConstant(output.ptx, own, bytes)),
      };
    });
    return { output: { compiler, log, kernels }, read: read(folder) };
  });
}

const comesWithNvcc = (header: string) => isSystemHeader(header) || header.startsWith('crt/');

/** `attempts` are those of the last compiler that was tried. */
function failWithoutOutput(
  request: BuildRequest,
  attempts: { name: string; log: string }[],
  hasNvcc: boolean,
): never {
  const { name: compiler, log } = attempts.at(-1)!;
  const [first, needed] = [missingHeaderIn(attempts[0]!.log), missingHeaderIn(log)];
  // NVRTC stops at the first of the system's headers, which explains nothing.
  const missing = first && !hasNvcc && comesWithNvcc(first) ? undefined : first;
  failPrototype(request);
  if (/invalid value for --gpu-architecture|Unsupported gpu architecture/.test(log)) {
    const fix =
      'Install a toolkit that knows this GPU: sm_120 needs CUDA 12.8, and 13 drops those before sm_75.';
    fail('no-compiler', `${compiler} cannot compile for this GPU's architecture.`, fix);
  }
  const lacking =
    needed && comesWithNvcc(needed) ? needed : /^cuda(\w*\.h|\/[^.]+)$/.exec(missing ?? '')?.[0];
  if (!hasNvcc && lacking) {
    const fix = 'Install the CUDA toolkit, with nvcc and its headers.';
    fail(
      'no-compiler',
      `${shortPath(request.source)} needs <${lacking}>, which ${compiler} alone cannot compile here.`,
      fix,
    );
  }
  return failCompile(request, compiler, log, missing);
}

function failPrototype(request: BuildRequest): void {
  const bare = request.entries.find(({ kernel }) => functionNamed(request, kernel)?.body === '');
  if (bare) failNotKernel(request, bare.kernel, true);
}
