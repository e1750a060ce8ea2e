/** The source page: `--print-source cuda,sass`, or `sass` alone. */
import { remember } from '../../core/collections.ts';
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

export function sourceReader(
  firstLine: string,
  report: Report,
  numbers: NumberReader,
): TableReader | undefined {
  if (!STARTS.test(firstLine)) return undefined;
  const delimiter = delimiterOf(firstLine);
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

  const read: TableReader = (text) => {
    // Source text may hold any quote, so its fields are counted from both ends.
    const quoted = delimiter === ',' && text.startsWith('"') && text.endsWith('"');
    let row = quoted ? text.slice(1, -1).split('","') : splitCsv(text, delimiter).fields;
    const [title, value = ''] = row as [string, string?];
    if (title === 'File Path' || title === 'File Name') file = report.intern(value);
    else if (title === 'Function Name' || title === 'Kernel Name') startSection(value);
    else if (['Line No', 'Address', '#'].includes(title)) columns = columnsOf(row);
    else if (launch && columns.address >= 0 && /^(\d*|0x[\da-f]+)$/.test(title) && row.length > 1) {
      const extra = row.length - columns.count;
      if (
        extra < 0 ||
        (text.startsWith('"') &&
          !/",?$/.test(text) &&
          row.length === columns.count &&
          text.includes('","'))
      )
        return false;
      if (extra > 0 && quoted)
        row = [title, row.slice(1, extra + 2).join('","'), ...row.slice(extra + 2)];
      if (/^0x/.test(row[columns.address]!)) addInstruction(launch.source, row);
      else if (columns.address > 0 && title)
        launch.source.lines.push({
          file,
          line: Number(title),
          code: report.intern(row[1]!.trim()),
        });
    } else return !text.startsWith('"');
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
