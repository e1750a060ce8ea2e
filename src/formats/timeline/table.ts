/** Splits a profiler's table into cells that go by their column's name: delimited, or aligned with spaces. */
import { cellsIn, isRule, type Span, spansOf } from '../columns.ts';
import { delimiterOf, splitCsv } from '../lines.ts';

const MOST_HEADER = 2000;
/** A quoted name may span lines, within reason. */
const MOST_CONTINUED = 20000;
/** For a header whose runs of spaces were collapsed. */
const TITLE =
  /(?:(?:Self )?(?:CPU|CUDA|GPU)(?: total| time avg)?(?: %)?|# of Calls|(?:(?:Total|Num|Kernel|Grid|Block|API) )?[^\s(]+)(?: ?\(\S+\))?/gi;
const NAME = /^(kernel name|name|operation|kernel)$/;
const CATEGORY = /^\s*([A-Za-z][A-Za-z ()]*):(?= +\d)/;

export const startsAsNumber = (cell: string): boolean => /^[-+]?[.,]?\d/.test(cell);

export class Table {
  /** In lower case, without units. A share of time is `share`. */
  readonly titles: string[];
  readonly units: (string | undefined)[];
  /** The column of names, or -1. */
  readonly name: number;
  #spans: Span[] | undefined;
  #pending = '';

  private constructor(
    header: string[],
    readonly delimiter: string | null,
  ) {
    const parts = header.map((title) =>
      /^(.*?)\*?(?: ?[([](.*)[)\]]|:(\w+))?$/.exec(title.trim().replace(/[\s_]+/g, ' ')),
    );
    this.units = parts.map((part) => (part?.[2] ?? part?.[3])?.toLowerCase());
    this.titles = parts.map((part, i) =>
      this.units[i] === '%' ? 'share' : (part?.[1] ?? '').toLowerCase(),
    );
    const names = this.titles.flatMap((title, i) => (NAME.test(title) ? i : []));
    this.name = names.find((i) => this.titles[i] === 'kernel name') ?? names[0] ?? -1;
  }

  static of = (titles: string[]): Table => new Table(titles, null);

  /** The table that this line heads, if it is a row of titles, one of which is a time. */
  static headedBy(line: string): Table | undefined {
    if (line.length > MOST_HEADER || !/time|dur|avg|self c/i.test(line)) return undefined;
    const delimiter = delimiterOf(line);
    const delimited = line.includes(delimiter);
    const spaced = line.trim().split(/ {2,}/);
    const titles = delimited
      ? splitCsv(line, delimiter).fields
      : spaced.length > 2
        ? spaced
        : [...(line.match(TITLE) ?? [])];
    while (titles.at(-1)?.trim() === '') titles.pop();
    if (titles.length < 2 || titles.some((title) => startsAsNumber(title.trim()))) return undefined;
    const table = new Table(titles, delimited ? delimiter : null);
    const timed = table.titles.some((title) =>
      /^(share|(total )?time|duration|kavg|kernel dur|self cpu|avg)$/.test(title),
    );
    return timed && (table.name >= 0 || titles.length > 3) ? table : undefined;
  }

  column(...titles: string[]): number {
    return titles.map((title) => this.titles.indexOf(title)).find((i) => i >= 0) ?? -1;
  }

  has = (...titles: string[]): boolean => this.column(...titles) >= 0;

  /** Whether a quoted cell has yet to end. */
  get isOpen(): boolean {
    return this.#pending !== '';
  }

  /** Names hold commas and spaces, so a row's surplus cells are parts of its name. */
  #withWholeName(cells: string[], glue: string): string[] {
    const surplus = cells.length - this.titles.length;
    if (surplus > 0 && this.name >= 0)
      cells.splice(
        this.name,
        surplus + 1,
        cells.slice(this.name, this.name + surplus + 1).join(glue),
      );
    return cells.map((cell) => cell.trim());
  }

  #aligned(line: string): string[] {
    const fitted = this.#spans?.length === this.titles.length ? cellsIn(line, this.#spans) : null;
    if (fitted?.[this.name] && fitted.every((cell) => !/^[\d.,]+ [\d.,]+$/.test(cell)))
      return fitted;
    // nvprof names a row's type only where it changes.
    const [whole = '', type = ''] = (this.titles[0] === 'type' && CATEGORY.exec(line)) || [];
    const [lead, rest] = [this.titles[0] === 'type' ? [type] : [], line.slice(whole.length).trim()];
    const wide = [...lead, ...rest.split(/ {2,}|\t/)];
    const words = () => rest.match(/\(\d+ \d+ \d+\)|[\d.,]+ [nuµμm]?s\b|[^ ]+/g) ?? [];
    return this.#withWholeName(
      wide.length >= this.titles.length ? wide : [...lead, ...words()],
      ' ',
    );
  }

  /** null for a line that holds no row, or only the start of one. A damaged row has too few cells. */
  cells(line: string): string[] | null {
    if (isRule(line)) this.#spans ??= spansOf(line);
    if (isRule(line) || !line.trim()) return null;
    if (!this.delimiter) return this.#aligned(line);
    const text = this.#pending ? `${this.#pending} ${line.trim()}` : line;
    const { fields, open } = splitCsv(text, this.delimiter);
    const continues = open && fields.length - 1 === this.name && text.length < MOST_CONTINUED;
    this.#pending = continues ? text : '';
    if (continues) return null;
    while (fields.length > this.titles.length && !fields.at(-1)!.trim()) fields.pop();
    return this.#withWholeName(open ? fields.slice(0, -1) : fields, this.delimiter);
  }
}
