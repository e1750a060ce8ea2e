/**
 * CodePin's dialect of JSON, which a C++ stream writes: nothing is escaped, numbers may be bare nan
 * or inf, a char is one raw byte, a value may be missing, and a run that dies leaves the text cut.
 */
import { fail } from '../../core/errors.ts';

/** An object is its entries in order, since keys may repeat. A missing value is null. */
export type Node = string | number | null | Node[] | { entries: [string, Node][] };

const MAX_NESTING = 200;
const [QUOTE, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] =
  Buffer.from('",:[]{}');
const CHAR_TYPE = /^((un)?signed )?char$|^u?int8_t$/;
const RAW_CHAR = /^\[\r*\n *([\s\S])\r*\n *\]|^\[([\s\S])\]/;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

class Cut extends Error {}

class Parser {
  at = 0;
  /** A log is mostly a few short words, and decoding each anew would take most of the time. */
  readonly #recent: string[] = Array(256).fill('');

  constructor(
    readonly text: Buffer,
    readonly name: string,
  ) {}

  /** The next byte that is not white space. */
  peek(): number {
    const { text } = this;
    for (let at = this.at; at < text.length; at++) {
      if (text[at]! <= 32) continue;
      this.at = at;
      return text[at]!;
    }
    throw new Cut();
  }

  #decode(start: number, end: number): string {
    const { text } = this;
    const slot = (31 * text[start]! + 7 * text[end - 1]! + end - start) & 255;
    const known = this.#recent[slot]!;
    let same = known.length === end - start;
    for (let i = 0; same && i < known.length; i++) same = known.charCodeAt(i) === text[start + i];
    if (!same) this.#recent[slot] = text.toString('utf8', start, end);
    return this.#recent[slot]!;
  }

  refuse(problem: string): never {
    let line = 1;
    for (let i = 0; i < this.at; i++) if (this.text[i] === 10) line++;
    const fix = 'Name the JSON log that a CodePin-instrumented program wrote.';
    return fail('bad-file', `${this.name}:${line} is not part of a CodePin log: ${problem}.`, fix);
  }

  /** A quote ends a string only where what may follow the string follows it. */
  string(isKey: boolean): string {
    const start = this.at + 1;
    for (let end = start; ; end++) {
      if (end >= this.text.length) throw new Cut();
      if (this.text[end] !== QUOTE) continue;
      this.at = end + 1;
      const next = this.peek();
      if (isKey ? next === COLON : next === COMMA || next === CLOSE_OBJECT || next === CLOSE_LIST)
        return this.#decode(start, end);
    }
  }

  word(): Node {
    const start = this.at;
    for (
      let byte = this.peek();
      byte > 32 && byte !== COMMA && byte !== CLOSE_LIST && byte !== CLOSE_OBJECT;
    ) {
      if (++this.at >= this.text.length) throw new Cut();
      byte = this.text[this.at]!;
    }
    const word = this.#decode(start, Math.min(this.at, start + 400));
    // Whole numbers beyond 2⁵³ stay text, so that they compare exactly.
    if (NUMBER.test(word))
      return word.length > 15 && /^-?\d{16,}$/.test(word) ? word : Number(word);
    if (/^[-+]?nan/i.test(word)) return Number.NaN;
    if (/^[-+]?inf/i.test(word)) return (word[0] === '-' ? -1 : 1) * Number.POSITIVE_INFINITY;
    if (word === 'true' || word === 'false') return Number(word === 'true');
    return word === '' || word === 'null' ? null : this.refuse(`unexpected "${word.slice(0, 20)}"`);
  }

  /** Calls `read` for each item between the bracket at the cursor and `closer`. */
  items(closer: number, read: () => void): void {
    this.at++;
    while (this.peek() !== closer) {
      read();
      if (this.peek() === COMMA) this.at++;
      else if (this.peek() !== closer) this.refuse('a comma or a bracket is missing');
    }
    this.at++;
  }

  value(depth: number, type?: Node): Node {
    if (depth > MAX_NESTING) this.refuse(`it is nested deeper than ${MAX_NESTING} levels`);
    const first = this.peek();
    if (first === QUOTE) return this.string(false);
    if (first === OPEN_OBJECT) return this.object(depth);
    if (first !== OPEN_LIST) return this.word();
    if (typeof type === 'string' && CHAR_TYPE.test(type)) {
      const raw = RAW_CHAR.exec(this.text.toString('latin1', this.at, this.at + 8 * depth + 64));
      this.at += raw?.[0].length ?? 0;
      if (raw) return [(raw[1] ?? raw[2]!).charCodeAt(0)];
    }
    const list: Node[] = [];
    this.items(CLOSE_LIST!, () => list.push(this.value(depth + 1)));
    return list;
  }

  object(depth: number): Node {
    const entries: [string, Node][] = [];
    let type: Node | undefined;
    this.items(CLOSE_OBJECT!, () => {
      if (this.peek() !== QUOTE) this.refuse('a key is missing');
      const key = this.string(true);
      this.at++;
      const value = this.value(depth + 1, key === 'Data' ? type : undefined);
      if (key === 'Type') type = value;
      entries.push([key, value]);
    });
    return { entries };
  }
}

/** Gives each whole element of the log's list to `sink`. Returns whether the list was closed. */
export function forEachRecord(text: Buffer, name: string, sink: (record: Node) => void): boolean {
  const parser = new Parser(text, name);
  // Other output may come before the list.
  parser.at = text.toString('latin1', 0, 1 << 16).search(/\[\s*(\{|\]\s*$)/);
  if (parser.at < 0) parser.refuse('it has no list of checkpoints');
  try {
    parser.items(CLOSE_LIST!, () => sink(parser.value(1)));
    return true;
  } catch (error) {
    if (error instanceof Cut) return false;
    throw error;
  }
}
