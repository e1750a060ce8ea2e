/** Reads one profiler export, whatever its kind. The content decides, not the name. */
import { fail } from '../core/errors.ts';
import { shortPath } from '../system/paths.ts';
import { forEachLine, readChunks } from './lines.ts';
import { type DecimalMark, NumberReader } from './locale-numbers.ts';
import { tableReader, transposedReader } from './ncu/csv.ts';
import { Report, type TableReader } from './ncu/report.ts';
import { sourceReader } from './ncu/source-page.ts';
import { textReader } from './ncu/text.ts';
import { nsysReader, readTorchTrace, Totals } from './timelines.ts';

export interface Profile {
  report: Report;
  totals: Totals;
  warnings: string[];
}

export const COUNTERS_DENIED_FIX =
  "The host's administrator must allow them (NVreg_RestrictProfilingToAdminUsers=0, or CAP_SYS_ADMIN for the container). Another image, or root inside the container, does not help.";

const KNOWN = "an export of Nsight Compute, `nsys stats` or PyTorch's profiler";
const BINARY: [RegExp, string, string][] = [
  [
    /^SQLite format/,
    'an SQLite database',
    'Run `nsys stats --report cuda_gpu_kern_sum --format csv` on it, and import that.',
  ],
  [
    /^NVIDIA Tegra Profiler|^QDSTRM/,
    'an Nsight Systems report',
    'Run `nsys stats --report cuda_gpu_kern_sum --format csv` on it, and import that.',
  ],
  [/^PK.[^\t\n -~]/s, 'a zip archive or a spreadsheet', 'Unpack it, or save it as CSV.'],
  [/\0\0/, 'a binary file', `Import ${KNOWN}.`],
];

async function readTables(path: string, mark: DecimalMark | undefined): Promise<Profile> {
  const [report, totals, numbers] = [new Report(), new Totals(), new NumberReader(mark)];
  const errors = new Set<string>();
  let reader: TableReader | undefined;
  let [cut, broken, whole] = [false, 0, true];
  const sink = (line: string, ended: boolean) => {
    if (line.startsWith('==')) {
      if (/^==(ERROR==|WARNING== No kernels)/.test(line) && errors.size < 3)
        errors.add(line.slice(0, 200).replace(/^==\w+== /, ''));
      return;
    }
    // Several exports may follow each other in one file, so a header is looked for everywhere.
    const isHeader = !reader || /^[\s"]*(ID|Process ID|Time ?\(%\)|Start ?\()/.test(line);
    const next =
      isHeader && ended
        ? (tableReader(line, report, numbers) ??
          nsysReader(line, totals, numbers) ??
          transposedReader(line, report, numbers) ??
          (reader
            ? undefined
            : (sourceReader(line, report, numbers) ?? textReader(line, report, numbers))))
        : undefined;
    if (next) reader = next;
    else if (reader && (line || ended)) {
      const before = whole;
      whole = line ? reader(line, ended) : reader(line, ended) && before;
      if (!whole && line && /^"?\d/.test(line)) broken++;
      if (whole && !before && !/^"?\d/.test(line)) broken = Math.max(0, broken - 1);
    }
  };
  await forEachLine(path, sink, () => {
    cut = true;
  });
  if (numbers.misread) return readTables(path, numbers.mark);

  const name = shortPath(path);
  const said = [...errors].join('; ');
  if (!report.launches.length && !totals.byKernel.size) {
    if (said.includes('ERR_NVGPUCTRPERM'))
      fail(
        'bad-file',
        `${name} has no data: the GPU's counters were denied (ERR_NVGPUCTRPERM).`,
        COUNTERS_DENIED_FIX,
      );
    if (said || reader)
      fail(
        'bad-file',
        `${name} has no whole kernel in it${said && `; ncu said: ${said}`}.`,
        'Profile again. For the source page, pass --print-source cuda,sass.',
      );
    fail(
      'bad-file',
      `${name} is not ${KNOWN}: it has no table that they write.`,
      'Export with `ncu --csv`, `nsys stats --format csv` or `export_chrome_trace`.',
    );
  }
  if (numbers.doubt && !numbers.mark) {
    fail(
      'bad-file',
      `In ${name}, "${numbers.doubt}" could have a decimal mark or a thousands separator, and no other number shows which.`,
      'Say which mark is decimal, with --decimal point or --decimal comma.',
    );
  }
  const warnings = [
    ...(cut || !whole
      ? [`${name} is cut off: what is whole was read, and its last launch may lack figures.`]
      : []),
    ...(broken > Number(!whole)
      ? [`${name} has ${broken} damaged row(s), which were left out.`]
      : []),
    ...(said ? [`${name} records errors from ncu: ${said}`] : []),
  ];
  return { report, totals, warnings };
}

export async function readProfile(path: string, mark?: DecimalMark): Promise<Profile> {
  let head = '';
  for await (head of readChunks(path)) break;
  if (!head.trim()) fail('bad-file', `${shortPath(path)} is empty.`, 'Export the profile again.');
  const [, what, fix] = BINARY.find(([pattern]) => pattern.test(head.slice(0, 512))) ?? [];
  if (what) fail('bad-file', `${shortPath(path)} is ${what}.`, fix!);
  const opener = /^\s*(?:(\{)\s*["}]|\[\s*[{[\]])/.exec(head);
  if (!opener || /^"?(ID|Process ID)"?[,;]/m.test(head)) return readTables(path, mark);

  const totals = new Totals();
  const whole = await readTorchTrace(path, !opener[1], totals);
  if (!totals.byKernel.size) {
    fail(
      'bad-file',
      `${shortPath(path)} is JSON with no GPU kernel events in it.`,
      'Record with ProfilerActivity.CUDA, and save with export_chrome_trace.',
    );
  }
  return {
    report: new Report(),
    totals,
    warnings: whole
      ? []
      : [`${shortPath(path)} is cut off or damaged: the events before that were read.`],
  };
}
