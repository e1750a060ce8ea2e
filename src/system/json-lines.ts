import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { isFile, readText, toJson } from './files.ts';

/** Appends one record. The leading line break keeps it apart from a line that a kill cut short. */
export function appendJsonLine(path: string, record: unknown): void {
  mkdirSync(dirname(path), { recursive: true });
  appendFileSync(path, `${isFile(path) ? '\n' : ''}${toJson(record, 0)}`);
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
