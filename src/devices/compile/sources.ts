import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isFile, requireFile, sha256 } from '../../system/files.ts';

const MAX_SOURCE_BYTES = 64e6;
const INCLUDE = /^\ufeff?[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]/gm;

/**
 * The text of a source and of every header that it reaches outside the toolkit. Conditional
 * includes all count. An include whose name comes from a macro is not seen.
 */
export function readSources(source: string, includeDirs: readonly string[]): Map<string, string> {
  const texts = new Map<string, string>();
  const visit = (path: string) => {
    if (texts.has(path)) return;
    requireFile(path, MAX_SOURCE_BYTES);
    const text = readFileSync(path, 'utf8');
    texts.set(path, text);
    for (const [, quote, name] of text.matchAll(INCLUDE)) {
      const folders = quote === '"' ? [dirname(path), ...includeDirs] : includeDirs;
      const header = folders.map((folder) => resolve(folder, name!)).find(isFile);
      if (header) visit(header);
    }
  };
  visit(source);
  return texts;
}

export function hashSources(
  source: string,
  includeDirs: readonly string[],
): Record<string, string> {
  return Object.fromEntries(
    [...readSources(source, includeDirs)].map(([path, text]) => [path, sha256(text)]),
  );
}
