/** The functions and structs that a source declares, as plain text. Macros are not expanded. */
import {
  type Declaration,
  declaredName,
  outline,
  parametersOf,
  qualifiedName,
  specifiersOf,
} from './outline.ts';
import { type Span, splitList, Tokens } from './tokens.ts';

export interface Declared {
  name: string;
  /** As written, without the name. */
  type: string;
  /** Array extents as written. */
  extents: string[];
  /** The text after `=`. */
  initial: string | null;
}

export interface SourceFunction {
  /** With its namespaces. */
  name: string;
  line: number;
  lastLine: number;
  isKernel: boolean;
  templateParameters: Declared[];
  parameters: Declared[];
  /** The first argument of `__launch_bounds__`. */
  maxThreads: string | null;
  /** Without comments. Empty for a declaration alone. */
  body: string;
}

/** A name without namespaces and template arguments. */
export const bareName = (name: string): string => name.split('<')[0]!.split('::').at(-1)!.trim();

function declaredAt(tokens: Tokens, [from, to]: Span, alone = false): Declared {
  const value = tokens.find([from, to], '=');
  const name = declaredName(tokens, [from, to], alone);
  const extents: string[] = [];
  for (let i = (name ?? to) + 1; tokens.at(i) === '['; i = tokens.after(i))
    extents.push(tokens.text(tokens.inside(i)));
  const type = tokens
    .text([from, name ?? value])
    .replace(/\s*\b(__restrict__|__restrict|__grid_constant__)\b/g, '');
  return {
    name: name === undefined ? '' : tokens.at(name),
    type: type.trim(),
    extents,
    initial: value < to ? tokens.text([value + 1, to]) : null,
  };
}

export function functionAt(tokens: Tokens, own: Declaration): SourceFunction {
  const bounds = tokens.find([own.head, own.parameters!], '__launch_bounds__');
  const [threads] = bounds < own.parameters! ? tokens.split(tokens.inside(bounds + 1)) : [];
  const marker = tokens.find([own.head, own.parameters!], '__global__');
  const isKernel = marker < own.parameters!;
  return {
    name: qualifiedName(own),
    line: tokens.lineOf(isKernel ? marker : own.head),
    lastLine: tokens.lineOf(own.span[1] - 1),
    isKernel,
    templateParameters: (own.templateParameters ?? []).map((span) => declaredAt(tokens, span)),
    parameters: parametersOf(tokens, own).map((span) => declaredAt(tokens, span)),
    maxThreads: threads ? tokens.text(threads) : null,
    body: own.body === null ? '' : tokens.text([own.body, own.span[1]]),
  };
}

/** Kernels and host functions, without instantiations, and without prototypes of those that it defines. */
export function findFunctions(text: string): SourceFunction[] {
  const tokens = new Tokens(text);
  const functions = outline(tokens)
    .filter(
      (own) =>
        own.kind === 'function' &&
        tokens.at(own.parameters! - 1) !== '>' &&
        tokens.at(own.head) !== 'template',
    )
    .filter((own) => !specifiersOf(tokens, own).includes('__device__'))
    .map((own) => functionAt(tokens, own));
  const defined = new Set(functions.filter(({ body }) => body).map(({ name }) => name));
  return functions.filter(({ name, body }) => body || !defined.has(name));
}

/** Every function with a body: device functions and specialisations too. */
export function findDefinitions(text: string): SourceFunction[] {
  const tokens = new Tokens(text);
  return outline(tokens)
    .filter(({ kind, body }) => kind === 'function' && body !== null)
    .map((own) => functionAt(tokens, own));
}

export const findKernels = (text: string): SourceFunction[] =>
  findFunctions(text).filter(({ isKernel }) => isKernel);

/** The data members of a struct defined in the text; null if it has no such definition. */
export function findStruct(text: string, name: string): Declared[] | null {
  const tokens = new Tokens(text);
  const struct = outline(tokens).find(
    ({ kind, names, members }) => kind === 'type' && names.includes(name) && members.length,
  );
  if (!struct) return null;
  return struct.members.flatMap((member) => {
    if (
      member.kind !== 'other' ||
      specifiersOf(tokens, member).some((word) => /^(static|using|typedef|friend)$/.test(word))
    )
      return [];
    const declared = tokens
      .split([member.head, member.span[1] - 1])
      .map((span, i) => declaredAt(tokens, span, i > 0));
    const base = declared[0]?.type.replace(/[*\s]+$/, '');
    return declared
      .map((own, i) => (i ? { ...own, type: `${base} ${own.type}`.trim() } : own))
      .filter((own) => own.name);
  });
}

/** Parts a demangled function into its name, with template arguments, and its parameters' types. */
export function splitDemangled(demangled: string): { kernel: string; parameters: string[] } {
  // Names from anonymous namespaces and static functions carry a hash of the build.
  const text = demangled
    .replace(/(_GLOBAL__N_|_INTERNAL|__nv_static_\d+_)_[\da-f]{8}_/g, '$1_')
    .replace(/_cu_[\da-f]{8}(_\d+)?/g, '_cu');
  let open = text.length;
  for (let depth = 0; text.endsWith(')') && open > 0; ) {
    const char = text[--open];
    if (char === ')') depth++;
    else if (char === '(' && --depth === 0) break;
  }
  return {
    kernel: text.slice(0, open).replace(/^void /, ''),
    parameters: splitList(text.slice(open + 1, -1)),
  };
}

/** A kernel's own name. Parameters' types may follow it, to pick one of several overloads. */
export const entryName = (kernel: string): string => bareName(splitDemangled(kernel).kernel);

/** The C++ expression for such a kernel's address. */
export function addressOf(entry: string): string {
  if (!entry.endsWith(')')) return `&${entry}`;
  const { kernel, parameters } = splitDemangled(entry);
  return `static_cast<void (*)(${parameters.join(', ')})>(&${kernel})`;
}

/** The list that picks this overload. `meanings` replace words, such as a template's parameters. */
export const signatureOf = (
  { parameters }: SourceFunction,
  meanings: Map<string, string>,
): string =>
  `(${parameters
    .map(({ type, extents }) => type + extents.map((extent) => `[${extent}]`).join(''))
    .join(', ')
    .replace(/(?<![\w:])\w+/g, (word) => meanings.get(word) ?? word)})`;

export const isTypeParameter = ({ type }: Declared): boolean => /^(typename|class)$/.test(type);

/** By the name of a template's integer. The first match counts. */
const LIKELY_NUMBERS: [RegExp, string][] = [
  [/warp_?size/i, '32'],
  [/warp|per_?thread|thread_?(tile|[mn]$)|vec|pack|unroll|stage/i, '4'],
  [/threads|^block$|block_?(size|dim)$|tpb/i, '256'],
  [/block|tile|head|dim|hidden|cols|rows|^B[MNK]$/i, '32'],
];

/** An argument for a template's parameter that nothing sets: its default, or a guess at a type or a number. */
export function likelyArgument(parameter: Declared): string | undefined {
  const { name, type, initial } = parameter;
  if (initial) return initial;
  if (isTypeParameter(parameter)) return /index|idx|size|offset/i.test(name) ? 'int' : 'float';
  if (/\bbool$/.test(type)) return 'false';
  if (!/\b(u?int(\d+_t)?|unsigned|short|long|size_t)$/.test(type)) return undefined;
  return LIKELY_NUMBERS.find(([pattern]) => pattern.test(name))?.[1] ?? '4';
}

/** Whether every use of a pointer in this code is `name[...] =`, so that what it held cannot matter. */
export function isOnlyStoredTo(name: string, code: string): boolean {
  const tokens = new Tokens(code);
  const uses = [...tokens.list.keys()].filter((i) => tokens.at(i) === name);
  const stores = (i: number) => {
    const after = tokens.after(i + 1);
    return tokens.at(i + 1) === '[' && tokens.at(after) === '=' && tokens.at(after + 1) !== '=';
  };
  return uses.length > 0 && uses.every(stores);
}
