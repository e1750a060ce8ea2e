/** What ncu prints with no --csv: details, raw or summary, in the layouts from 2020 on. */
import { cellsIn, type Span, spansOf } from '../columns.ts';
import type { Doubts } from '../doubts.ts';
import type { NumberReader } from '../locale-numbers.ts';
import { parseDims, type Report, type ReportLaunch, type TableReader } from './report.ts';

/** Each gives the kernel, and then what it has of the grid and the block. */
const HEADINGS = [
  /^\s*(?<kernel>\S.*) (?<grid>\(\d+, \d+, \d+\))x(?<block>\(\d+, \d+, \d+\)),/,
  // Before 2022, a date stood where the geometry is now, and a summary gave plain sizes.
  /^\s*(?<kernel>\S.*), \d{4}-\S{1,9}-\d\d \d\d:\d\d:\d\d, Context/,
  /^\s*(?<kernel>\S.*), Block Size (?<block>\d+), Grid Size (?<grid>\d+), Device/,
];
const RULE = /^\s*-{5,}( -{5,})+\s*$/;
const SECTION = /^\s*Section: \S/;
/** For a row that was pasted without its alignment. A summary has three figures, of which the last is the average. */
const LOOSE_ROW =
  /^\s*(\S.*?)(?: +(%|\S+\/\S+|[nuµm]?s(?:econd)?|[KMG]?(?:byte|hz)|cycle|sectors?|inst|block|thread|warp))?(?: +[-\d][\d.,]*){0,2}? +([-\d][\d.,]*)\s*$/;

function headingOf(line: string): Record<string, string | undefined> | undefined {
  if (!/Context \d|Invocations \d|\d invocations/.test(line)) return undefined;
  return HEADINGS.map((pattern) => pattern.exec(line)?.groups).find(Boolean);
}

const dimsOf = (text: string | undefined) =>
  parseDims(/^\d+$/.test(text ?? '') ? `${text},1,1` : text);

export function textReader(
  firstLine: string,
  report: Report,
  numbers: NumberReader,
  doubts: Doubts,
): TableReader | undefined {
  if (!headingOf(firstLine) && !SECTION.test(firstLine)) return undefined;
  /** null while the figures are of a run whose kernel is not named. */
  let launch: ReportLaunch | null = null;
  let spans: Span[] | undefined;
  let [advice, section, nextId] = ['', '', 0];
  /** A launch has each section, and each metric of a section, once. */
  let seen = new Set<string>();

  const note = (key: string) => {
    if (seen.has(key)) {
      [launch, seen] = [null, new Set([section])];
      doubts.add("# run(s) that lack their kernel's line, which were left out");
    }
    seen.add(key);
  };
  const readRow = (line: string, within: Span[]) => {
    // The value is read up to the line's end, as a locale may have made it wider than its column.
    const from = within.at(-2)![1];
    const cells = cellsIn(line.slice(0, from), within.slice(0, -1));
    const [name, unit = '', value] =
      cells && line.slice(from).trim()
        ? [cells[0], cells[1], line.slice(from).trim()]
        : (LOOSE_ROW.exec(line.slice(0, 300))?.slice(1) ?? []);
    if (!name || !/\d/.test(value!)) return;
    if (!section) note(`${name} ${unit}`);
    if (launch) report.set(launch, name, unit, value, numbers);
  };

  const read: TableReader = (line, ended) => {
    if (!ended && (RULE.test(line) || !spans)) return true;
    if (!ended) return false;
    const heading = headingOf(line);
    if (heading) {
      const [, after, before] = /Invocations (\d+)|(\d+) invocations/.exec(line) ?? [];
      launch = report.addLaunch(heading.kernel!, {
        id: (after ?? before) ? null : nextId++,
        grid: dimsOf(heading.grid),
        block: dimsOf(heading.block),
        capability: /CC (\d+\.\d+)/.exec(line)?.[1] ?? null,
        invocations: Number(after ?? before ?? 1),
      });
      [spans, section, seen] = [undefined, '', new Set()];
    } else if (RULE.test(line)) {
      spans = spansOf(line);
    } else if (!line.trim() || /^\s*(Section:|OPT |WRN |INF |-{5} )/.test(line)) {
      if (launch) report.readAdvice(launch, advice);
      advice = line.trim();
      if (advice) spans = undefined;
      if (SECTION.test(line)) {
        section = advice;
        note(section);
      }
    } else if (spans) {
      readRow(line, spans);
    } else if (advice.length < 4000) {
      advice += ` ${line.trim()}`;
    }
    return true;
  };
  if (SECTION.test(firstLine)) {
    launch = report.addLaunch('(unnamed kernel)', { id: nextId++ });
    doubts.add("# run(s) that lack their kernel's line, and so have no name");
  }
  read(firstLine, true);
  return read;
}
