/** The source page, as CSV or text: `--print-source cuda,sass`, or `sass` alone. */
import { remember } from '../../core/collections.ts';
import { isRule, type Span, spansOf } from '../columns.ts';
import { delimiterOf, detached, splitCsv } from '../lines.ts';
import type { NumberReader } from '../locale-numbers.ts';
import type { Instruction, Report, ReportLaunch, Source, TableReader } from './report.ts';

const STARTS = /^"?(File Path|File Name)"?[,;\t]|^"?Kernel Name"?[,;\t]/;
const SAMPLES = [
  '# Samples',
  'Warp Stall Sampling (All Samples)',
  'Warp Stall Sampling (All Cycles)',
  'Sampling Data (All)',
];
const NO_STALLS = Object.freeze({});

/** Takes the page's rows, laid out as in its CSV. */
function sourcePage(report: Report, numbers: NumberReader) {
  let file = '';
  let launch: (ReportLaunch & { source: Source }) | undefined;
  let files = new Set<string>();
  let instructions = new Map<string, Instruction>();
  let columns = columnsOf([]);

  /** A kernel has a section for each file. The same file again means its next launch. */
  const startSection = (kernel: string) => {
    if (launch?.kernel !== kernel.trim() || files.has(file)) {
      launch = report.addLaunch(kernel, {
        source: { lines: [], instructions: [] },
      }) as typeof launch;
      [files, instructions] = [new Set(), new Map()];
    }
    files.add(file);
  };

  const addInstruction = (source: Source, row: string[]) => {
    const count = (i: number) => numbers.read(row[i], true) ?? 0;
    const instruction = remember(instructions, row[columns.address]!, () => {
      const samples = count(columns.samples);
      const stalls = samples
        ? Object.fromEntries(
            columns.stalls.map(([name, i]) => [name, count(i)]).filter(([, n]) => n),
          )
        : NO_STALLS;
      const [excessSectors, excessWavefronts, localSectors] = columns.waste.map(count) as [
        number,
        number,
        number,
      ];
      const sass = report.intern(row[columns.address + 1]!.trim());
      source.instructions.push({
        address: detached(row[columns.address]!),
        sass,
        samples,
        stalls,
        excessSectors,
        excessWavefronts,
        localSectors,
        lines: [],
      });
      return source.instructions.at(-1)!;
    });
    // An instruction may be printed twice under a line, and again under each line that inlined it.
    const line = source.lines.length - 1;
    if (line >= 0 && !instruction.lines.includes(line))
      instruction.lines = [...instruction.lines, line];
  };

  return {
    /** Takes a row that names a file, a kernel or the columns, and says whether it was one. */
    heading(row: string[]): boolean {
      const [title, value = ''] = row.map((cell) => cell.trim());
      if (title === 'File Path' || title === 'File Name') file = report.intern(value);
      else if (title === 'Function Name' || title === 'Kernel Name') startSection(value);
      else if (['Line No', 'Address', '#'].includes(title!)) columns = columnsOf(row);
      else return false;
      return true;
    },
    /** The cells that a row must have, or 0 while none is expected. */
    width: (): number => (launch && columns.address >= 0 ? columns.count : 0),
    take(row: string[]): void {
      const { source } = launch!;
      if (/^0x/.test(row[columns.address]!)) addInstruction(source, row);
      else if (columns.address > 0 && row[0])
        source.lines.push({ file, line: Number(row[0]), code: report.intern(row[1]!.trim()) });
    },
  };
}

const PLACE = /^(\d*|0x[\da-f]+)$/;

export function sourceReader(
  firstLine: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!STARTS.test(firstLine)) return undefined;
  const [delimiter, page] = [delimiterOf(firstLine), sourcePage(report, numbers)];
  // A table of launches may start with the same title.
  if (splitCsv(firstLine, delimiter).fields.filter(Boolean).length > 2) return undefined;
  const read: TableReader = (text) => {
    // Source text may hold any quote, so its fields are counted from both ends.
    const quoted = delimiter === ',' && text.startsWith('"') && text.endsWith('"');
    const row = quoted ? text.slice(1, -1).split('","') : splitCsv(text, delimiter).fields;
    if (!PLACE.test(row[0]!) && page.heading(row)) return true;
    if (!page.width() || !PLACE.test(row[0]!) || row.length < 2) return !text.startsWith('"');
    const extra = row.length - page.width();
    const isCut = text.startsWith('"') && !/",?$/.test(text) && text.includes('","');
    if (extra < 0 || (extra === 0 && isCut)) return false;
    if (extra > 0 && quoted) row.splice(1, extra + 1, row.slice(1, extra + 2).join('","'));
    page.take(row);
    return true;
  };
  read(firstLine, true);
  return read;
}

const TEXT_HEADING = /^\s*(File (?:Path|Name)|(?:Function|Kernel) Name)(?::| {2}) *(\S.*)$/;

/** A cell that is wider than its column goes on in the lines below, titles and numbers too. */
export function sourceTextReader(
  firstLine: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!TEXT_HEADING.test(firstLine)) return undefined;
  const page = sourcePage(report, numbers);
  let [spans, cells]: [Span[], string[]] = [[], []];
  /** Whether lines and addresses share the first column. */
  let shared = false;
  let named: [title: string, value: string] | null = null;
  let held = false;

  const endRow = () => {
    const [place = '', source = '', ...rest] = cells.map((cell) => cell.trim());
    cells = [];
    if (/^(Address|Line No|#)$/.test(place)) {
      // A kernel is taken up only here, so that other text which names one adds no launch.
      if (held && named) page.heading(named);
      [shared, held] = [!rest.includes('Address') && source !== 'Address', false];
      page.heading(
        shared ? ['Line No', source, 'Address', source, ...rest] : [place, source, ...rest],
      );
    } else if (place && PLACE.test(place) && page.width()) {
      const sides = place.startsWith('0x') ? ['', '', place, source] : [place, source, '', ''];
      page.take(shared ? [...sides, ...rest] : [place, source, ...rest]);
    }
  };
  const read: TableReader = (line) => {
    const [, title, value] = TEXT_HEADING.exec(line) ?? [];
    if (title || isRule(line) || line.slice(0, spans[0]?.[1]).trim()) endRow();
    if (title?.startsWith('File')) page.heading([title, value!]);
    else if (title) [named, held] = [[title, value!], true];
    else if (isRule(line)) spans = spansOf(line);
    else
      cells = spans.map(
        ([from, to], i) => (cells[i] ?? '') + line.slice(from, to).padEnd(to - from),
      );
    return true;
  };
  read(firstLine, true);
  return read;
}

/** They differ from kernel to kernel. */
function columnsOf(header: string[]) {
  const index = (name: string) => header.indexOf(name);
  return {
    count: header.length,
    address: index('Address'),
    samples: SAMPLES.map(index).find((i) => i >= 0) ?? -1,
    stalls: header.flatMap((name, i): [string, number][] =>
      /^stall_\w+$/.test(name) ? [[detached(name.slice(6)), i]] : [],
    ),
    waste: [
      'L2 Theoretical Sectors Global Excessive',
      'L1 Wavefronts Shared Excessive',
      'L2 Theoretical Sectors Local',
    ].map(index),
  };
}
