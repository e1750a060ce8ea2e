/**
 * What the two ends of `--on` say, as lines of JSON over ssh. All paths are places: a near file's
 * absolute path with forward slashes, which the far end keeps under a folder of its own.
 *   near: request, then a piece of each file that is wanted, then run, and at last received
 *   far:  wanted, then progress, warnings and output, then pieces of its results, then the answer
 */
import { once } from 'node:events';
import { createReadStream, type Stats } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import type { History } from '../../system/git.ts';
import type { CallMessage, CallRequest } from '../call.ts';

/** A file's size, and when it was changed. */
export type Stamp = [bytes: number, ms: number];

export interface Request extends CallRequest {
  /** Names the far folder: one for each machine and project. */
  project: string;
  cwd: string;
  files: Record<string, Stamp>;
  /** Files and folders whose new contents come back. */
  outputs: string[];
  history: History | null;
}

export interface Piece {
  place: string;
  base64: string;
  /** Set on the last, which is empty. */
  mode?: number;
}

export type NearMessage =
  { request: Request } | { piece: Piece } | { run: true } | { received: true };
export type FarMessage = { lacks: string } | { wanted: string[] } | { piece: Piece } | CallMessage;

/** Tells a message from what a login script prints. */
export const MARK = 'kernelwright:';

export const stampOf = ({ size, mtimeMs }: Stats): Stamp => [size, Math.round(mtimeMs)];
export const isSame = (a: Stamp | undefined, b: Stamp | undefined): boolean => `${a}` === `${b}`;
export const isUnder = (folder: string, place: string): boolean =>
  place === folder || place.startsWith(`${folder.replace(/\/$/, '')}/`);

export async function send(to: Writable, message: NearMessage | FarMessage): Promise<void> {
  if (!to.write(`${MARK}${JSON.stringify(message)}\n`) && to.writable)
    await once(to, 'drain').catch(() => {});
}

export async function* messagesOf<M>(from: Readable): AsyncGenerator<M> {
  for await (const line of createInterface({ input: from, crlfDelay: Number.POSITIVE_INFINITY })) {
    const at = line.indexOf(MARK);
    // A dropped connection may cut the last line.
    if (at >= 0 && line.endsWith('}')) yield JSON.parse(line.slice(at + MARK.length));
  }
}

export async function sendFile(
  to: Writable,
  place: string,
  path: string,
  mode: number,
): Promise<void> {
  for await (const bytes of createReadStream(path, { highWaterMark: 1 << 20 }))
    await send(to, { piece: { place, base64: bytes.toString('base64') } });
  await send(to, { piece: { place, base64: '', mode } });
}
