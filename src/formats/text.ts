export type Cell = string | number | null | undefined;

/** A figure with three or four significant digits; a dash where it is unknown. */
export function figure(value: number | null | undefined, digits = 4): string {
  if (value === null || value === undefined) return '-';
  return Math.abs(value) >= 10 ** digits && Math.abs(value) < 1e15
    ? String(Math.round(value))
    : String(Number(value.toPrecision(digits)));
}

export const percent = (value: number | null | undefined): string =>
  value === null || value === undefined ? '-' : `${figure(value, value < 1 ? 2 : 3)}%`;

export const microseconds = (us: number | null | undefined): string =>
  us == null ? '-' : `${figure(us)} µs`;

export function ratioText(value: number | null, low: number | null, high: number | null): string {
  if (value === null) return '-';
  const text = (x: number) => (x < 0.1 ? x.toPrecision(2) : x.toFixed(x < 10 ? 3 : 1));
  return low === null || high === null
    ? text(value)
    : `${text(value)} [${text(low)}, ${text(high)}]`;
}

/** An ISO time, to the minute. */
export const minuteOf = (time: string): string => time.slice(0, 16).replace('T', ' ');

export const clip = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

/** Removes control characters, so that text from a file cannot drive the terminal. */
export const printable = (text: string): string => text.replace(/(?![\n\t])\p{Cc}/gu, '');

/** Text that is safe inside HTML or XML, in an attribute too. */
export const escapeMarkup = (text: string): string =>
  printable(text).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

export const shellQuote = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

/** Quoted only where a shell needs it. */
export const shellWord = (word: string): string =>
  /^[\w=,.:/+@-]+$/.test(word) ? word : shellQuote(word);

/** A command to suggest, which runs as it is printed. */
export function kwLine([first, ...rest]: (string | number)[], outputDir?: string): string {
  const end = rest.includes('--') ? rest.indexOf('--') : rest.length;
  const words = [
    first,
    ...rest.toSpliced(end, 0, ...(outputDir ? ['--output-dir', outputDir] : [])),
  ];
  return `\`kw ${words.map((word) => shellWord(String(word))).join(' ')}\``;
}

const NUMERIC = /^(-|[-+]?[\d.]+(e[-+]?\d+)?( ?(%|µs|[KMGT]?B))?)?$/;

/** Aligned columns. Those that hold only figures align right. */
export function table(
  header: readonly string[] | null,
  rows: readonly (readonly Cell[])[],
): string {
  const cells = rows.map((row) =>
    row.map((cell) => (typeof cell === 'string' ? cell : figure(cell))),
  );
  const all = header ? [header, ...cells] : cells;
  const columns = (all[0] ?? []).map((_, i) => ({
    width: all.reduce((width, row) => Math.max(width, row[i]?.length ?? 0), 0),
    right: cells.every((row) => NUMERIC.test(row[i] ?? '')),
  }));
  return all
    .map((row) =>
      columns
        .map(({ width, right }, i) => (row[i] ?? '')[right ? 'padStart' : 'padEnd'](width))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export const indent = (text: string, by = '  '): string => text.replace(/^(?=.)/gm, by);

/** Joins lines, leaving out those that are false or null. An empty string is a blank line. */
export const lines = (...parts: (string | false | null | undefined)[]): string =>
  parts.filter((part) => typeof part === 'string').join('\n');

export const counted = (count: number, one: string, many = `${one}s`): string =>
  `${count} ${count === 1 ? one : many}`;
