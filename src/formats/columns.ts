/** Tables that a tool aligned with spaces, as they look after being pasted here and there. */
export type Span = [from: number, to: number];

export const isRule = (line: string): boolean =>
  /^[\s|+:=,;"-]*$/.test(line) && /---|===/.test(line);

/** The spans of a table's columns, from its line of dashes. */
export const spansOf = (rule: string): Span[] =>
  [...rule.matchAll(/-+/g)].map(({ 0: dashes, index }) => [index, index + dashes.length]);

/** The last cell runs to the line's end. null where the text does not keep to the spans. */
export function cellsIn(line: string, spans: Span[]): string[] | null {
  const fits = spans.every(([from], i) => !line.slice(spans[i - 1]?.[1] ?? 0, from).trim());
  return fits
    ? spans.map(([from, to], i) => line.slice(from, i === spans.length - 1 ? undefined : to).trim())
    : null;
}
