/**
 * A file's declarations and launches, as spans of tokens. It reads no further into the grammar than
 * it must to say where each begins and ends, so it takes macros and broken code in its stride.
 */
import type { Span, Tokens } from './tokens.ts';

export interface Declaration {
  kind: 'function' | 'type' | 'macro' | 'other';
  span: Span;
  /** Where it begins after `template <...>`. */
  head: number;
  /** What it declares, without qualifiers. A function has one name. */
  names: string[];
  namespaces: string[];
  templateParameters: Span[] | null;
  /** A function's opening parenthesis. */
  parameters: number | null;
  /** The opening brace of a function or a class. */
  body: number | null;
  members: Declaration[];
}

const NOT_A_NAME = new Set(
  `__launch_bounds__ __cluster_dims__ __maxnreg__ __attribute__ __declspec __align__ alignas alignof
  decltype sizeof noexcept throw asm __asm__ static_assert const volatile unsigned signed int long
  short char float double bool void auto class struct union enum typename __restrict__ __restrict
  static extern inline constexpr final override __grid_constant__ __shared__ __device__ __constant__`.split(
    /\s+/,
  ),
);
const QUALIFIERS = new Set(['const', 'volatile', 'struct', 'enum', '__grid_constant__', '::']);
const MAX_NESTING = 256;

const isName = (tokens: Tokens, index: number) =>
  tokens.isWord(index) && !NOT_A_NAME.has(tokens.at(index));

/** Where the name is in a parameter or a declarator. `alone` where no type comes before it. */
export function declaredName(tokens: Tokens, [from, to]: Span, alone = false): number | undefined {
  let name: number | undefined;
  for (let i = from, end = tokens.find([from, to], '='); i < end; i = tokens.after(i)) {
    const text = tokens.at(i);
    if (text === '<') i = tokens.angle(i) ?? i;
    if (text === '(' && /^[*&]$/.test(tokens.at(i + 1)))
      return declaredName(tokens, tokens.inside(i), true);
    if (isName(tokens, i) && (alone || tokens.at(i - 1) !== '::')) name = i;
    else if (['*', '&', '<', '::'].includes(text)) name = undefined;
  }
  if (name === undefined || alone) return name;
  const before = tokens.list.slice(from, name);
  return before.every(({ text }) => QUALIFIERS.has(text)) ? undefined : name;
}

/** Where the names are in `float a[4], *b`. */
export const declaredNames = (tokens: Tokens, span: Span): number[] =>
  tokens.split(span).flatMap((part) => declaredName(tokens, part, true) ?? []);

/** The name before a parameter list, which template arguments may follow. */
function nameBefore(tokens: Tokens, open: number): number | undefined {
  const name = tokens.at(open - 1) === '>' ? (tokens.angle(open - 1) ?? 0) - 1 : open - 1;
  return isName(tokens, name) && !/^[*&]$/.test(tokens.at(open + 1)) ? name : undefined;
}

function readDeclaration(
  tokens: Tokens,
  [start, end]: Span,
  namespaces: string[],
  depth: number,
): Declaration {
  let head = start;
  let templateParameters: Span[] | null = null;
  while (tokens.at(head) === 'template' && tokens.at(head + 1) === '<') {
    const close = tokens.angle(head + 1) ?? head + 1;
    templateParameters = tokens.split([head + 2, close]);
    head = close + 1;
  }
  const found = { head, namespaces, templateParameters, parameters: null, body: null, members: [] };
  const call = tokens.at(head + 1) === '(' ? tokens.after(head + 1) : 0;
  const isMacro = call && /^[A-Z][A-Z\d_]+$/.test(tokens.at(head));
  if (isMacro && (tokens.at(call) === ';' || (tokens.isWord(call) && tokens.startsLine(call)))) {
    return {
      ...found,
      kind: 'macro',
      span: [start, call + Number(tokens.at(call) === ';')],
      names: [],
    };
  }

  let [name, parameters, body] = ['', null as number | null, null as number | null];
  let [assigns, trailing] = [false, false];
  let i = head;
  for (; i < end && tokens.at(i) !== ';'; i = tokens.after(i)) {
    const text = tokens.at(i);
    if (text === 'operator' && !assigns) {
      i = tokens.find([i + (tokens.at(i + 1) === '(' ? 3 : 1), end], '(', ';');
      if (tokens.at(i) !== '(') break;
      [name, parameters, trailing] = [text, i, true];
    } else if (text === '=') assigns = true;
    else if (text === '<' && !assigns) i = tokens.angle(i) ?? i;
    else if (text === ':' || text === '->' || text === 'requires') trailing ||= parameters !== null;
    else if (text === '(' && !assigns && !trailing && body === null) {
      const at = nameBefore(tokens, i);
      if (at !== undefined) [name, parameters] = [tokens.at(at), i];
    } else if (text === '{' && !assigns) {
      const initialises =
        trailing && (tokens.at(tokens.after(i)) === ',' || tokens.at(tokens.after(i)) === '{');
      if (parameters === null) body ??= i;
      else if (!initialises) {
        const span: Span = [start, Math.min(tokens.after(i), end)];
        return { ...found, kind: 'function', span, names: [name], parameters, body: i };
      }
    }
  }
  const span: Span = [start, Math.min(i + 1, end)];
  if (parameters !== null && tokens.at(head) !== 'typedef')
    return { ...found, kind: 'function', span, names: [name], parameters };
  const keyword = tokens.find([head, body ?? head], 'struct', 'class', 'union', 'enum');
  if (body === null || keyword === body) {
    const names = declaredNames(tokens, [head, i]).map((index) => tokens.at(index));
    const own = tokens.at(head) === 'using' ? [tokens.at(tokens.find([head, i], '=') - 1)] : names;
    return { ...found, kind: 'other', span, names: own };
  }
  const isEnum = tokens.at(keyword) === 'enum';
  const own = tokens.words([keyword, tokens.find([keyword, body], ':', '<')]);
  const names = [...own, ...tokens.words([isEnum ? body : tokens.after(body), i])];
  const members = isEnum ? [] : outline(tokens, tokens.inside(body), namespaces, depth + 1);
  return {
    ...found,
    kind: 'type',
    span,
    names: names.filter((word) => !NOT_A_NAME.has(word)),
    body,
    members,
  };
}

/** The declarations outside functions and classes, through all namespaces. */
export function outline(
  tokens: Tokens,
  [from, to]: Span = [0, tokens.list.length],
  namespaces: string[] = [],
  depth = 0,
): Declaration[] {
  const declarations: Declaration[] = [];
  for (let i = from; i < to && depth < MAX_NESTING; ) {
    const isNamespace = tokens.at(i + Number(tokens.at(i) === 'inline')) === 'namespace';
    const open = isNamespace ? tokens.find([i, to], '{', ';') : i + 2;
    if (tokens.at(open) === '{' && (isNamespace || tokens.at(i) === 'extern')) {
      const own = isNamespace
        ? tokens.words([i, open]).filter((word) => !/^(inline|namespace)$/.test(word))
        : [];
      for (const inner of outline(tokens, tokens.inside(open), [...namespaces, ...own], depth + 1))
        declarations.push(inner);
      i = tokens.after(open);
    } else if (tokens.at(i) === ';' || tokens.at(i) === '}') i++;
    else if (tokens.at(i + 1) === ':' && /^(public|private|protected)$/.test(tokens.at(i))) i += 2;
    else {
      declarations.push(readDeclaration(tokens, [i, to], namespaces, depth));
      i = Math.max(declarations.at(-1)!.span[1], i + 1);
    }
  }
  return declarations;
}

export const withMembers = (own: Declaration): Declaration[] => [
  own,
  ...own.members.flatMap(withMembers),
];

/** The words that qualify a declaration: those before its parameters, body or value. */
export const specifiersOf = (
  tokens: Tokens,
  { head, parameters, body, span }: Declaration,
): string[] => tokens.words([head, parameters ?? body ?? tokens.find([head, span[1]], '=')]);

export const qualifiedName = ({ namespaces, names }: Declaration): string =>
  [...namespaces, names[0]].join('::');

export const parametersOf = (tokens: Tokens, { parameters }: Declaration): Span[] =>
  tokens.split(tokens.inside(parameters!)).filter((span) => tokens.text(span) !== 'void');

/** `kernel<<<configuration>>>(arguments)`. */
export interface LaunchSite {
  kernel: Span;
  configuration: Span;
  /** The opening parenthesis. */
  arguments: number;
}

/** Where the expression that ends just before `end` starts: `a::b<T>`, `table[i]`, `(*f)`. */
function expressionStart(tokens: Tokens, end: number): number {
  let i = end - 1;
  for (;;) {
    const isGroup = tokens.partner(i) < i;
    i = tokens.at(i) === '>' ? (tokens.angle(i) ?? i) - 1 : tokens.partner(i);
    if (
      isGroup &&
      (tokens.at(i) === '[' ||
        (tokens.isWord(i - 1) && !/^(else|do|return)$/.test(tokens.at(i - 1))))
    )
      i--;
    else if (!['::', '.', '->'].includes(tokens.at(i - 1))) return i;
    else if (
      tokens.isWord(i - 2)
        ? /^(else|do|return)$/.test(tokens.at(i - 2))
        : tokens.at(i - 1) === '::' && tokens.at(i - 2) !== '>'
    )
      return i - 1;
    else i -= 2;
  }
}

/** Editors that do not know CUDA put spaces among the brackets, and nvcc takes that too. */
export function launchesIn(
  tokens: Tokens,
  [from, to]: Span = [0, tokens.list.length],
): LaunchSite[] {
  const thrice = (at: number, text: string) => [0, 1, 2].every((i) => tokens.at(at + i) === text);
  const sites: LaunchSite[] = [];
  for (let i = from + 1; i < to; i++) {
    if (tokens.at(i) !== '<' || !thrice(i, '<') || tokens.at(i - 1) === 'operator') continue;
    let close = i + 3;
    while (
      close < to &&
      tokens.at(close) !== ';' &&
      !(thrice(close, '>') && tokens.at(close + 3) === '(')
    )
      close = tokens.after(close);
    if (!thrice(close, '>')) continue;
    sites.push({
      kernel: [expressionStart(tokens, i), i],
      configuration: [i + 3, close],
      arguments: close + 3,
    });
    i = close;
  }
  return sites;
}
