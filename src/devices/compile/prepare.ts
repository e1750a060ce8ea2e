/**
 * Shows a compiler the user's files with some parts left out. The files themselves are never
 * touched: changed copies are written, whose `#line` points back at them.
 */
import { writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { unique } from '../../core/collections.ts';
import type { Knobs } from '../../core/operator.ts';
import { declaredName, outline, parametersOf } from '../../formats/cuda/outline.ts';
import { type Directive, Edits, Tokens } from '../../formats/cuda/tokens.ts';
import { INCLUDE_DIR, isInside } from '../../system/paths.ts';
import { type BuildRequest, includePath } from './build.ts';
import { dropUnneeded } from './isolate.ts';
import { LEFT_OUT } from './missing-headers.ts';
import { findHeader, hasComputedInclude, includesIn, readSources } from './sources.ts';
import { CUB_OPERATORS, standInsFor } from './stand-ins.ts';

/**
 * `as-is` leaves out nothing. `tolerant` leaves out headers that cannot be found, and has a stand-in
 * for PyTorch's. `isolated` also leaves out every declaration that the entries do not need.
 */
export type Extent = 'as-is' | 'tolerant' | 'isolated';

export interface Prepared {
  source: string;
  includeDirs: string[];
  defines: Knobs;
  /** Knobs named like a parameter in the source. They are defined after it, for kernels' names alone. */
  lateDefines: Knobs;
  /** Names of CUDA's types that the source gives to others, as it may where it lacks their header. */
  aliases: string[];
}

export const includeLine = (path: string): string => `#include "${path.replaceAll('\\', '/')}"`;

export const includeIfThere = (name: string) =>
  `#if __has_include(<${name}>)\n#include <${name}>\n#endif`;

export const macroOf = ({ text }: Directive): string | undefined =>
  /^#\s*define\s+(\w+)/.exec(text)?.[1];

/** The names of the parameters of a file's templates and functions. */
function parameterNames(tokens: Tokens): string[] {
  const visit = (own: ReturnType<typeof outline>[number]): string[] => [
    ...[
      ...(own.templateParameters ?? []),
      ...(own.parameters === null ? [] : parametersOf(tokens, own)),
    ].map((span) => tokens.at(declaredName(tokens, span) ?? -1)),
    ...own.members.flatMap(visit),
  ];
  return outline(tokens).flatMap(visit);
}

/** A file's own `#define` would win over a knob of that name. One that is guarded, or one of several, stays. */
function dropDefinitions(edits: Edits, names: string[]): boolean {
  const { directives } = edits.tokens;
  const dropped = directives.filter((directive, i) => {
    const name = macroOf(directive) ?? '';
    const guard = new RegExp(`^#\\s*if(ndef\\s+|\\s*!\\s*defined\\W+)${name}\\b`);
    return (
      names.includes(name) &&
      !guard.test(directives[i - 1]?.text ?? '') &&
      directives.filter((other) => macroOf(other) === name).length === 1
    );
  });
  for (const directive of dropped) edits.dropDirective(directive);
  return dropped.length > 0;
}

const CUDA_ALIAS = /\busing\s+(__(?:half|nv_)\w*)\s*=|\btypedef\b[^;{]*\b(__(?:half|nv_)\w*)\s*;/g;

const aliasesIn = (text: string) =>
  [...text.matchAll(CUDA_ALIAS)].map(([, used, defined]) => (used ?? defined)!);

const lineMark = (line: number, path: string) =>
  `#line ${line} ${JSON.stringify(path.replaceAll('\\', '/'))}`;

const ifPresent = (header: string) => [
  `#if __has_include(<${header}>)`,
  `#include <${header}>`,
  ...(header.startsWith('cub/') ? [includeLine(CUB_OPERATORS)] : []),
  '#else',
  `#warning ${LEFT_OUT} "${header}"`,
  '#endif',
];

export function prepare(request: BuildRequest, extent: Extent, folder: string): Prepared {
  const includeDirs = includePath(request);
  const { extraSources = [] } = request;
  const source = extraSources.length ? join(folder, 'joined.cu') : request.source;
  if (extraSources.length)
    writeFileSync(source, [request.source, ...extraSources].map(includeLine).join('\n'));
  const texts = [...readSources(source, includeDirs)].filter(
    ([path]) => !isInside(INCLUDE_DIR, path),
  );
  const files = new Map(
    texts.map(([path, text]) => [path, new Edits(new Tokens(text.replace(/^\ufeff/, '')))]),
  );
  const all = [...files.values()];

  const knobs = Object.entries(request.defines);
  const parameters = new Set(
    knobs.length ? all.flatMap(({ tokens }) => parameterNames(tokens)) : [],
  );
  const defines = Object.fromEntries(knobs.filter(([name]) => !parameters.has(name)));
  const lateDefines = Object.fromEntries(knobs.filter(([name]) => parameters.has(name)));
  const sources = texts.map(([, text]) => text);
  const aliases = unique(sources.flatMap(aliasesIn));
  const overridden = all.filter((edits) =>
    dropDefinitions(edits, [...Object.keys(defines), ...(request.undefine ?? [])]),
  );
  if (extent === 'as-is' && !overridden.length)
    return { source, includeDirs, defines, lateDefines, aliases };

  if (extent === 'isolated') dropUnneeded(all, request);
  const copies = new Map(
    [...files.keys()].map((path, i) => [path, join(folder, `${extent}-${i}-${basename(path)}`)]),
  );
  for (const [path, edits] of files) {
    for (const directive of edits.tokens.directives) {
      const [include] = includesIn(directive.text);
      if (!include) continue;
      const found = findHeader(include, path, includeDirs);
      if (found) {
        if (copies.has(found)) edits.replaceDirective(directive, includeLine(copies.get(found)!));
      } else if (extent !== 'as-is') {
        const next = edits.tokens.source.slice(0, directive.end).split('\n').length + 1;
        const standIns = standInsFor(include.name, sources);
        const lines = standIns.length ? standIns.map(includeLine) : ifPresent(include.name);
        edits.replaceDirective(directive, [...lines, lineMark(next, path)].join('\n'));
      }
    }
    writeFileSync(copies.get(path)!, `${lineMark(1, path)}\n${edits}\n`);
  }
  return {
    source: copies.get(source)!,
    // For a header that a macro names, and that lies beside the original. Such a folder may hide the system's.
    includeDirs: unique([
      ...includeDirs,
      ...texts.flatMap(([path, text]) => (hasComputedInclude(text) ? dirname(path) : [])),
    ]),
    defines,
    lateDefines,
    aliases,
  };
}

/** Macros by which a file turns its own kernels off: `#define X`, and then `#ifndef X` around `__global__`. */
export function switchesOff(text: string): string[] {
  const { directives, list } = new Tokens(text);
  const kernels = list.filter((token) => token.text === '__global__');
  const switches = kernels.map(({ start }) => {
    const guard = directives.findLast(
      (directive) => directive.start < start && /^#\s*(if|el|endif)/.test(directive.text),
    );
    const name = guard && /^#\s*ifndef\s+(\w+)/.exec(guard.text)?.[1];
    return directives.some(
      (directive) => macroOf(directive) === name && directive.start < (guard?.start ?? 0),
    )
      ? name
      : undefined;
  });
  return switches.every(Boolean) ? unique(switches as string[]) : [];
}

/** The macros that the conditions around a file's kernels test. */
export function switchesAround(text: string): string[] {
  const { directives, list } = new Tokens(text);
  const first = list.find((token) => token.text === '__global__')?.start ?? 0;
  const open: string[] = [];
  for (const { text: line } of directives.filter(({ start }) => start < first)) {
    if (/^#\s*if/.test(line))
      open.push(/^#\s*ifndef/.test(line) ? '' : line.replace(/^#\s*\w+/, ''));
    else if (/^#\s*endif/.test(line)) open.pop();
  }
  return unique(open.join(' ').match(/\b(?!defined\b)[A-Za-z_]\w*/g) ?? []);
}
