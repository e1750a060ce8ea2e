/** Reads one profiler export, whatever its kind. The content decides, not the name. */
import { fail } from '../core/errors.ts';
import { shortPath } from '../system/paths.ts';
import { Doubts } from './doubts.ts';
import { readChunks } from './lines.ts';
import { type DecimalMark, NumberReader } from './locale-numbers.ts';
import { Report } from './ncu/report.ts';
import { readTables } from './profile-tables.ts';
import { readChromeTrace } from './timeline/chrome-trace.ts';
import type { Timeline } from './timeline/timeline.ts';

export interface Profile {
  report: Report;
  /** One for each table or trace. Some hold only copies or calls. */
  timelines: Timeline[];
  warnings: string[];
}

export const COUNTERS_DENIED_FIX =
  "The host's administrator must allow them (NVreg_RestrictProfilingToAdminUsers=0, or CAP_SYS_ADMIN for the container). Another image, or root inside the container, does not help.";

const KNOWN = "an export of Nsight Compute, `nsys stats`, nvprof or PyTorch's profiler";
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

/** Says why a file gave nothing. */
function refuse(name: string, isJson: boolean, hasCounters: boolean, said: string): never {
  if (isJson)
    fail(
      'bad-file',
      `${name} is JSON with no GPU kernel events in it.`,
      'Record with ProfilerActivity.CUDA, and save with export_chrome_trace.',
    );
  if (said.includes('ERR_NVGPUCTRPERM'))
    fail(
      'bad-file',
      `${name} has no data: the GPU's counters were denied (ERR_NVGPUCTRPERM).`,
      COUNTERS_DENIED_FIX,
    );
  if (said || hasCounters)
    fail(
      'bad-file',
      `${name} has no whole kernel in it${said && `; ncu said: ${said}`}.`,
      'Profile again. For the source page, pass --print-source cuda,sass.',
    );
  return fail(
    'bad-file',
    `${name} is not ${KNOWN}: it has no table with kernels' names, and their times or metrics.`,
    'Export with `ncu --csv`, `nsys stats --format csv` or `export_chrome_trace`.',
  );
}

async function read(path: string, isJson: boolean, mark?: DecimalMark): Promise<Profile> {
  const [name, report, doubts] = [shortPath(path), new Report(), new Doubts()];
  const [numbers, timelines] = [new NumberReader(isJson ? '.' : mark), [] as Timeline[]];
  const reading = { timelines, numbers, doubts };
  const { whole, hasCounters, errors } = isJson
    ? { whole: await readChromeTrace(path, reading), hasCounters: false, errors: [] }
    : await readTables(path, report, reading);
  if (numbers.misread) return read(path, isJson, numbers.mark);

  const said = errors.join('; ');
  const useful = timelines.filter(({ kernels, copies, calls }) =>
    isJson ? kernels.size : kernels.size + copies.size + calls.size,
  );
  if (!report.launches.length && !useful.length) refuse(name, isJson, hasCounters, said);
  if (numbers.doubt && !numbers.mark) {
    fail(
      'bad-file',
      `In ${name}, "${numbers.doubt}" could have a decimal mark or a thousands separator, and no other number shows which.`,
      'Say which mark is decimal, with --decimal point or --decimal comma.',
    );
  }
  for (const timeline of useful) timeline.settle();
  const warnings = [
    ...(whole
      ? []
      : [`${name} is cut off: what is whole was read, and its last launch may lack figures.`]),
    ...doubts.about(name),
    ...(said ? [`${name} records errors from ncu: ${said}`] : []),
  ];
  return { report, timelines: useful, warnings };
}

async function headOf(path: string): Promise<string> {
  for await (const head of readChunks(path)) return head;
  return '';
}

const startsAsJson = (head: string) =>
  /^\s*"traceEvents"\s*:|\{\s*"traceEvents"/m.test(head) ||
  (/^\s*(\{\s*["}]|\[\s*[{[\]])/.test(head) && !/^"?(ID|Process ID)"?[,;]/m.test(head));

export const isJsonProfile = async (path: string): Promise<boolean> =>
  startsAsJson(await headOf(path));

export async function readProfile(path: string, mark?: DecimalMark): Promise<Profile> {
  const head = await headOf(path);
  if (!head.trim()) fail('bad-file', `${shortPath(path)} is empty.`, 'Export the profile again.');
  const [, what, fix] = BINARY.find(([pattern]) => pattern.test(head.slice(0, 512))) ?? [];
  if (what) fail('bad-file', `${shortPath(path)} is ${what}.`, fix!);
  return read(path, startsAsJson(head), mark);
}
