/** What ncu prints with no --csv: details, raw or summary, in the layouts from 2020 on. */
import type { NumberReader } from '../locale-numbers.ts';
import { parseDims, type Report, type ReportLaunch, type TableReader } from './report.ts';

const WITH_GEOMETRY = /^\s*(\S.*) (\(\d+, \d+, \d+\))x(\(\d+, \d+, \d+\)),(.*)$/;
/** Before 2022, a date stood where the geometry is now. */
const WITH_DATE = /^\s*(\S.*), \d{4}-\w{3}-\d\d \d\d:\d\d:\d\d, Context/;
const RULE = /^\s*-{5,}( -{5,})+\s*$/;

const isHeading = (line: string) =>
  /(Context \d|Invocations \d)/.test(line) && (WITH_GEOMETRY.test(line) || WITH_DATE.test(line));

/** The spans of a table's columns, from its line of dashes. */
export const spansOf = (rule: string): [number, number][] =>
  [...rule.matchAll(/-+/g)].map(({ 0: dashes, index }) => [index, index + dashes.length]);

export function textReader(
  firstLine: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!isHeading(firstLine)) return undefined;
  let launch: ReportLaunch;
  let spans: [number, number][] | undefined;
  let advice = '';
  let nextId = 0;
  const read: TableReader = (line, ended) => {
    if (!ended) return RULE.test(line) || !spans;
    if (isHeading(line)) {
      const [, kernel, grid, block, rest = ''] = WITH_GEOMETRY.exec(line) ?? WITH_DATE.exec(line)!;
      const invocations = /Invocations (\d+)/.exec(rest)?.[1];
      const capability = /CC (\d+\.\d+)/.exec(rest)?.[1] ?? null;
      launch = report.addLaunch(kernel!, {
        id: invocations ? null : nextId++,
        grid: parseDims(grid),
        block: parseDims(block),
        capability,
        invocations: Number(invocations ?? 1),
      });
      spans = undefined;
    } else if (RULE.test(line)) {
      spans = spansOf(line);
    } else if (!line.trim() || /^\s*(Section:|OPT |WRN |INF |-{5} )/.test(line)) {
      report.readAdvice(launch, advice);
      advice = line.trim();
      if (line.trim()) spans = undefined;
    } else if (spans) {
      // The value is read up to the line's end, as a locale may have made it wider than its column.
      const [name, unit] = spans.map(([from, to]) => line.slice(from, to).trim());
      const from = spans.at(-2)![1];
      report.set(launch, name!, unit!, line.slice(from).trim(), numbers);
    } else if (advice.length < 4000) {
      advice += ` ${line.trim()}`;
    }
    return true;
  };
  read(firstLine, true);
  return read;
}
