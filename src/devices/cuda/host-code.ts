/** Builds with nvcc what has host code: launchers, as shared libraries, and whole programs. */
import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { readText } from '../../system/files.ts';
import { packageFile } from '../../system/paths.ts';
import { runProgram, WINDOWS } from '../../system/programs.ts';
import {
  atLeastCpp17,
  type Build,
  type BuildRequest,
  cachedBuild,
  cachedProgram,
  includePath,
  type ProgramRequest,
  unitsOf,
} from '../compile/build.ts';
import { readDependencies } from '../compile/cache.ts';
import { failCompile } from '../compile/diagnostics.ts';
import { needsRelocation } from '../compile/fixes.ts';
import { missingHeaderIn } from '../compile/missing-headers.ts';
import { type Extent, includeLine, prepare } from '../compile/prepare.ts';
import { probeUnit, readSignature } from '../compile/probe.ts';
import { foreignIncludes, readSources } from '../compile/sources.ts';
import { loadLibrary, readSymbol } from '../native.ts';
import { fingerprint, nvccFlags, nvccVersion } from './nvcc.ts';
import { findHeaderFolders, findLibrary, findTool } from './toolkit.ts';

const WRAPPERS = packageFile('src/devices/cuda/launcher.cuh');
const LIBRARIES: [header: RegExp, library: string][] = [
  [/^cublas(_v2|_api)?\.h$/, 'cublas'],
  [/^cublasLt\.h$/, 'cublasLt'],
  [/^curand\.h$/, 'curand'],
  [/^cufft\w*\.h$/, 'cufft'],
  [/^cusparse\w*\.h$/, 'cusparse'],
  [/^cusolver\w*\.h$/, 'cusolver'],
  [/^cudnn\w*\.h$/, 'cudnn'],
  [/^nvrtc\.h$/, 'nvrtc'],
];

const requireNvcc = (what: string): string =>
  findTool('nvcc') ??
  fail(
    'no-compiler',
    `${what} needs nvcc, which was not found.`,
    "Install the CUDA toolkit or conda-forge's cuda-nvcc, or use --device cpu.",
  );

/** Flags for the libraries whose headers the sources include, wherever they are installed. */
function libraryFlags(units: BuildRequest[]): { compile: string[]; link: string[] } {
  const headers = unique(
    units.flatMap((unit) =>
      foreignIncludes(readSources(unit.source, includePath(unit)), includePath(unit)).map(
        ({ name }) => name,
      ),
    ),
  );
  const used = headers.flatMap((header) =>
    LIBRARIES.filter(([pattern]) => pattern.test(header)).map(([, library]) => ({
      header,
      library,
      path: findLibrary(library)?.path,
    })),
  );
  const [toolkit] = findHeaderFolders('cuda_runtime.h');
  const folders = used
    .flatMap(({ header }) => findHeaderFolders(header).slice(0, 1))
    .filter((folder) => folder !== toolkit);
  return {
    compile: unique(folders).flatMap((folder) => ['-isystem', folder]),
    link: used.flatMap(({ library, path }) =>
      !path
        ? []
        : WINDOWS
          ? [`-l${library}`]
          : ['-Xlinker', path, '-Xlinker', `-rpath=${dirname(path)}`],
    ),
  };
}

/** Tries without the driver's library first, since only a machine that has a GPU has that. */
function linkWith(nvcc: string, args: string[], folder: string) {
  const plain = runProgram(nvcc, args, { cwd: folder });
  return /(undefined reference to .|unresolved external symbol )cu[A-Z]/.test(
    plain.stdout + plain.stderr,
  )
    ? runProgram(nvcc, [...args, ...(WINDOWS ? ['-lcuda'] : ['-Xlinker', '-l:libcuda.so.1'])], {
        cwd: folder,
      })
    : plain;
}

const entryPoint = (name: string, index: number) =>
  `KW_EXPORT void kw_entry_${index}(void** table) { kw_host::call_with(&${name}, table); }`;

/** Stream 0 becomes the calling thread's own stream, which a graph can capture. */
export function buildLauncher(request: BuildRequest, capability: number): Build {
  if (process.platform !== 'linux')
    fail(
      'unsupported',
      'A launcher runs on a GPU under Linux only.',
      'Use WSL, or declare a plan.',
    );
  const nvcc = requireNvcc('A launcher');
  const wrappers = readText(WRAPPERS);
  return cachedBuild(
    request,
    [capability, fingerprint(nvcc), wrappers],
    'launcher.so',
    (binary, folder) => {
      const wrapped = [...wrappers.matchAll(/KW_(?:WAIT|HABIT|WRAP|LAUNCH)\((_*cuda\w+)/g)].map(
        ([, name]) => `--wrap=${name}`,
      );
      const libraries = libraryFlags([request]);
      const compiler = `nvcc ${nvccVersion(nvcc)}`;
      const attempt = (extent: Extent) => {
        const prepared = prepare(request, extent, folder);
        writeFileSync(
          join(folder, 'unit.cu'),
          `${includeLine(WRAPPERS)}\n#define KW_LAUNCHER\n${probeUnit(prepared, request.entries, entryPoint)}`,
        );
        const args = [
          ...nvccFlags(capability),
          ...[
            '-O2',
            '-shared',
            '--default-stream=per-thread',
            '--ptxas-options=-v',
            '-MMD',
            '-MF',
            'read.d',
          ],
          ...[
            '-Xcompiler',
            '-fPIC,-fvisibility=hidden,-ffunction-sections',
            '-Xlinker',
            ['--gc-sections', '--no-undefined', ...wrapped].join(),
          ],
          ...prepared.includeDirs.map((path) => `-I${path}`),
          ...[
            ...libraries.compile,
            ...atLeastCpp17(request.flags),
            'unit.cu',
            ...libraries.link,
            '-o',
            binary,
          ],
        ];
        const { status, stdout, stderr } = linkWith(nvcc, args, folder);
        return { built: status === 0, log: stdout + stderr };
      };
      const whole = attempt('as-is');
      const { built, log } = whole.built ? whole : attempt('isolated');
      if (!built) failCompile(request, compiler, log, missingHeaderIn(whole.log));
      const library = loadLibrary(binary);
      const kernels = request.entries.map(({ kernel: name }, i) => ({
        name,
        symbol: `kw_entry_${i}`,
        signature: readSignature(i, (symbol, bytes) => readSymbol(library, symbol, bytes)),
        resources: null,
      }));
      library.unload();
      return {
        output: { compiler, log, kernels },
        read: readDependencies(join(folder, 'read.d'), folder),
      };
    },
  );
}

/** Gives the path of the executable. */
export function buildProgramWithNvcc(request: ProgramRequest, capability: number): string {
  const nvcc = requireNvcc('Running a program on a GPU');
  return cachedProgram(request, [capability, fingerprint(nvcc)], (binary, folder) => {
    const units = unitsOf(request);
    const libraries = libraryFlags(units);
    const flags = [
      ...nvccFlags(capability),
      '-O2',
      ...request.flags.flatMap((flag) => (flag === '-fopenmp' ? ['-Xcompiler', flag] : flag)),
    ];
    const build = (more: string[]) => {
      const read: string[] = [];
      for (const [i, unit] of units.entries()) {
        const includes = [...unit.includeDirs.map((path) => `-I${path}`), ...libraries.compile];
        const { status, stdout, stderr } = runProgram(
          nvcc,
          [
            ...flags,
            ...more,
            ...includes,
            '-MMD',
            '-MF',
            'read.d',
            '-c',
            unit.source,
            '-o',
            `${i}.o`,
          ],
          { cwd: folder },
        );
        if (status !== 0) return { unit, log: stdout + stderr };
        read.push(...readDependencies(join(folder, 'read.d'), folder));
      }
      const { status, stdout, stderr } = linkWith(
        nvcc,
        [...flags, ...more, ...units.map((_, i) => `${i}.o`), ...libraries.link, '-o', binary],
        folder,
      );
      return status === 0 ? { read } : { unit: units[0]!, log: stdout + stderr };
    };
    const first = build([]);
    const result = needsRelocation(first.log ?? '') ? build(['-rdc=true']) : first;
    return result.read ?? failCompile(result.unit, `nvcc ${nvccVersion(nvcc)}`, result.log);
  });
}
