/** Builds shared libraries and programs from the same source that a GPU runs. */

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { lazy, remember } from '../../core/collections.ts';
import { addressOf, bareName, entryName } from '../../formats/cuda/functions.ts';
import { WINDOWS } from '../../system/programs.ts';
import {
  type Build,
  type BuildRequest,
  cachedBuild,
  cachedProgram,
  type ProgramRequest,
  unitsOf,
} from '../compile/build.ts';
import { failNotKernel, isSyntaxError } from '../compile/diagnostics.ts';
import { missingHeaderIn } from '../compile/missing-headers.ts';
import { type Extent, prepare } from '../compile/prepare.ts';
import { probeUnit, readSignature } from '../compile/probe.ts';
import { type Library, loadLibrary, readSymbol } from '../native.ts';
import { failRefused } from './refusals.ts';
import { hostCompiler, runtimeLibrary, toolchainKey } from './toolchain.ts';
import type { Translation } from './translate/translate.ts';
import {
  compileUnit,
  followedFlags,
  link,
  orElse,
  Refused,
  runCompiler,
  type UnitOptions,
} from './unit.ts';

const entryPoint = (kernel: string, index: number) =>
  `extern "C" KW_KEEP void kw_entry_${index}(void** table) { kw_cpu::call_with(${addressOf(kernel)}, table); }`;

/** Here a kernel and a host function have the same type, so only the source tells them apart. */
function checkEntries(request: BuildRequest, functions: Translation['functions']): void {
  for (const { kernel } of request.entries) {
    const named = functions.filter(({ name }) => bareName(name) === entryName(kernel));
    const fitting = named.filter(({ isKernel }) => isKernel !== Boolean(request.host));
    if (named.length && !fitting.some(({ defined }) => defined))
      failNotKernel(request, kernel, fitting.length > 0);
  }
}

const built = new Map<string, { build: Build; library: Library }>();

export const runtimeLoaded = lazy(() => loadLibrary(runtimeLibrary()));

/** Builds it, and runs none of it. */
export function compileForHost(request: BuildRequest, capability: number): Build {
  const analysed = Boolean(request.analysed);
  return cachedBuild(request, [toolchainKey(), capability], 'kernels.so', (binary, folder) => {
    const attempt = (extent: Extent) => {
      const prepared = prepare(request, extent, folder);
      const file = join(folder, 'unit.cu');
      writeFileSync(file, probeUnit(prepared, request.entries, entryPoint));
      try {
        const { read, functions } = compileUnit(
          file,
          'unit.o',
          { ...prepared, flags: request.flags, capability, analysed, host: request.host },
          folder,
        );
        checkEntries(request, functions);
        link(['-shared', 'unit.o'], binary, analysed, folder);
        return read;
      } catch (error) {
        if (error instanceof Refused) return error;
        throw error;
      }
    };
    const whole = attempt('as-is');
    const read =
      whole instanceof Refused && !isSyntaxError(whole.log) ? attempt('isolated') : whole;
    if (read instanceof Refused)
      failRefused(request, capability, read, missingHeaderIn((whole as Refused).log));

    return { output: { compiler: hostCompiler().version, log: '', kernels: [] }, read };
  });
}

export function buildForHost(request: BuildRequest, capability: number): Build {
  const build = compileForHost(request, capability);
  return remember(built, build.key, () => {
    runtimeLoaded();
    // It stays loaded, since the runtime now knows its variables.
    const library = loadLibrary(build.binary);
    const kernels = request.entries.map(({ kernel: name }, i) => ({
      name,
      symbol: `kw_entry_${i}`,
      signature: readSignature(i, (symbol, bytes) => readSymbol(library, symbol, bytes)),
      resources: null,
    }));
    return { build: { ...build, kernels }, library };
  }).build;
}

/** One file of a program, in CUDA, C++ or C. Gives the files that it read. */
function compilePart(source: string, object: string, options: UnitOptions, folder: string) {
  if (source.endsWith('.c')) {
    const flags = [
      ...followedFlags(options.flags).filter((flag) => !/^-std=\w+\+\+/.test(flag)),
      ...options.includeDirs.map((path) => `-I${path}`),
    ];
    runCompiler(['-x', 'c', '-std=gnu17', ...flags, '-c', source, '-o', object], folder);
    return [];
  }
  const compile = (plain: boolean) =>
    compileUnit(source, object, { ...options, plain, host: true, program: true }, folder).read;
  if (source.endsWith('.cu')) return compile(false);
  // To nvcc this is plain C++, which may define names that CUDA has.
  return orElse(
    () => compile(false),
    () => compile(true),
  );
}

/** Gives the path of the executable. */
export function buildProgramForHost(
  request: ProgramRequest,
  capability: number,
  analysed: boolean,
): string {
  return cachedProgram(request, [toolchainKey(), capability, analysed], (binary, folder) => {
    const units = unitsOf(request);
    const explained = <T>(unit: BuildRequest, work: () => T): T => {
      try {
        return work();
      } catch (error) {
        if (error instanceof Refused) failRefused(unit, capability, error);
        throw error;
      }
    };
    const compile = (unit: BuildRequest, i: number, unshared = false) =>
      compilePart(unit.source, `${i}.o`, { ...unit, capability, analysed, unshared }, folder);
    const read = units.flatMap((unit, i) => explained(unit, () => compile(unit, i)));
    const libraries = request.flags.filter((flag) =>
      /^-(L|l(?!cu|nv|npp|nccl|ineinfo)|fopenmp$)/.test(flag),
    );
    const inputs = [...(WINDOWS ? [] : ['-pie']), ...units.map((_, i) => `${i}.o`), ...libraries];
    const linkAll = () => link(inputs, binary, analysed, folder);
    // Nothing says whether the files share their device code, as with -rdc, until two names clash.
    explained(units[0]!, () =>
      orElse(linkAll, (refusal) => {
        if (!refusal.log.includes('multiple definition')) throw refusal;
        for (const [i, unit] of units.entries()) compile(unit, i, true);
        linkAll();
      }),
    );
    return read;
  });
}
