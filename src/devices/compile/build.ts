import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Knobs } from '../../core/operator.ts';
import { isFile, saveJson, sha256, tempFolder } from '../../system/files.ts';
import { cacheDir, INCLUDE_DIR } from '../../system/paths.ts';
import { type Entry, PROBE_HEADER, type Signature } from './probe.ts';
import { hashSources } from './sources.ts';

export interface BuildRequest {
  source: string;
  defines: Knobs;
  includeDirs: readonly string[];
  flags: readonly string[];
  entries: readonly Entry[];
}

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

/** Raise this when BuildOutput or the compilers' fixed flags change. */
const CACHE_VERSION = 1;

export const includePath = (request: BuildRequest): string[] => [
  ...request.includeDirs,
  INCLUDE_DIR,
];

export const includeFlags = (request: BuildRequest): string[] =>
  includePath(request).map((folder) => `-I${folder}`);

/** Fills a cache folder once. Entries appear by rename, so processes may race or be killed. */
export function cachedFolder(
  kind: string,
  key: string,
  file: string,
  fill: (folder: string) => void,
): string {
  const folder = cacheDir(kind, key);
  if (isFile(join(folder, file))) return folder;
  using work = tempFolder(cacheDir(kind));
  fill(work.path);
  try {
    renameSync(work.path, folder);
  } catch (error) {
    if (!isFile(join(folder, file))) throw error;
  }
  return folder;
}

/** `toolchain` is everything beside the request that decides the binary: versions, architecture. */
export function cachedBuild(
  request: BuildRequest,
  toolchain: unknown,
  binaryName: string,
  compile: (binary: string, folder: string) => BuildOutput,
): Build {
  const sources = hashSources(request.source, includePath(request));
  const probe = hashSources(PROBE_HEADER, []);
  const key = sha256(JSON.stringify([CACHE_VERSION, request, toolchain, sources, probe])).slice(
    0,
    32,
  );
  const folder = cachedFolder('builds', key, 'build.json', (work) => {
    using scratch = tempFolder(work);
    saveJson(join(work, 'build.json'), compile(join(work, binaryName), scratch.path));
  });
  const output: BuildOutput = JSON.parse(readFileSync(join(folder, 'build.json'), 'utf8'));
  return { ...output, key, sources, binary: join(folder, binaryName) };
}
