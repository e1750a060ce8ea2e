import { createHash, randomUUID } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  constants,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { fail, messageOf } from '../core/errors.ts';
import { formatBytes } from '../core/numbers.ts';
import { shortPath } from './paths.ts';

export const sha256 = (data: string | Uint8Array): string =>
  createHash('sha256').update(data).digest('hex');

export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export const isFile = (path: string): boolean => statOf(path)?.isFile() ?? false;
export const isFolder = (path: string): boolean => statOf(path)?.isDirectory() ?? false;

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
  const found = statOf(path);
  if (!found) fail('not-found', `There is no file ${shortPath(path)}.`, 'Check the path.');
  if (!found.isFile())
    fail('bad-file', `${shortPath(path)} is not a regular file.`, 'Name a file.');
  if (found.size > limit) {
    const message = `${shortPath(path)} has ${formatBytes(found.size)}; the limit for this kind of file is ${formatBytes(limit)}.`;
    fail('bad-file', message, 'Check that it is the right file, or split it.');
  }
  return found.size;
}

export function firstBytes(path: string, count: number): Buffer {
  requireFile(path);
  const descriptor = openSync(path, 'r');
  const head = Buffer.alloc(count);
  const read = readSync(descriptor, head);
  closeSync(descriptor);
  return head.subarray(0, read);
}

/** The text encoding that a file's first bytes show. */
export function encodingOf(head: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if ((head[0] === 0xff && head[1] === 0xfe) || (head[0] && head[1] === 0)) return 'utf-16le';
  if ((head[0] === 0xfe && head[1] === 0xff) || (head[0] === 0 && head[1])) return 'utf-16be';
  return 'utf-8';
}

export const decodeText = (bytes: Uint8Array): string =>
  new TextDecoder(encodingOf(bytes)).decode(bytes);

/** Reads UTF-8 or UTF-16, without the byte-order mark. */
export function readText(path: string, limit = 64e6): string {
  requireFile(path, limit);
  return decodeText(readFileSync(path));
}

const MOST_LINKS = 40;

/** Where a write to `path` would land, through links that dangle and folders that are yet to be made. */
export function destinationOf(path: string, links = 0): string {
  const full = resolve(path);
  if (statOf(full) || links > MOST_LINKS) return realpathSync(full);
  const own = join(destinationOf(dirname(full), links), basename(full));
  const isLink =
    statOf(dirname(own))?.isDirectory() &&
    lstatSync(own, { throwIfNoEntry: false })?.isSymbolicLink();
  return isLink ? destinationOf(resolve(dirname(own), readlinkSync(own)), links + 1) : own;
}

/** Opening without blocking fails at once on a pipe that nothing reads. */
function writeThrough(path: string, content: string | Uint8Array): void {
  const held = openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
  try {
    writeFileSync(path, content);
  } finally {
    closeSync(held);
  }
}

/** Writes by rename, so that a kill or a full disk leaves the old file. Links, pipes and devices stay what they are. */
export function saveFile(path: string, content: string | Uint8Array): void {
  const old = statOf(path);
  if (old && !old.isFile()) writeThrough(path, content);
  else replaceFile(path, content, old);
}

function replaceFile(path: string, content: string | Uint8Array, old: Stats | undefined): void {
  const destination = destinationOf(path);
  mkdirSync(dirname(destination), { recursive: true });
  const draft = join(dirname(destination), `.kw-${randomUUID()}`);
  try {
    writeFileSync(draft, content);
    if (old) chmodSync(draft, old.mode);
    renameSync(draft, destination);
  } catch (error) {
    rmSync(draft, { force: true });
    fail(
      'io-error',
      `${shortPath(path)} could not be written${old ? ', and is unchanged' : ''}: ${messageOf(error).split(',')[0]}.`,
      'Check that you may write there, and that the disk has room.',
    );
  }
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
