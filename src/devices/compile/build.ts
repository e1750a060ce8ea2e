import { join, resolve } from 'node:path';
import { lazy } from '../../core/collections.ts';
import type { Knobs } from '../../core/operator.ts';
import { listFolder, readText } from '../../system/files.ts';
import { INCLUDE_DIR, isInside, packageFile } from '../../system/paths.ts';
import { programFile } from '../../system/programs.ts';
import { type Compilation, cached } from './cache.ts';
import type { Entry, Signature } from './probe.ts';
import { foreignIncludes, hashSources, readSources } from './sources.ts';
import { isTorchHeader } from './stand-ins.ts';

export interface BuildRequest {
  source: string;
  defines: Knobs;
  includeDirs: readonly string[];
  flags: readonly string[];
  entries: readonly Entry[];
  /** Macros whose `#define` in the source is left out. */
  undefine?: readonly string[];
  extraSources?: readonly string[];
  /** Whether the entries are host functions that launch kernels. */
  host?: boolean;
  /** Whether to leave out, from the start, all that the entries do not need. */
  isolated?: boolean;
  /** Whether the device must see every access. */
  analysed?: boolean;
}

/** A whole program. Its macros are among its flags. */
export interface ProgramRequest {
  sources: string[];
  includeDirs: string[];
  flags: string[];
}

export const unitsOf = ({ sources, includeDirs, flags }: ProgramRequest): BuildRequest[] =>
  sources.map((source) => ({ source, includeDirs, flags, defines: {}, entries: [] }));

/** Whether a program calls OpenMP's library. It then cannot be built without OpenMP. */
export const usesOpenMp = ({ sources, includeDirs }: ProgramRequest): boolean =>
  sources.some((source) =>
    foreignIncludes(readSources(source, includeDirs), includeDirs).some(
      ({ name }) => name === 'omp.h',
    ),
  );

/** What ptxas reports for one kernel. */
export interface Resources {
  registers: number;
  spillBytes: number;
  stackBytes: number;
  staticSharedBytes: number;
}

export interface BuiltKernel {
  name: string;
  /** Its name in the binary. */
  symbol: string;
  signature: Signature;
  /** null on the cpu device. */
  resources: Resources | null;
  /** From `__launch_bounds__`, where a CUDA compiler saw one. */
  maxThreads?: number;
}

/** What a compiler leaves beside the binary. */
export interface BuildOutput {
  compiler: string;
  log: string;
  kernels: BuiltKernel[];
}

export interface Build extends BuildOutput {
  key: string;
  /** A cubin, or the cpu device's shared library. */
  binary: string;
  /** SHA-256 of the source and of each local header, by path. */
  sources: Record<string, string>;
}

const OWN_FOLDER = packageFile('src/devices/compile');

/** Raise this when BuildOutput or the compilers' fixed flags change. */
const CACHE_VERSION = 3;

export const includePath = (request: BuildRequest): string[] => [
  ...request.includeDirs,
  ...request.flags
    .flatMap((flag) => /^(?:-I|--include-path=)(.+)/.exec(flag)?.slice(1) ?? [])
    .map((path) => resolve(path)),
  INCLUDE_DIR,
];

export function lacksTorch(request: BuildRequest): boolean {
  const folders = includePath(request);
  return foreignIncludes(readSources(request.source, folders), folders).some(({ name }) =>
    isTorchHeader(name),
  );
}

/** Our own headers are C++17, so an older standard is raised wherever one joins the source. */
export const atLeastCpp17 = (flags: readonly string[]): string[] =>
  flags.map((flag) =>
    flag.replace(/^(--?std=(?:c|gnu)\+\+)(?:98|03|0x|11|1y|14)$/, (_, before) => `${before}17`),
  );

export const includeFlags = (request: BuildRequest): string[] =>
  includePath(request).map((folder) => `-I${folder}`);

/** What goes into every build beside the user's files. */
const ownHeaders = lazy(() =>
  listFolder(OWN_FOLDER)
    .filter((name) => name.endsWith('.h'))
    .map((name) => readText(join(OWN_FOLDER, name))),
);

/** `toolchain` is everything beside the request that decides the binary: versions, architecture. */
export function cachedBuild(
  request: BuildRequest,
  toolchain: unknown,
  binaryName: string,
  compile: (binary: string, scratch: string) => Compilation<BuildOutput>,
): Build {
  const roots = [request.source, ...(request.extraSources ?? [])];
  const sources = Object.assign(
    {},
    ...roots.map((root) => hashSources(root, includePath(request))),
  );
  const identity = [CACHE_VERSION, request, toolchain, sources, ownHeaders()];
  const { output, read, key, folder } = cached(identity, (work, scratch) =>
    compile(join(work, binaryName), scratch),
  );
  const users = Object.entries(read).filter(
    ([path]) => !isInside(packageFile('src/devices'), path),
  );
  return {
    ...output,
    key,
    sources: { ...sources, ...Object.fromEntries(users) },
    binary: join(folder, binaryName),
  };
}

/** `compile` gives the files that it read. The result is the executable's path. */
export function cachedProgram(
  request: ProgramRequest,
  toolchain: unknown,
  compile: (binary: string, scratch: string) => string[],
): string {
  const sources = request.sources.map((source) => hashSources(source, request.includeDirs));
  const { folder } = cached([CACHE_VERSION, request, toolchain, sources], (work, scratch) => ({
    output: null,
    read: compile(join(work, programFile('program')), scratch),
  }));
  return join(folder, programFile('program'));
}
