export type DecimalMark = '.' | ',';

const PLAIN = /^-?\d+$/;
const SHAPE = /^[-+]?[\d.,]*\d[.,]?(e[-+]?\d+)?$/i;
const AMBIGUOUS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

/**
 * Reads numbers in any locale. Only `1,420` and `1.420` are in doubt; the file's other numbers
 * settle them. Until one does they are read as thousands, and `misread` says whether that was wrong.
 */
export class NumberReader {
  mark: DecimalMark | undefined;
  /** A doubtful number that is not a count, seen while nothing had shown the decimal mark. */
  doubt: string | undefined;
  readonly #assumedGrouping = new Set<string>();

  constructor(mark?: DecimalMark) {
    this.mark = mark;
  }

  get misread(): boolean {
    return this.mark !== undefined && this.#assumedGrouping.has(this.mark);
  }

  /** null for `nan`, `n/a` and other words. `whole` says that the quantity is a count. */
  read(raw: string | undefined, whole = false): number | null {
    if (!raw) return null;
    if (PLAIN.test(raw)) return Number(raw);
    const text = raw.replace(/\s*[{(].*$|%$|[\s'’\u00a0\u202f\u2009\ufffd]/g, '').replace('−', '-');
    if (!SHAPE.test(text)) return null;
    const last = Math.max(text.lastIndexOf('.'), text.lastIndexOf(','));
    if (last < 0) return Number(text);
    const separator = text[last] as DecimalMark;
    const other = separator === '.' ? ',' : '.';
    let isDecimal = text.indexOf(separator) === last;
    if (!AMBIGUOUS.test(text)) this.mark ??= isDecimal ? separator : other;
    else if (this.mark) isDecimal = separator === this.mark;
    else {
      isDecimal = false;
      this.#assumedGrouping.add(separator);
      if (!whole) this.doubt ??= raw;
    }
    const value = Number(
      isDecimal ? text.replaceAll(other, '').replace(',', '.') : text.replace(/[.,]/g, ''),
    );
    return Number.isFinite(value) ? value : null;
  }
}

const PREFIXES: Record<string, number> = { K: 1e3, k: 1e3, M: 1e6, G: 1e9, T: 1e12 };
const NANOSECONDS: Record<string, number> = { n: 1, u: 1e3, µ: 1e3, μ: 1e3, m: 1e6, '': 1e9 };

/** A unit as a multiple of its base: times in ns, sizes in bytes, rates per second. */
export function baseUnit(unit: string): { unit: string; scale: number } {
  const [top = '', per] = unit.trim().split('/');
  const time = (word: string) =>
    NANOSECONDS[/^([nuµμm]?)(?:s|sec|seconds?)$/.exec(word)?.[1] ?? 'none'];
  const [, prefix = '', base = top] = /^([KkMGT])(byte|hz|Hz|B)$/.exec(top) ?? [];
  const above = time(top)
    ? { unit: 'ns', scale: time(top)! }
    : { unit: base, scale: PREFIXES[prefix] ?? 1 };
  if (per === undefined) return above;
  return time(per)
    ? { unit: `${above.unit}/s`, scale: (above.scale * 1e9) / time(per)! }
    : { unit: `${above.unit}/${per}`, scale: above.scale };
}
