import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lazy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { listFolder, readText, sha256 } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { findProgram, lastLines, runProgram } from '../../system/programs.ts';
import {
  type Build,
  type BuildRequest,
  cachedBuild,
  cachedFolder,
  includeFlags,
} from '../compile/build.ts';
import { failCompile, parseDiagnostics } from '../compile/diagnostics.ts';
import { probeUnit, readSignature } from '../compile/probe.ts';
import { loadLibrary, readSymbol } from '../native.ts';
import { translateForHost } from './translate.ts';

const RUNTIME = packageFile('src/devices/cpu/runtime');

/** No contraction into fma, so that results do not depend on the host's processor. */
const FLAGS = [
  '-std=c++17',
  '-O2',
  '-w',
  '-fPIC',
  '-fvisibility=hidden',
  '-fno-strict-aliasing',
  '-ffp-contract=off',
];

export const hostCompiler = lazy((): { path: string; version: string } => {
  const { CXX } = process.env;
  const path = (CXX ? [CXX] : ['c++', 'g++', 'clang++'])
    .map((name) => findProgram(name))
    .find(Boolean);
  const probe = path ? runProgram(path, ['--version']) : undefined;
  if (!path || probe?.status !== 0) {
    fail(
      'no-compiler',
      CXX
        ? `The C++ compiler named by CXX ("${CXX}") does not run.`
        : 'No C++ compiler (c++, g++ or clang++) is on PATH.',
      'Install g++ or clang++, or set CXX to one.',
    );
  }
  return { path, version: probe.stdout.split('\n')[0]! };
});

const runtimeHash = lazy(() => {
  const files = listFolder(RUNTIME).map((name) => join(RUNTIME, name));
  const numeric = packageFile('src/operators/include/kw/numeric.cuh');
  const texts = [...files, numeric].map((path) => readText(path));
  return sha256(JSON.stringify([hostCompiler(), FLAGS, texts, translateForHost.toString()])).slice(
    0,
    32,
  );
});

/** The scheduler, compiled once and linked into every kernel library. */
function schedulerObject(): string {
  const folder = cachedFolder('cpu-runtime', runtimeHash(), 'scheduler.o', (work) => {
    const { path } = hostCompiler();
    const result = runProgram(path, [
      ...FLAGS,
      '-c',
      join(RUNTIME, 'scheduler.cpp'),
      '-o',
      join(work, 'scheduler.o'),
    ]);
    if (result.status !== 0) {
      const message = `${path} cannot build the cpu device's runtime:\n${lastLines(result.stderr, 6)}`;
      fail(
        'no-compiler',
        message,
        'Install a C++17 compiler with its standard library, or set CXX to one.',
      );
    }
  });
  return join(folder, 'scheduler.o');
}

const entryPoint = (kernel: string, index: number) =>
  `extern "C" __attribute__((visibility("default"))) void kw_entry_${index}(void** table) ` +
  `{ kw_cpu::Unpack<>::call(&${kernel}, table, &${kernel}); }`;

const GPU_ONLY = [
  [
    /impossible constraint|invalid .*constraint|in .?asm.?|no such instruction|invalid instruction mnemonic/,
    'inline PTX',
  ],
  [
    /\b((?:cooperative_groups|mma|cuda_pipeline|cuda_fp8|cublas\w*|curand\w*|cuda\/[\w/]+|cub\/[\w/]+|thrust\/\w+|cute\/\w+)(?:\.h|\.cuh|\.hpp)?)'?:? (?:No such file|file not found)/,
    '<$1>',
  ],
] as const;

/** What only a GPU can run is no error in the source. */
function failBuild(request: BuildRequest, log: string): never {
  for (const [pattern, feature] of GPU_ONLY) {
    const found = pattern.exec(log)?.[0];
    if (!found) continue;
    const first = parseDiagnostics(log).find(({ severity }) => severity === 'error');
    const where = first ? `${shortPath(first.file)}:${first.line}` : shortPath(request.source);
    const fix = 'Run it on a GPU, or give that part a plain body under #ifdef KW_CPU.';
    fail(
      'unsupported',
      `${where} uses ${found.replace(pattern, feature)}, which the cpu device lacks.`,
      fix,
    );
  }
  return failCompile(request, hostCompiler().version, log);
}

/** Builds a shared library from the same source that a GPU runs. */
export function buildForHost(request: BuildRequest): Build {
  return cachedBuild(request, runtimeHash(), 'kernels.so', (binary, folder) => {
    const { path, version } = hostCompiler();
    const compile = (args: string[]) => {
      const result = runProgram(path, [...FLAGS, ...args], { cwd: folder });
      return result.status === 0 ? result.stdout : failBuild(request, result.stderr);
    };
    writeFileSync(join(folder, 'unit.cpp'), probeUnit(request, entryPoint));
    const includes = [
      ...includeFlags(request),
      `-I${RUNTIME}`,
      '-include',
      join(RUNTIME, 'cuda_runtime.h'),
    ];
    writeFileSync(
      join(folder, 'unit.ii'),
      translateForHost(compile(['-E', ...includes, 'unit.cpp'])),
    );
    compile(['-shared', 'unit.ii', schedulerObject(), '-o', binary]);

    const library = loadLibrary(binary);
    const kernels = request.entries.map(({ kernel: name }, i) => ({
      name,
      symbol: `kw_entry_${i}`,
      signature: readSignature(i, (symbol, bytes) => readSymbol(library, symbol, bytes)),
      resources: null,
    }));
    library.unload();
    return { compiler: version, log: '', kernels };
  });
}
