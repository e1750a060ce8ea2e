/** From files, or a finished ncu run, to a capture that can be stored. */

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { groupBy, maxBy } from '../../core/collections.ts';
import { fail, hasCode } from '../../core/errors.ts';
import { tierNamed, tierOfGpu } from '../../core/tiers.ts';
import { Doubts } from '../../formats/doubts.ts';
import type { DecimalMark } from '../../formats/locale-numbers.ts';
import { Report } from '../../formats/ncu/report.ts';
import { type Profile, readProfile } from '../../formats/profiles.ts';
import type { Use } from '../../formats/timeline/operators.ts';
import { joinTimelines, type Timeline } from '../../formats/timeline/timeline.ts';
import { firstBytes, tempFolder } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { mergeReport } from './merge.ts';
import { exportPages } from './ncu.ts';
import type { CaptureContext } from './schema.ts';
import type { Capture, KernelTotal } from './sessions.ts';
import type { Origin } from './timeline/cures.ts';
import { busiestDevice, judge } from './timeline/verdict.ts';

/** Part of a session's id, so that a file is read again once the readers give more. */
const READERS_VERSION = 2;

const isNcuReport = (path: string) =>
  firstBytes(path, 4).toString('latin1') === 'NVR\0' ||
  /\.(ncu-rep|nsight-cuprof-report)$/.test(path);

async function idOf(paths: string[], settings: unknown[]): Promise<string> {
  const digests = [];
  for (const path of paths) {
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(path)) hash.update(chunk);
    digests.push(hash.digest('hex'));
  }
  return createHash('sha256')
    .update(JSON.stringify([digests.sort(), settings]))
    .digest('hex')
    .slice(0, 10);
}

async function* profilesIn(path: string, mark: DecimalMark | undefined): AsyncGenerator<Profile> {
  if (!isNcuReport(path)) return yield await readProfile(path, mark);
  using folder = tempFolder();
  const [raw, source] = await exportPages(path, folder.path);
  yield await readProfile(raw!, '.');
  try {
    if (source) yield await readProfile(source, '.');
  } catch (error) {
    // Without line information the source page is empty.
    if (!hasCode(error, 'bad-file')) throw error;
  }
}

export function newContext(source: CaptureContext['source'], subject: string): CaptureContext {
  return {
    source,
    subject,
    createdAt: new Date().toISOString(),
    commit: null,
    gpu: null,
    tools: {},
    shape: null,
    variant: null,
    knobs: null,
    benchmark: null,
    limits: [],
  };
}

export interface CaptureOptions {
  mark?: DecimalMark;
  /** Whose peaks the roofline takes, in place of the named GPU's. */
  tier?: string;
  /** For the commands that a timeline suggests. It is told the session's id. */
  origin?(id: string): Origin;
}

/** Each kernel's total, with the operator that it spent the most time for. */
function totalsOf({ kernels }: Timeline, uses: Use[]): KernelTotal[] {
  const charges = groupBy(
    uses.flatMap((use) => [...use.kernels].map(([name, us]) => ({ name, us, use }))),
    ({ name }) => name,
  );
  return [...kernels.values()].map(({ name, count, us, registers = null, derived }) => {
    const { operator, pass, shapes, dtype } =
      maxBy(charges.get(name) ?? [], (one) => one.us)?.use ?? {};
    return {
      kernel: name,
      launches: count,
      totalUs: us,
      registers,
      estimated: derived || undefined,
      operator,
      pass,
      shapes,
      dtype,
    };
  });
}

/** Reads exports of one capture, and merges them. */
export async function captureFrom(
  paths: string[],
  context: CaptureContext,
  { mark, tier, origin }: CaptureOptions = {},
): Promise<Capture> {
  let report: Report | undefined;
  const [parts, limits, doubts] = [[] as Timeline[], [...context.limits], new Doubts()];
  let traceFile: string | undefined;
  for (const path of paths) {
    for await (const profile of profilesIn(path, mark)) {
      limits.push(...profile.warnings);
      parts.push(...profile.timelines);
      if (profile.timelines.some(({ host }) => host.length)) traceFile ??= shortPath(path);
      if (!profile.report.launches.length) continue;
      if (report) mergeReport(report, profile.report, shortPath(path));
      report ??= profile.report;
    }
  }
  const timeline = joinTimelines(parts, doubts);
  if (!timeline && !report)
    fail(
      'bad-file',
      `${context.subject} has copies or CUDA calls, but no kernel.`,
      "Add the table of kernels: nsys's cuda_gpu_kern_sum, or PyTorch's with ProfilerActivity.CUDA.",
    );
  const first = report?.launches.find(({ gpu }) => gpu) ?? report?.launches[0];
  const traced =
    timeline?.gpus.get(busiestDevice(timeline)) ?? timeline?.gpus.values().next().value;
  const gpu =
    context.gpu ??
    first?.gpu ??
    traced?.name ??
    (first?.capability ? `a GPU of compute capability ${first.capability}` : null);
  const id = await idOf(paths, [READERS_VERSION, mark, tier]);
  const named = tier ?? (gpu && tierOfGpu(gpu, traced?.smCount, traced?.memoryBytes));
  const judged =
    timeline &&
    judge(timeline, named ? tierNamed(named).peaks : null, origin?.(id) ?? { file: traceFile });
  if (!named && judged?.uses.some(({ product }) => product))
    limits.push(
      `The peaks of ${gpu ?? 'its GPU'} are not known, so there is no roofline. --tier names a GPU.`,
    );
  if (judged?.uses.length && !judged.uses.some(({ shapes }) => shapes))
    limits.push('The trace has no shapes, so no rates: record with record_shapes=True.');
  if (report && timeline)
    doubts.add(
      '# launch(es) with counters beside a timeline, ranked together',
      report.launches.length,
    );
  limits.push(...doubts.about('The capture'));
  return {
    id,
    context: { ...context, gpu, limits, ...(judged && { timeline: judged.evidence }) },
    report: report ?? new Report(),
    timeline: judged ? totalsOf(timeline, judged.uses) : [],
    known: [],
  };
}
