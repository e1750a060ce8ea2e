/** Opens a trace folder or a CodePin log. */
import { closeSync, openSync, readSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { parseAs, requireKind } from '../../formats/documents.ts';
import { forEachLine } from '../../formats/lines.ts';
import { CONTENTS_FILE, LAUNCHES_FILE, tally } from '../../runtime/recording/basics.ts';
import {
  headerSchema,
  launchSchema,
  resultsSchema,
  type Trace,
  type TraceHeader,
  type TraceLaunch,
} from '../../runtime/recording/model.ts';
import { isFile, isFolder, requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { traceOfCodePin } from './codepin.ts';
import { adoptResults } from './tensors.ts';

const MAX_LINES_BYTES = 1e9;

function parseLine(line: string): Record<string, unknown> | undefined {
  try {
    const record = JSON.parse(line);
    return typeof record === 'object' && record ? record : undefined;
  } catch {
    return undefined;
  }
}

async function openFolder(path: string): Promise<Trace> {
  const [file, contents] = [join(path, LAUNCHES_FILE), join(path, CONTENTS_FILE)];
  if (!isFile(file)) {
    const fix = 'Name a folder that `kw trace` wrote, or a CodePin log.';
    fail('bad-file', `${shortPath(path)} is not a trace: it has no ${LAUNCHES_FILE}.`, fix);
  }
  requireFile(file, MAX_LINES_BYTES);
  const storedBytes = isFile(contents) ? requireFile(contents) : 0;
  const launches: TraceLaunch[] = [];
  const unseen = new Map<string, number>();
  let header: TraceHeader | undefined;
  let running: string | null = null;
  let [number, whole] = [0, false];
  const name = shortPath(file);
  await forEachLine(file, (line, ended) => {
    const where = `${name}:${++number}`;
    const record = parseLine(line);
    if (!line.trim() || (!record && !ended)) return;
    if (!record) fail('bad-file', `${where} is damaged.`, 'Record the trace again.');
    if (!header) {
      requireKind(record, 'trace', name);
      header = parseAs(headerSchema, record, where);
    } else if (record.launch) {
      launches.push(parseAs(launchSchema, record.launch, where));
      running = null;
    } else if (record.results)
      adoptResults(launches, parseAs(resultsSchema, record.results, where));
    else if (record.starting) running = String(record.starting);
    else if (record.unseen) tally(unseen, String(record.unseen));
    else if (record.end) whole = true;
  });
  if (!header) fail('bad-file', `${name} is empty.`, 'Record the trace again.');

  for (const { buffers } of launches) {
    for (const { before, after, bytes } of buffers) {
      for (const content of [before, after]) {
        if (content?.at === null)
          tally(unseen, 'contents past the size budget, which keep a hash and statistics');
        else if (content && content.at + bytes > storedBytes) {
          content.at = null;
          tally(unseen, `contents that ${CONTENTS_FILE} has lost, which keep only a hash`);
        }
      }
    }
  }
  let descriptor: number | undefined;
  return {
    ...header,
    path,
    launches,
    unseen,
    cut: whole && running === null ? null : { kernel: running },
    read(at, bytes) {
      descriptor ??= openSync(contents, 'r');
      const data = new Uint8Array(bytes);
      readSync(descriptor, data, 0, bytes, at);
      return data;
    },
    [Symbol.dispose]() {
      if (descriptor !== undefined) closeSync(descriptor);
    },
  };
}

export async function openTrace(path: string): Promise<Trace> {
  if (isFolder(path)) return openFolder(path);
  return basename(path) === LAUNCHES_FILE ? openFolder(dirname(path)) : traceOfCodePin(path);
}
