/** The details, summary and raw pages, and the GUI's transposed export. */
import { delimiterOf, splitCsv } from '../lines.ts';
import type { NumberReader } from '../locale-numbers.ts';
import { parseDims, type Report, type ReportLaunch, type TableReader } from './report.ts';

/** Advice may span lines, within reason. */
const MOST_CONTINUED = 8000;
const FIXED_COLUMNS =
  /^(ID|Process ID|Process Name|Host Name|Kernel Name|Kernel Time|Context|Stream|Block Size|Grid Size|Device|CC|Invocations)$/i;
const METRIC = /^\w+__[\w.]+$/;
const NUMBER = /^\d[\d.,]*$/;

export function tableReader(
  headerLine: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!/Kernel.Name/i.test(headerLine) || !/Metric.Name|\w__\w+[_.]/i.test(headerLine))
    return undefined;
  const delimiter = delimiterOf(headerLine);
  const header = splitCsv(headerLine, delimiter).fields.map((name) =>
    name.trim().replace(METRIC, (metric) => metric.toLowerCase()),
  );
  const titles = header.map((title) => title.toLowerCase().replace('_', ' '));
  const column = (name: string) => titles.indexOf(name.toLowerCase());
  const [id, kernel, name, unit, advice] = [
    'ID',
    'Kernel Name',
    'Metric Name',
    'Metric Unit',
    'Rule Description',
  ].map(column) as [number, number, number, number, number];
  const value = Math.max(column('Metric Value'), column('Average'));
  const metricColumns = header.flatMap((title, i) => (FIXED_COLUMNS.test(title) ? [] : i));
  const hasMetrics = name >= 0 ? value >= 0 : metricColumns.some((i) => METRIC.test(header[i]!));
  if (
    kernel < 0 ||
    !hasMetrics ||
    (name < 0 && header.length < 3 && kernel === 0 && !header[1]!.includes('.'))
  )
    return undefined;
  const first = id >= 0 ? id : column('Process ID');
  const identity = (
    id >= 0
      ? ['ID', 'Process ID']
      : ['Process ID', 'Kernel Name', 'Block Size', 'Grid Size', 'Device']
  ).map(column);
  const isData = (row: string[]) =>
    first >= 0
      ? NUMBER.test(row[first] ?? '')
      : !/^(|total|sum)$/i.test(row[kernel] ?? '') &&
        (name >= 0 ? row.length > value : row.some((cell) => NUMBER.test(cell)));
  const seen = new Map<string, ReportLaunch>();
  let units: string[] = [];
  let pending = '';
  let firstMetric: string | undefined;

  const launchOf = (row: string[]) => {
    const key = identity.map((i) => row[i]).join('\0');
    // With no ids, a raw page's row is a launch, and a metric that comes again begins the next.
    const known = seen.get(key);
    const isNext =
      first < 0 && known && (name < 0 || (known.values.length && row[name] === firstMetric));
    if (isNext) seen.delete(key);
    firstMetric ??= row[name];
    const launch =
      seen.get(key) ??
      report.addLaunch(row[kernel]!, {
        id: id >= 0 ? numbers.read(row[id], true) : null,
        grid: parseDims(row[column('Grid Size')]),
        block: parseDims(row[column('Block Size')]),
        capability: row[column('CC')]?.replace(',', '.') ?? null,
        invocations: numbers.read(row[column('Invocations')], true) ?? 1,
      });
    if (!seen.has(key)) seen.set(report.intern(key), launch);
    return launch;
  };

  return (line) => {
    const continues = pending && pending.length < MOST_CONTINUED && !/^"?\d+"?[,;\t|]/.test(line);
    const text = continues ? `${pending} ${line}` : line;
    const { fields, open } = splitCsv(text, delimiter);
    const row = fields.map((field) => field.trim());
    const data = isData(row);
    pending = open && (data || first < 0) ? text : '';
    if (!data && row.length === header.length && row.some(Boolean) && !units.length) units = row;
    if (!data) return !open;
    if (open || row.length <= (name >= 0 ? value : header.length - 1)) return false;
    const launch = launchOf(row);
    if (name < 0)
      for (const i of metricColumns)
        report.set(launch, header[i]!, units[i] ?? '', row[i], numbers);
    else if (row[name]) report.set(launch, row[name]!, row[unit] ?? '', row[value], numbers);
    else if (row[advice]) report.readAdvice(launch, row[advice]!);
    return true;
  };
}

/** One metric a row, one launch a column, with the unit in brackets after the name. */
export function transposedReader(
  firstLine: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!/^"?ID"?( ?[,;\t|] ?"?\d+"?)+[,;\t|]*\s*$/i.test(firstLine)) return undefined;
  const delimiter = delimiterOf(firstLine);
  const ids = splitCsv(firstLine, delimiter)
    .fields.slice(1)
    .filter((id) => id.trim());
  const launches = ids.map((id) => report.addLaunch('', { id: Number(id) }));
  return (line, ended) => {
    const {
      fields: [title = '', ...cells],
      open,
    } = splitCsv(line, delimiter);
    // Its values are not quoted, so one that is cut short looks whole.
    if (open || !ended) return false;
    const [, name = title, unit = ''] = /^([^[]*?) ?\[(.*)\]\s*$/.exec(title) ?? [];
    for (const [i, launch] of launches.entries()) {
      const cell = cells[i];
      if (!cell) continue;
      if (name === 'Function Name' || (name === 'Demangled Name' && !launch.kernel))
        launch.kernel = report.intern(cell.trim());
      else if (name === 'Grid Size') launch.grid = parseDims(cell);
      else if (name === 'Block Size') launch.block = parseDims(cell);
      else if (name.includes('_') || name === 'Device Name')
        report.set(launch, name, unit, cell, numbers);
    }
    return true;
  };
}
