/** Reads a text that holds profilers' tables: any number, of any kinds, with other text between them. */
import { stripVTControlCharacters } from 'node:util';
import { isRule } from './columns.ts';
import { DAMAGED_ROWS } from './doubts.ts';
import { forEachLine } from './lines.ts';
import { tableReader, transposedReader } from './ncu/csv.ts';
import type { Report, TableReader } from './ncu/report.ts';
import { sourceReader, sourceTextReader } from './ncu/source-page.ts';
import { textReader } from './ncu/text.ts';
import { nvprofMetricsReader } from './nvprof-metrics.ts';
import { BANNER, type Reading, reportReader } from './timeline/reports.ts';
import { startsAsNumber, Table } from './timeline/table.ts';

export interface TablesRead {
  whole: boolean;
  /** Whether it has any table of Nsight Compute's. */
  hasCounters: boolean;
  /** What ncu complained of. */
  errors: string[];
}

type Kind = 'csv' | 'transposed' | 'source' | 'source text' | 'text' | 'metrics' | 'report';
/** Nearly all of a long file's lines are rows that start with a number, and so start no table. */
const ROW = /^[\s",]*\d/;

/** Without a terminal's colours, and the spaces and wide letters that copying from a page brings. */
const plain = (line: string) =>
  /[^ -~]/.test(line)
    ? stripVTControlCharacters(line).replace(/[\u00a0\u3000\uff01-\uff5e]/g, (char) =>
        char.normalize('NFKC'),
      )
    : line;

export async function readTables(
  path: string,
  report: Report,
  reading: Reading,
): Promise<TablesRead> {
  const { numbers, doubts } = reading;
  const errors = new Set<string>();
  let open: { kind: Kind; read: TableReader } | undefined;
  let [banner, broken, whole, hasCounters, cut] = ['', 0, true, false, false];

  const openReport = (line: string): TableReader | undefined => {
    const table = Table.headedBy(line);
    if (!table) return undefined;
    let take = reportReader(table, banner, reading);
    let [hasRows, afterText] = [false, false];
    if (!/NVTX result/.test(banner)) banner = '';
    return (text, ended) => {
      // A rule under a line of words belongs to a table whose header means nothing here.
      if (isRule(text) && hasRows && afterText) take = () => {};
      const cells = table.cells(text);
      if (!cells) return ended || !table.isOpen;
      afterText = !cells.some(startsAsNumber);
      hasRows ||= !afterText;
      if (!ended && !afterText && cells.length < table.titles.length) return false;
      take(cells);
      return true;
    };
  };
  /** Each kind of table, how it opens, and the kinds within which that line means something else. */
  const openers: [Kind, (line: string) => TableReader | undefined, Kind[]][] = [
    ['csv', (line) => tableReader(line, report, numbers), []],
    ['transposed', (line) => transposedReader(line, report, numbers), []],
    ['metrics', (line) => nvprofMetricsReader(line, report, numbers), []],
    ['source', (line) => sourceReader(line, report, numbers), ['source', 'transposed']],
    ['source text', (line) => sourceTextReader(line, report, numbers), ['source', 'source text']],
    ['text', (line) => textReader(line, report, numbers, doubts), ['text']],
    ['report', openReport, []],
  ];
  const opens = (line: string): boolean =>
    openers.some(([kind, opener, within]) => {
      const read = open && within.includes(open.kind) ? undefined : opener(line);
      if (read) open = { kind, read };
      hasCounters ||= Boolean(read) && kind !== 'report';
      return read;
    });

  const sink = (printed: string, ended: boolean) => {
    const line = plain(printed);
    const isRow = ROW.test(line);
    if (!isRow && line.length < 400 && BANNER.test(line) && !/^\s*Section:/.test(line)) {
      banner = line;
      if (open?.kind === 'report' || open?.kind === 'metrics') open = undefined;
    }
    if (line.startsWith('==')) {
      if (/^==(ERROR==|WARNING== No kernels)/.test(line) && errors.size < 3)
        errors.add(line.slice(0, 200).replace(/^==\w+== /, ''));
      return;
    }
    if ((!isRow && ended && opens(line)) || !open || !(line || ended)) return;
    const [before, numbered] = [whole, /^"?\d/.test(line)];
    whole = open.read(line, ended) && (line !== '' || before);
    if (!whole && numbered) broken++;
    if (whole && !before && !numbered) broken = Math.max(0, broken - 1);
  };
  await forEachLine(path, sink, () => {
    cut = true;
  });
  if (broken > Number(!whole)) doubts.add(DAMAGED_ROWS, broken);
  return { whole: whole && !cut, hasCounters, errors: [...errors] };
}
