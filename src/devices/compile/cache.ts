import { randomUUID } from 'node:crypto';
import { readFileSync, renameSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { isFile, saveJson, sha256, tempFolder } from '../../system/files.ts';
import { cacheDir, isInside } from '../../system/paths.ts';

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

export const keyOf = (parts: unknown): string => sha256(JSON.stringify(parts)).slice(0, 32);

/** What a compilation gives. `read` is the files that the compiler says it read; null if it cannot say. */
export interface Compilation<T> {
  output: T;
  read: string[] | null;
}

interface Entry<T> {
  output: T;
  read: Record<string, string>;
}

const hashesOf = (paths: string[]): Record<string, string> =>
  Object.fromEntries(
    paths.map((path) => [path, isFile(path) ? sha256(readFileSync(path, 'utf8')) : '']),
  );

/**
 * Compiles into `folder` once for each `identity`. An entry lists the files that its compiler read.
 * Where one of them has changed since, their present hashes give the key to try next.
 */
export function cached<T>(
  identity: unknown,
  compile: (folder: string, scratch: string) => Compilation<T>,
): Entry<T> & { key: string; folder: string } {
  for (let key = keyOf(identity); ; ) {
    let fresh = false;
    const folder = cachedFolder('builds', key, 'build.json', (work) => {
      using scratch = tempFolder(work);
      const { output, read } = compile(work, scratch.path);
      const lasting = read?.filter((path) => !isInside(work, path));
      saveJson(join(work, 'build.json'), { output, read: lasting ? hashesOf(lasting) : null });
      fresh = true;
    });
    const { output, read } = JSON.parse(readFileSync(join(folder, 'build.json'), 'utf8'));
    const now = read && hashesOf(Object.keys(read));
    if (fresh || (read && keyOf(now) === keyOf(read)))
      return { output, read: read ?? {}, key, folder };
    key = keyOf([key, now ?? randomUUID()]);
  }
}

/** The prerequisites in a file of make rules, as `-MMD` writes it. Relative ones lie in `folder`. */
export function readDependencies(file: string, folder: string): string[] {
  const words =
    readFileSync(file, 'utf8')
      .replace(/\\\r?\n/g, ' ')
      .replace(/^.*?:\s/, '')
      .match(/(?:\\.|\S)+/g) ?? [];
  return words.map((word) =>
    resolve(folder, word.replace(/\\([ #])/g, '$1').replaceAll('$$', '$')),
  );
}
