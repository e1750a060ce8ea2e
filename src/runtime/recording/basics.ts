/** What recording and reading both need. It loads no schema, so that the library starts quickly. */
import type { TraceBuffer } from './model.ts';

export const TRACE_SCHEMA = 'kernelwright/trace@1';
export const LAUNCHES_FILE = 'launches.jsonl';
export const CONTENTS_FILE = 'contents.bin';

/** With no record of what it held before, a buffer must be taken as written. */
export const isWritten = ({ before, after }: TraceBuffer): boolean =>
  after !== null && before?.hash !== after.hash;

/** Buffers are read, hashed and compared in pieces of this size. */
export const CHUNK_BYTES = 1 << 22;

export function* chunksOf(bytes: number): Generator<[from: number, length: number]> {
  for (let from = 0; from < bytes; from += CHUNK_BYTES)
    yield [from, Math.min(CHUNK_BYTES, bytes - from)];
}

export function tally(counts: Map<string, number>, key: string, by = 1): void {
  counts.set(key, (counts.get(key) ?? 0) + by);
}
