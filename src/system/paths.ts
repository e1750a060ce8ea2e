import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { lazy } from '../core/collections.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** A file shipped in the package. Kernels are read from `src/`, so editing one needs no build. */
export const packageFile = (...parts: string[]): string => join(ROOT, ...parts);

/** The headers that any kernel may include as `<kw/...>`. */
export const INCLUDE_DIR = packageFile('src/operators/include');

export const packageVersion = lazy(
  (): string => JSON.parse(readFileSync(packageFile('package.json'), 'utf8')).version,
);

export function cacheDir(...parts: string[]): string {
  const { KW_CACHE_DIR, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  const userCache = XDG_CACHE_HOME || LOCALAPPDATA || join(homedir(), '.cache');
  return join(KW_CACHE_DIR || join(userCache, 'kernelwright'), ...parts);
}

export function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

/** A path as people want to read it: relative, where it lies under the working folder. */
export const shortPath = (path: string): string =>
  isAbsolute(path) && isInside(process.cwd(), path) ? relative(process.cwd(), path) || '.' : path;
