import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { fail } from '../core/errors.ts';
import { formatBytes } from '../core/numbers.ts';
import { shortPath } from './paths.ts';

export const sha256 = (data: string | Uint8Array): string =>
  createHash('sha256').update(data).digest('hex');

function stat(path: string) {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export const isFile = (path: string): boolean => stat(path)?.isFile() ?? false;
export const isFolder = (path: string): boolean => stat(path)?.isDirectory() ?? false;

/** A folder's entries by name; none where it is missing or unreadable. */
export function listFolder(path: string): string[] {
  try {
    return readdirSync(path).sort();
  } catch {
    return [];
  }
}

/** The file's size, after checking that it is a file and within `limit`. */
export function requireFile(path: string, limit = Number.POSITIVE_INFINITY): number {
  const found = stat(path);
  if (!found) fail('not-found', `There is no file ${shortPath(path)}.`, 'Check the path.');
  if (!found.isFile())
    fail('bad-file', `${shortPath(path)} is not a regular file.`, 'Name a file.');
  if (found.size > limit) {
    const message = `${shortPath(path)} has ${formatBytes(found.size)}; the limit for this kind of file is ${formatBytes(limit)}.`;
    fail('bad-file', message, 'Check that it is the right file, or split it.');
  }
  return found.size;
}

/** The text encoding that a file's first bytes show. */
export function encodingOf(head: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((head[0] === 0xff && head[1] === 0xfe) || (head[0] && head[1] === 0)) return 'utf-16le';
  if ((head[0] === 0xfe && head[1] === 0xff) || (head[0] === 0 && head[1])) return 'utf-16be';
  return 'utf-8';
}

/** Reads UTF-8 or UTF-16, without the byte-order mark. */
export function readText(path: string, limit = 64e6): string {
  requireFile(path, limit);
  const bytes = readFileSync(path);
  return new TextDecoder(encodingOf(bytes)).decode(bytes);
}

/** Writes by rename, so that a kill leaves the old file or the new one. */
export function saveFile(path: string, content: string | Uint8Array): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileAtomic.sync(path, typeof content === 'string' ? content : Buffer.from(content), {
    fsync: false,
  });
}

export const toJson = (value: unknown, indent = 2): string =>
  JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? String(item) : item), indent);

export const saveJson = (path: string, value: unknown): void =>
  saveFile(path, `${toJson(value)}\n`);

export const removeFolder = (path: string): void => rmSync(path, { recursive: true, force: true });

/** A folder that is removed on disposal. */
export function tempFolder(parent = tmpdir()): { path: string } & Disposable {
  mkdirSync(parent, { recursive: true });
  const path = mkdtempSync(join(parent, 'kw-'));
  return { path, [Symbol.dispose]: () => removeFolder(path) };
}
