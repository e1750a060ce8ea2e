import { stringify } from 'csv-stringify/sync';
import { formatBytes, sum } from '../../core/numbers.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { clip, counted, figure, indent, lines, microseconds } from '../../formats/text.ts';
import type { Difference } from './contents.ts';
import type { DiffData, Finding } from './divergence.ts';
import { stepOf } from './flow.ts';
import { flowText } from './flow-drawing.ts';
import type { Row } from './rows.ts';
import type { TraceSummary } from './summary.ts';

export function differenceText({
  count,
  of,
  unit,
  maxAbs,
  maxRel,
  worst,
  note,
}: Difference): string {
  const values = worst && `${clip(worst.a, 40)} in A, ${clip(worst.b, 40)} in B`;
  if (worst && of === 1 && !note) return values!;
  return [
    count && `${count} of ${of} ${unit} differ`,
    note,
    maxAbs !== null && `by up to ${figure(maxAbs, 3)} (relative ${figure(maxRel, 3)})`,
    worst && `${maxAbs === null ? 'as at' : 'most at'} ${worst.at}: ${values}`,
  ]
    .filter(Boolean)
    .join('; ');
}

export function summaryText({
  trace,
  launches,
  device,
  slowest,
  peakBytes,
  cut,
  source,
}: TraceSummary): string {
  const timing = source === 'codepin' ? ", with CodePin's own dumping" : '';
  return [
    `${trace}: ${counted(launches, 'launch', 'launches')}${device ? ` on ${device}` : ''}`,
    slowest &&
      `slowest ${shortName(slowest.kernel)} (launch ${slowest.launch}, ${microseconds(slowest.timeUs)}${timing})`,
    peakBytes && `peak memory ${formatBytes(peakBytes)}`,
    cut && `cut off${cut.kernel ? ` in ${shortName(cut.kernel)}` : ''}`,
  ]
    .filter(Boolean)
    .join('; ');
}

export function headline({
  launch,
  launchA,
  launchB,
  kernel,
  location,
  locationB,
  module,
}: Finding): string {
  const other =
    launchA === null ? ' of B' : launchB !== null && launchB !== launch ? ` (${launchB} in B)` : '';
  const places = [location, locationB && `${locationB} in B`].filter(Boolean).join('; ');
  return `launch ${launch}${other}, ${shortName(kernel)}${module ? ` in ${module}` : ''}${places && ` (${places})`}`;
}

export function findingLines({
  cause,
  argument,
  version,
  difference,
  outputs,
  notes,
  heirs,
}: Finding): string[] {
  const causes = {
    input: `input: ${argument} was already different`,
    kernel: 'kernel: its inputs match and its output does not',
    path: 'path: the runs launch different work',
  };
  return [
    cause && `cause ${causes[cause]}`,
    cause !== 'kernel' && difference && `${version}: ${differenceText(difference)}`,
    ...outputs.map((output) => `output ${output.version}: ${differenceText(output.difference)}`),
    ...notes,
    heirs > 0 && `${counted(heirs, 'later launch inherits', 'later launches inherit')} this`,
  ].filter((line) => typeof line === 'string');
}

export function verdictText({ firstDivergence, unseen, counts }: DiffData): string {
  if (firstDivergence) return `first divergence: ${headline(firstDivergence)}`;
  const compared = counted(counts.match + counts.warning, 'launch', 'launches');
  return `no divergence in ${compared}${unseen.length ? ', as far as they could be seen' : ''}`;
}

export function renderDiff(data: DiffData, listsDoubts = false): string {
  const { a, b, firstDivergence, roots, harmless, counts, lineage, unseen, graph } = data;
  const section = (title: string, body: string[], leftOut = 0) =>
    body.length > 0 &&
    lines(
      '',
      title,
      indent(
        lines(
          ...body,
          leftOut > 0 && `${leftOut} more: raise --limit, or write them all with --csv`,
        ),
      ),
    );
  const brief = (finding: Finding) =>
    `${headline(finding)}: ${[finding.cause, finding.version].filter(Boolean).join(', ')}${finding.difference ? `: ${differenceText(finding.difference)}` : ''}`;
  return lines(
    `A ${summaryText(a)}`,
    `B ${summaryText(b)}`,
    '',
    verdictText(data),
    firstDivergence && indent(findingLines(firstDivergence).join('\n')),
    lineage.length > 0 && `  the last wrong output goes back: ${lineage.join(' <- ')}`,
    section('other roots', roots.slice(1).map(brief), counts.root - roots.length),
    section(
      'warnings: inputs that differ and change no output, as uninitialised memory does',
      harmless.map(brief),
      counts.warning - harmless.length,
    ),
    listsDoubts || unseen.length === 1
      ? section(
          'not seen, so not counted as equal',
          unseen.map(({ what, count }) => `${what} (${count})`),
        )
      : unseen.length > 0 &&
          `\nnot seen, so not counted as equal: ${sum(unseen.map(({ count }) => count))} doubts of ${unseen.length} kinds (--doubts lists them)`,
    section('data flow', graph.length ? [flowText(graph)] : []),
  );
}

const CSV_COLUMNS = [
  ...['launchA', 'launchB', 'kernel', 'location', 'status', 'cause', 'rootLaunch'],
  ...[
    'argument',
    'version',
    'side',
    'count',
    'of',
    'unit',
    'maxAbs',
    'maxRel',
    'at',
    'a',
    'b',
    'note',
  ],
];

/** A row for each argument that differs, and one for each launch that has none. */
export function diffCsv(rows: Row[]): string {
  const asNumber = (text?: string) => (text && String(Number(text)) === text ? Number(text) : text);
  const records = rows.flatMap((row) => {
    const { kernel, location } = stepOf(row);
    const launch = {
      launchA: row.a?.index,
      launchB: row.b?.index,
      kernel,
      location,
      status: row.status,
      cause: row.cause,
      rootLaunch: row.root === undefined ? undefined : stepOf(rows[row.root]!).index,
    };
    const differing = Object.entries({ input: row.inputs, output: row.outputs }).flatMap(
      ([side, ports]) =>
        ports.flatMap(({ name, label, state, difference }) => {
          const { worst, ...rest } = difference ?? { note: 'not compared', worst: null };
          const values = { at: worst?.at, a: asNumber(worst?.a), b: asNumber(worst?.b) };
          return difference || state === 'unknown'
            ? { ...launch, argument: name, version: label, side, ...rest, ...values }
            : [];
        }),
    );
    return differing.length ? differing : [launch];
  });
  return stringify(records, { header: true, columns: CSV_COLUMNS, escape_formulas: true });
}
