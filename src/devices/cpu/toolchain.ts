/** The host's C++ compiler, and the runtime library that it builds once. */
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lazy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { isFile, listFolder, readText } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { findProgram, lastLines, runProgram, WINDOWS } from '../../system/programs.ts';
import { cachedFolder, keyOf } from '../compile/cache.ts';
import { includeLine } from '../compile/prepare.ts';

export const HEADERS = packageFile('src/devices/cpu/include');
const RUNTIME = packageFile('src/devices/cpu/runtime');
const WIRE = packageFile('src/devices/tracing/wire.h');

/** No contraction into fma, so that results do not depend on the host's processor. */
export const FLAGS = [
  '-std=c++17',
  '-O2',
  '-w',
  '-fPIC',
  '-fvisibility=hidden',
  '-fno-strict-aliasing',
  // Without it, g++ 12 takes some vectorised loops for reads of null, and drops the calls to them.
  '-fno-delete-null-pointer-checks',
  '-fwrapv',
  '-ffp-contract=off',
  '-pthread',
  ...(WINDOWS ? ['-D_USE_MATH_DEFINES', '-Wa,-mbig-obj'] : []),
];

/** On Windows, the compiler's own libraries are seldom where the loader looks. */
export const LINK_FLAGS = WINDOWS ? ['-static'] : [];

const COMPILER_FIX = WINDOWS
  ? "Install MinGW-w64's g++ 11 or later, from MSYS2 or conda-forge, or set CXX to it. Visual C++ cannot build for the cpu device."
  : 'Install g++ 11 or clang++ 14, or later, or set CXX to one.';

const findCompiler = (): string | undefined => {
  const { CXX } = process.env;
  return (CXX ? [CXX] : ['c++', 'g++', 'clang++']).map((name) => findProgram(name)).find(Boolean);
};

export const hasHostCompiler = (): boolean => Boolean(process.env.CXX || findCompiler());

export const hostCompiler = lazy((): { path: string; version: string; clang: boolean } => {
  const { CXX } = process.env;
  const path = findCompiler();
  const probe = path ? runProgram(path, ['--version']) : undefined;
  if (!path || probe?.status !== 0) {
    fail(
      'no-compiler',
      CXX
        ? `The C++ compiler named by CXX ("${CXX}") does not run.`
        : 'No C++ compiler (c++, g++ or clang++) is on PATH.',
      COMPILER_FIX,
    );
  }
  const version = probe.stdout.split('\n')[0]!;
  return { path, version, clang: version.includes('clang') };
});

export const textsUnder = (folder: string) =>
  (readdirSync(folder, { recursive: true }) as string[])
    .sort()
    .map((name) => join(folder, name))
    .filter(isFile)
    .map((path) => readText(path));

const libraryKey = lazy(() => {
  const shared = ['core.h', 'runtime_api.h', 'runtime_types.h'].map((name) =>
    readText(join(HEADERS, 'kw_cpu', name)),
  );
  return keyOf([hostCompiler(), FLAGS, textsUnder(RUNTIME), shared, readText(WIRE)]);
});

/** Covers everything of ours that goes into a build: the library, the headers and the translator. */
export const toolchainKey = lazy(() =>
  keyOf([
    libraryKey(),
    textsUnder(HEADERS),
    textsUnder(packageFile('dist/devices/cpu')),
    textsUnder(packageFile('dist/formats/cuda')),
  ]),
);

/** Every kernel library and program links against this one copy. Windows finds it only on PATH, or already loaded. */
export const runtimeLibrary = lazy((): string => {
  // With a name of its own, a copy that is loaded first serves what was linked against this one.
  const name = `libkwcpu-${libraryKey().slice(0, 12)}.${WINDOWS ? 'dll' : 'so'}`;
  const own = WINDOWS ? ['-Wl,--exclude-libs,ALL'] : [`-Wl,-soname,${name}`, '-ldl'];
  const folder = cachedFolder('cpu-runtime', libraryKey(), name, (work) => {
    const { path } = hostCompiler();
    const parts = [
      ...listFolder(RUNTIME).filter((part) => part.endsWith('.cpp')),
      `hosts/${WINDOWS ? 'windows' : 'posix'}.cpp`,
    ];
    writeFileSync(
      join(work, 'all.cpp'),
      parts.map((part) => includeLine(join(RUNTIME, part))).join('\n'),
    );
    const result = runProgram(
      path,
      [...FLAGS, `-I${HEADERS}`, '-shared', 'all.cpp', ...LINK_FLAGS, ...own, '-o', name],
      { cwd: work },
    );
    if (result.status !== 0) {
      const message = `${path} cannot build the cpu device's runtime:\n${lastLines(result.stderr, 6)}`;
      fail('no-compiler', message, COMPILER_FIX);
    }
  });
  return join(folder, name);
});
