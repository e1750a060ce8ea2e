import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isFile, requireFile, sha256 } from '../../system/files.ts';

const MAX_SOURCE_BYTES = 64e6;
const INCLUDE = /^\ufeff?[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]/gm;
const COMPUTED_INCLUDE = /^[ \t]*#[ \t]*include[ \t]+[A-Za-z_]/m;
const NAMING_MACRO = /^[ \t]*#[ \t]*define[ \t]+\w+[ \t]+(["<])([^">\n]+)[">]/gm;

export interface Include {
  name: string;
  quoted: boolean;
}

export const includesIn = (text: string, pattern = INCLUDE): Include[] =>
  [...text.matchAll(pattern)].map(([, mark, name]) => ({ name: name!, quoted: mark === '"' }));

export const hasComputedInclude = (text: string): boolean => COMPUTED_INCLUDE.test(text);

/** Where a header is among the user's own folders. `from` is the file that includes it. */
export const findHeader = (
  { name, quoted }: Include,
  from: string,
  includeDirs: readonly string[],
) =>
  [...(quoted ? [dirname(from)] : []), ...includeDirs]
    .map((folder) => resolve(folder, name))
    .find(isFile);

/**
 * The text of a source and of the headers that it may reach outside the toolkit. Conditional
 * includes all count. Only a compiler can follow every `#include MACRO`: see `cached`.
 */
export function readSources(source: string, includeDirs: readonly string[]): Map<string, string> {
  const texts = new Map<string, string>();
  const visit = (path: string) => {
    if (texts.has(path)) return;
    requireFile(path, MAX_SOURCE_BYTES);
    const text = readFileSync(path, 'utf8');
    texts.set(path, text);
    follow(path, includesIn(text));
  };
  const follow = (from: string, includes: Include[]) => {
    for (const include of includes) {
      const header = findHeader(include, from, includeDirs);
      if (header) visit(header);
    }
  };
  visit(source);
  for (const [path, text] of texts) {
    if (hasComputedInclude(text))
      follow(
        path,
        [...texts.values()].flatMap((other) => includesIn(other, NAMING_MACRO)),
      );
  }
  return texts;
}

/** The includes that are not among the user's folders: those of the system, or missing ones. */
export const foreignIncludes = (
  texts: Map<string, string>,
  includeDirs: readonly string[],
): Include[] =>
  [...texts].flatMap(([path, text]) =>
    includesIn(text).filter((include) => !findHeader(include, path, includeDirs)),
  );

export function hashSources(
  source: string,
  includeDirs: readonly string[],
): Record<string, string> {
  return Object.fromEntries(
    [...readSources(source, includeDirs)].map(([path, text]) => [path, sha256(text)]),
  );
}
