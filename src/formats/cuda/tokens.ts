/** Splits C++ text, as written or preprocessed, into tokens with their brackets paired. */
import { pairBrackets } from './brackets.ts';

export interface Token {
  text: string;
  start: number;
  kind: 'word' | 'number' | 'string' | 'mark';
}

export interface Directive {
  /** With continued lines joined and comments removed. */
  text: string;
  start: number;
  end: number;
}

const COMMENT = String.raw`//(?:\\\r?\n|[^\n])*|/\*[\s\S]*?(?:\*/|$(?![\s\S]))`;
const QUOTED = String.raw`"(?:\\[\s\S]|[^"\\\n])*"?`;
const TOKEN = new RegExp(
  [
    `(${COMMENT})`,
    String.raw`(^[ \t\ufeff]*#(?:${COMMENT}|${QUOTED}|\\\r?\n|[^\n])*)`,
    String.raw`((?:u8|[uUL])?(?:R"(\w{0,16})\([\s\S]*?(?:\)\4"|$(?![\s\S]))|${QUOTED}|'(?:\\.|[^'\\\n]){1,8}'))`,
    String.raw`([\p{L}_$][\p{L}\d_$]*)`,
    String.raw`(\.?\d(?:[eEpP][-+]|'\w|[\w.])*)`,
    String.raw`::|->|\.\.\.|&&|\|\||\+\+|--|[-+*/%&|^=!<>]=|[^\s\\]`,
  ].join('|'),
  'gmu',
);

/** From token `from` up to, but not including, token `to`. */
export type Span = readonly [from: number, to: number];

export class Tokens {
  readonly list: Token[] = [];
  readonly directives: Directive[] = [];
  readonly #partners: Map<number, number>;
  #lines?: number[];

  /** `parts` are the stretches of `source` to read: by default, all of it. */
  constructor(
    readonly source: string,
    parts: readonly Span[] = [[0, source.length]],
  ) {
    for (const [from, to] of parts) {
      for (const match of source.slice(from, to).matchAll(TOKEN)) {
        const [text, comment, directive, string, , word, number] = match;
        const start = from + match.index;
        if (directive) {
          const plain = text.replace(new RegExp(`(${QUOTED})|${COMMENT}|\\\\\\r?\\n`, 'g'), '$1');
          this.directives.push({ text: plain.trim(), start, end: start + text.length });
        }
        if (comment || directive) continue;
        const kind = string ? 'string' : word ? 'word' : number ? 'number' : 'mark';
        this.list.push({ text, start, kind });
      }
    }
    this.#partners = pairBrackets(this.list, this.directives);
  }

  /** A token's text; empty beyond either end. */
  at(index: number): string {
    return this.list[index]?.text ?? '';
  }

  isWord(index: number): boolean {
    return this.list[index]?.kind === 'word';
  }

  /** The bracket that pairs with this one. Any other token is its own partner. */
  partner(index: number): number {
    return this.#partners.get(index) ?? index;
  }

  /** The token after this one, or after its closing bracket. */
  after(index: number): number {
    return Math.max(this.partner(index), index) + 1;
  }

  /** The first of `texts` outside all brackets; the span's end if there is none. */
  find([from, to]: Span, ...texts: string[]): number {
    let index = from;
    while (index < to && !texts.includes(this.at(index))) index = this.after(index);
    return Math.min(index, to);
  }

  /** The angle bracket that pairs with this one, looking forward from `<` or back from `>`. */
  angle(index: number): number | undefined {
    const [own, step] = [this.at(index), this.at(index) === '<' ? 1 : -1];
    for (let i = index, depth = 0; this.list[i] && this.at(i) !== ';'; i += step) {
      const text = this.at(i);
      if ((this.partner(i) - i) * step < 0) break;
      if (text === own) depth++;
      else if ((text === '<' || text === '>') && --depth === 0) return i;
      i = this.partner(i);
    }
    return undefined;
  }

  /** Splits at commas that are outside all brackets and template arguments. */
  split([from, to]: Span): Span[] {
    const parts: Span[] = [];
    let start = from;
    for (let i = from; i < to; i = this.after(i)) {
      const close = this.at(i) === '<' && this.isWord(i - 1) ? this.angle(i) : undefined;
      if (close && close < to) i = close;
      else if (this.at(i) === ',') {
        parts.push([start, i]);
        start = i + 1;
      }
    }
    return start < to ? [...parts, [start, to]] : parts;
  }

  /** What lies between a bracket and its partner. */
  inside(open: number): Span {
    return [open + 1, this.partner(open)];
  }

  /** On one line, with a space wherever the source parts two tokens. */
  text([from, to]: Span): string {
    return this.list
      .slice(from, to)
      .map(({ text, start }, i) => (i && start > this.end(from + i - 1) ? ` ${text}` : text))
      .join('');
  }

  words([from, to]: Span): string[] {
    return this.list.slice(from, to).flatMap(({ text, kind }) => (kind === 'word' ? text : []));
  }

  /** Where a token ends in the source. */
  end(index: number): number {
    return this.list[index]!.start + this.at(index).length;
  }

  startsLine(index: number): boolean {
    return this.source.slice(this.end(index - 1), this.list[index]?.start).includes('\n');
  }

  /** A token's line; the last token's, beyond the end. */
  lineOf(index: number): number {
    let [line, next] = [1, this.source.indexOf('\n')];
    this.#lines ??= this.list.map(({ start }) => {
      for (; next >= 0 && next < start; line++) next = this.source.indexOf('\n', next + 1);
      return line;
    });
    return this.#lines[index] ?? this.#lines.at(-1)!;
  }
}

/** Changes to tokens. What lies between them stays, so every line keeps its number. */
export class Edits {
  readonly #changes = new Map<number, { before: string; text?: string; after: string }>();
  readonly #directives = new Map<Directive, string>();

  constructor(readonly tokens: Tokens) {}

  #change(index: number) {
    if (!this.#changes.has(index)) this.#changes.set(index, { before: '', after: '' });
    return this.#changes.get(index)!;
  }

  before(index: number, text: string): void {
    this.#change(index).before += text;
  }

  after(index: number, text: string): void {
    this.#change(index).after = text + this.#change(index).after;
  }

  replace(index: number, text: string): void {
    this.#change(index).text = text;
  }

  /** Puts `text` in place of the tokens, and of every change to them so far. */
  replaceAll([from, to]: Span, text = ''): void {
    for (let i = from; i < to; i++) {
      const breaks = this.tokens.at(i).replace(/[^\n]/g, '');
      this.#changes.set(i, { before: '', text: (i === from ? text : '') + breaks, after: '' });
    }
  }

  replaceDirective(directive: Directive, text: string): void {
    this.#directives.set(directive, text);
  }

  dropDirective(directive: Directive): void {
    const written = this.tokens.source.slice(directive.start, directive.end);
    this.replaceDirective(directive, written.replace(/[^\n]/g, ''));
  }

  toString(): string {
    const { source, list } = this.tokens;
    const pieces = [
      ...[...this.#changes].map(([index, { before, text = list[index]!.text, after }]) => ({
        start: list[index]!.start,
        end: this.tokens.end(index),
        text: before + text + after,
      })),
      ...[...this.#directives].map(([{ start, end }, text]) => ({ start, end, text })),
    ].sort((a, b) => a.start - b.start);
    const changed = pieces.map(
      ({ start, text }, i) => source.slice(pieces[i - 1]?.end ?? 0, start) + text,
    );
    return changed.join('') + source.slice(pieces.at(-1)?.end ?? 0);
  }
}

/** Splits a list of types or declarations, given as text. */
export function splitList(text: string): string[] {
  const tokens = new Tokens(text);
  return tokens.split([0, tokens.list.length]).map((span) => tokens.text(span));
}
