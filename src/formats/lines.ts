/** Streams text files as people save them: gzip or not, UTF-8 or UTF-16, any line ends. */

import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { StringDecoder } from 'node:string_decoder';
import { createGunzip } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { fail } from '../core/errors.ts';
import { encodingOf, firstBytes, requireFile } from '../system/files.ts';
import { shortPath } from '../system/paths.ts';

const MAX_CHARACTERS = 8e9;
const MAX_LINE = 16e6;

/** StringDecoder gives strings that parse a quarter faster, but has no big-endian UTF-16. */
function decoderFor(encoding: ReturnType<typeof encodingOf>): (bytes: Buffer) => string {
  const decoder = encoding === 'utf-16be' ? new TextDecoder(encoding) : new StringDecoder(encoding);
  return (bytes) =>
    'write' in decoder ? decoder.write(bytes) : decoder.decode(bytes, { stream: true });
}

/** A gzip stream that is cut off gives what it has, and calls `onCut`. */
export async function* readChunks(
  path: string,
  onCut: () => void = () => {},
): AsyncGenerator<string> {
  requireFile(path, MAX_CHARACTERS);
  const zipped = firstBytes(path, 2).equals(Buffer.of(0x1f, 0x8b));
  const file = createReadStream(path, { highWaterMark: 1 << 16 });
  const stream: Readable = zipped
    ? pipeline(file, createGunzip({ chunkSize: 1 << 16 }), () => {})
    : file;
  let decode: ((bytes: Buffer) => string) | undefined;
  let total = 0;
  try {
    for await (const bytes of stream) {
      decode ??= decoderFor(encodingOf(bytes));
      total += bytes.length;
      if (total > MAX_CHARACTERS)
        fail(
          'bad-file',
          `${shortPath(path)} holds more than 8 GB of text.`,
          'Export fewer launches.',
        );
      yield total === bytes.length ? decode(bytes).replace(/^\ufeff/, '') : decode(bytes);
    }
  } catch (error) {
    const code = String((error as NodeJS.ErrnoException).code);
    if (code === 'Z_BUF_ERROR') return onCut();
    if (code.startsWith('Z_'))
      fail('bad-file', `${shortPath(path)} is a damaged gzip file.`, 'Copy it again.');
    throw error;
  }
}

/** Takes a file's lines in order. `ended` is false for a last line with no line break after it. */
export type LineSink = (line: string, ended: boolean) => void;

export async function forEachLine(path: string, sink: LineSink, onCut?: () => void): Promise<void> {
  let rest = '';
  for await (const chunk of readChunks(path, onCut)) {
    if (rest.length > MAX_LINE)
      fail(
        'bad-file',
        `${shortPath(path)} has a line of over 16 MB.`,
        "Check that it is a profiler's export.",
      );
    const lines = chunk.split(/\r*\n|\r+/);
    lines[0] = rest + lines[0];
    rest = lines.pop()!;
    for (const line of lines) sink(line, true);
  }
  if (rest) sink(rest, false);
}

/** A copy that does not keep alive the chunk that a string was cut from. */
export const detached = (text: string): string =>
  text.length < 13 ? text : Buffer.from(text).toString();

/** Gives a function that keeps one copy of each text, however many rows have it. */
export function interner(): (text: string) => string {
  const texts = new Map<string, string>();
  return (text) => {
    const known = texts.get(text);
    if (known !== undefined) return known;
    const copy = detached(text);
    texts.set(copy, copy);
    return copy;
  };
}

/**
 * Splits one CSV line. Nsight Compute leaves quotes in source text unescaped, and people put spaces
 * after commas. `open` says that the last field is not closed.
 */
export function splitCsv(line: string, delimiter: string): { fields: string[]; open: boolean } {
  // Exports run to millions of lines, nearly all with every field quoted or none. A parser's set-up would outweigh them.
  if (!line.includes('"')) return { fields: line.split(delimiter), open: false };
  const quoted = line.slice(1, -1).split(`"${delimiter}"`);
  if (/^".*"$/.test(line) && !quoted.some((field) => field.includes('"')))
    return { fields: quoted, open: false };
  const options = { delimiter, record_delimiter: '\n', relax_quotes: true };
  const read = (text: string): string[] =>
    parse(text.replaceAll(`${delimiter} "`, `${delimiter}"`), options)[0]!.map((field) =>
      field.replace(/^"(.*".*)"$/, '$1'),
    );
  try {
    return { fields: read(line), open: false };
  } catch {
    return { fields: read(`${line} "`).map((field) => field.trimEnd()), open: true };
  }
}

/** The commonest of the delimiters that spreadsheets write, outside quotes. */
export function delimiterOf(header: string): string {
  const bare = header.slice(0, 2000).replace(/"[^"]*"/g, '');
  return [',', ';', '\t', '|'].reduce((best, next) =>
    bare.split(next).length > bare.split(best).length ? next : best,
  );
}
