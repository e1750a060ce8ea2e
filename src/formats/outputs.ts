/** Keeps a command from writing one kind of file over another. */

import { fail } from '../core/errors.ts';
import { decodeText, firstBytes, statOf } from '../system/files.ts';
import { shortPath } from '../system/paths.ts';

interface Kind {
  title: string;
  /** What its first bytes look like. */
  head?: RegExp;
  /** For kinds that are not told by their contents. */
  name?: RegExp;
  /** It is read again later, so a pipe will not do. */
  kept?: boolean;
}

/** The first whose `head` fits is what a file is. */
const KINDS = {
  ledger: { title: 'a ledger', head: /^\{"schema": ?"kernelwright\/ledger-entry@/m, kept: true },
  shard: { title: 'a tuning result', head: /^\s*\{\s*"schema": ?"kernelwright\/tune@/ },
  result: { title: 'a saved result', head: /^\s*\{\s*"schema": ?"kernelwright\// },
  html: { title: 'an HTML file', head: /^\s*<(!doctype html|html)/i, name: /\.html?$/i },
  junit: { title: 'a JUnit report', head: /^\s*(<\?xml[^>]*>\s*)?<testsuite/ },
  graph: {
    title: 'a graph',
    head: /^\s*(<\?xml[\s\S]*<svg|<svg|(strict )?digraph)/,
    name: /\.(svg|dot|txt)$/i,
  },
  spec: {
    title: 'a tuning spec',
    head: /^(rules|version) *:|^\s*\{\s*"(rules|version)"/m,
    kept: true,
  },
  csv: { title: 'a CSV file', head: /^\w+(,\w+){3,}\r?$/m, name: /\.[ct]sv$/i },
  markdown: { title: 'a Markdown page', head: /^# Kernelwright/, name: /\.(md|markdown)$/i },
} satisfies Record<string, Kind>;

/** `neighbour` is a file beside which the command writes. */
export type OutputKind = keyof typeof KINDS | 'folder' | 'neighbour';

const HEAD_BYTES = 1 << 16;

/** Fails unless `path` is free, empty, or holds a file of this kind. */
export function requireOutput(path: string, kind: OutputKind): void {
  const found = statOf(path);
  if (!found || kind === 'neighbour') return;
  const wanted = kind === 'folder' ? 'a folder' : KINDS[kind].title;
  const refuse = (actual: string): never =>
    fail(
      'bad-file',
      `${shortPath(path)} is ${actual}, and ${wanted} was to be written there. It is unchanged.`,
      'Name another path, or remove it first.',
    );
  if (kind === 'folder') {
    if (!found.isDirectory()) refuse('a file');
    return;
  }
  const own: Kind = KINDS[kind];
  if (found.isDirectory()) refuse('a folder');
  if (!found.isFile()) {
    if (own.kept) refuse('a pipe or a device');
    return;
  }
  const head = decodeText(firstBytes(path, HEAD_BYTES));
  const actual = Object.values<Kind>(KINDS).find((other) => other.head?.test(head));
  // A spec is read whole before it is merged into, and its reader says what is wrong with it.
  if (!head.trim() || actual === own || (!actual && (kind === 'spec' || own.name?.test(path))))
    return;
  refuse(actual?.title ?? `no ${own.title.replace(/^an? /, '')}`);
}
