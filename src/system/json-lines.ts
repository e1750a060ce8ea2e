import { appendFileSync, mkdirSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import { isFile, readText, statOf, toJson } from './files.ts';

/** Appends one record. The leading line break keeps it apart from a line that a kill cut short. */
export function appendJsonLine(path: string, record: unknown): void {
  mkdirSync(dirname(path), { recursive: true });
  const size = statOf(path)?.size ?? 0;
  try {
    appendFileSync(path, `${size ? '\n' : ''}${toJson(record, 0)}`);
  } catch (error) {
    if (isFile(path)) truncateSync(path, size);
    throw error;
  }
}

/** The whole records of a JSON Lines file, and the numbers of the lines that are not whole. */
export function readJsonLines(
  path: string,
  limit = 500e6,
): { records: unknown[]; damaged: number[] } {
  const records: unknown[] = [];
  const damaged: number[] = [];
  for (const [i, line] of (isFile(path) ? readText(path, limit) : '').split('\n').entries()) {
    try {
      if (line.trim()) records.push(JSON.parse(line));
    } catch {
      damaged.push(i + 1);
    }
  }
  return { records, damaged };
}
