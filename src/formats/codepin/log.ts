/** Reads the checkpoints of a log that Intel's CodePin wrote, in any layout that has values inline. */
import { readFileSync } from 'node:fs';
import { constants, gunzipSync } from 'node:zlib';
import { remember } from '../../core/collections.ts';
import type { Dtype } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { encodingOf, requireFile, sha256 } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { forEachRecord, type Node } from './syntax.ts';

/** A variable's leaves, in order. */
export interface LoggedValues {
  values: (number | string)[];
  /** As in `[3].x`. */
  paths: string[];
  /** null where a leaf is no floating-point number. */
  dtypes: (Dtype | null)[];
}

export interface Variable {
  name: string;
  /** null for what is passed by value. */
  address: string | null;
  hash: string;
  logged: LoggedValues;
  /** Whether any of it, or all, was left out for lack of a serializer or of data. */
  incomplete: boolean;
}

export interface Checkpoint {
  /** The ID without its phase. */
  site: string;
  phase: 'prolog' | 'epilog';
  kernel: string;
  location: string | null;
  device: string | null;
  stream: string | null;
  usedBytes: number | null;
  elapsedMs: number | null;
  variables: Variable[];
}

export interface CodePinLog {
  checkpoints: Checkpoint[];
  sampling: { seed: string; threshold: string; percent: string } | null;
  whole: boolean;
}

const MAX_BYTES = 2e9;
const FLOATS: Record<string, Dtype> = { bf16: 'bf16', fp16: 'f16', float: 'f32', double: 'f64' };
const NOT_DUMPED = 'CODEPIN:ERROR:';

const entriesOf = (node: Node | undefined) =>
  node && typeof node === 'object' && 'entries' in node && !Array.isArray(node) ? node.entries : [];

function field(node: Node, key: string): Node | undefined {
  for (const entry of entriesOf(node)) if (entry[0] === key) return entry[1];
  return undefined;
}

const isBuffer = (type: string | null) => type === 'Pointer' || type === 'Array';

function textField(node: Node, key: string): string | null {
  const value = field(node, key);
  return typeof value === 'string' || typeof value === 'number' ? String(value) : null;
}

/** Read from the right, since the kernel and the file may hold colons of their own. */
function parseId(id: string) {
  const [, head = id, phase = 'epilog', counter = ''] =
    /^(.*):(prolog|epilog)(:\d+)?$/s.exec(id) ?? [];
  const known = { site: head + counter, phase: phase as Checkpoint['phase'] };
  const [, rest, line] = /^(.*):(\d+):\d+$/s.exec(head) ?? [];
  if (rest === undefined) return { ...known, kernel: head, location: null };
  const split = /^[A-Z]:[\\/]/.test(rest) ? -1 : rest.search(/(?<!:):(?!:)/);
  const location = `${rest.slice(split + 1)}:${line}`;
  return {
    ...known,
    kernel: split < 0 ? location.split(/[\\/]/).at(-1)! : rest.slice(0, split),
    location,
  };
}

function flatten(variable: Node): LoggedValues & { incomplete: boolean } {
  const all = { values: [], paths: [], dtypes: [], incomplete: false } as ReturnType<
    typeof flatten
  >;
  const visit = (node: Node, path: string, type: string) => {
    if (node === null || (typeof node === 'string' && node.startsWith(NOT_DUMPED))) {
      all.incomplete = true;
    } else if (typeof node !== 'object') {
      all.values.push(node);
      all.paths.push(path);
      all.dtypes.push(Object.hasOwn(FLOATS, type) ? FLOATS[type]! : null);
    } else if (Array.isArray(node)) {
      const indexed = isBuffer(type);
      // A scalar is a list of one value, and a struct a list of objects with one member each.
      for (const [i, item] of node.entries()) {
        const member = entriesOf(item).length === 1 && field(item, 'Data') === undefined;
        visit(item, indexed || (node.length > 1 && !member) ? `${path}[${i}]` : path, type);
      }
    } else if (field(node, 'Data') !== undefined || typeof field(node, 'Type') === 'string') {
      visit(field(node, 'Data') ?? null, path, textField(node, 'Type') ?? type);
    } else {
      for (const [name, member] of node.entries) visit(member, `${path}.${name}`, '');
    }
  };
  visit(variable, '', '');
  return all;
}

function readBytes(path: string): Buffer {
  requireFile(path, MAX_BYTES);
  let bytes = readFileSync(path);
  try {
    if (bytes[0] === 0x1f && bytes[1] === 0x8b)
      bytes = gunzipSync(bytes, {
        finishFlush: constants.Z_SYNC_FLUSH,
        maxOutputLength: MAX_BYTES,
      });
  } catch {
    fail(
      'bad-file',
      `${shortPath(path)} is a damaged gzip file, or holds over 2 GB.`,
      'Copy it again.',
    );
  }
  const encoding = encodingOf(bytes);
  return encoding === 'utf-8' ? bytes : Buffer.from(new TextDecoder(encoding).decode(bytes));
}

export function readCodePinLog(path: string): CodePinLog {
  const name = shortPath(path);
  const log: CodePinLog = { checkpoints: [], sampling: null, whole: false };
  /** Each distinct layout, and each content of it, is held once. */
  const layouts = new Map<
    string,
    Omit<LoggedValues, 'values'> & { contents: Map<string, LoggedValues> }
  >();

  const sites = new Map<string, ReturnType<typeof parseId>>();

  const variableOf = ([key, node]: [string, Node]): Variable => {
    if (field(node, 'Offset') !== undefined && field(node, 'Data') === undefined) {
      const fix = 'Use a released CodePin, which writes the values into the log.';
      fail('bad-file', `${name} keeps its values in a .bin file, which is a draft format.`, fix);
    }
    const { values, paths, dtypes, incomplete } = flatten(node);
    const text = values.join('\0');
    const hash = text.length < 32 ? text : sha256(text).slice(0, 32);
    const layout = remember(layouts, `${paths}${dtypes}`, () => ({
      paths,
      dtypes,
      contents: new Map(),
    }));
    const logged = remember(layout.contents, hash, () => ({
      values,
      paths: layout.paths,
      dtypes: layout.dtypes,
    }));
    const address = isBuffer(textField(node, 'Type')) ? (textField(node, 'Address') ?? key) : null;
    return { name: key, address, hash, logged, incomplete };
  };

  log.whole = forEachRecord(readBytes(path), name, (record) => {
    const text = (key: string) => textField(record, key);
    const number = (key: string) => Number(text(key)) || null;
    const [id, percent] = [text('ID'), text('CodePin Sampling Percent')];
    if (percent !== null) {
      const [seed, threshold] = [text('CodePin Random Seed'), text('CodePin Sampling Threshold')];
      log.sampling = { seed: seed ?? '?', threshold: threshold ?? '?', percent };
      return;
    }
    if (id === null || field(record, 'CheckPoint') === undefined) {
      const message = `${name} is not a CodePin log: entry ${log.checkpoints.length + 1} has no ID or no CheckPoint.`;
      fail('bad-file', message, 'Name a CodePin log, or a folder that `kw trace` wrote.');
    }
    const [free, total] = [number('Free Device Memory'), number('Total Device Memory')];
    // A pointer that is passed twice has no data the second time.
    const variables = entriesOf(field(record, 'CheckPoint'))
      .map(variableOf)
      .filter(
        (own, i, all) =>
          own.logged.values.length ||
          !all
            .slice(0, i)
            .some(({ name, address }) => name === own.name || (address && address === own.address)),
      );
    log.checkpoints.push({
      ...remember(sites, id, () => parseId(id)),
      device: text('Device Name'),
      stream: text('Stream Address'),
      // SYCL gives 0 free bytes where it cannot tell.
      usedBytes: free && total ? total - free : null,
      elapsedMs: number('Elapse Time(ms)'),
      variables,
    });
  });
  if (!log.whole && !log.checkpoints.length)
    fail('bad-file', `${name} ends before its first whole checkpoint.`, 'Run the program again.');
  return log;
}
