/** From files, or a finished ncu run, to a capture that can be stored. */

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { fail, hasCode } from '../../core/errors.ts';
import type { DecimalMark } from '../../formats/locale-numbers.ts';
import { Report } from '../../formats/ncu/report.ts';
import { type Profile, readProfile } from '../../formats/profiles.ts';
import { firstBytes, tempFolder } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { mergeReport } from './merge.ts';
import { exportPages } from './ncu.ts';
import type { CaptureContext } from './schema.ts';
import type { Capture } from './sessions.ts';

const isNcuReport = (path: string) =>
  firstBytes(path, 4).toString('latin1') === 'NVR\0' ||
  /\.(ncu-rep|nsight-cuprof-report)$/.test(path);

async function idOf(paths: string[], mark: DecimalMark | undefined): Promise<string> {
  const digests = [];
  for (const path of paths) {
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(path)) hash.update(chunk);
    digests.push(hash.digest('hex'));
  }
  return createHash('sha256')
    .update(JSON.stringify([digests.sort(), mark]))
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

/** Reads exports of one capture, and merges them. */
export async function captureFrom(
  paths: string[],
  context: CaptureContext,
  mark?: DecimalMark,
): Promise<Capture> {
  let report: Report | undefined;
  let timeline: Capture['timeline'] = [];
  const limits = [...context.limits];
  for (const path of paths) {
    for await (const profile of profilesIn(path, mark)) {
      limits.push(...profile.warnings);
      if (
        (profile.totals.byKernel.size && report) ||
        (profile.report.launches.length && timeline.length)
      ) {
        fail(
          'bad-file',
          `${shortPath(path)} does not merge with the files before it: one has counters, and the other a timeline.`,
          'Import them one at a time.',
        );
      }
      // A summary and a trace of one run count the same launches, so the fuller one stands.
      const totals = [...profile.totals.byKernel.values()];
      const launchesIn = (list: typeof totals) =>
        list.reduce((count, { launches }) => count + launches, 0);
      if (timeline.length)
        limits.push('Timelines do not add up, so the one with the most launches is shown.');
      if (launchesIn(totals) > launchesIn(timeline)) timeline = totals;
      if (!profile.report.launches.length) continue;
      if (report) mergeReport(report, profile.report, shortPath(path));
      report ??= profile.report;
    }
  }
  const first = report?.launches.find(({ gpu }) => gpu) ?? report?.launches[0];
  const gpu =
    context.gpu ??
    first?.gpu ??
    (first?.capability ? `a GPU of compute capability ${first.capability}` : null);
  return {
    id: await idOf(paths, mark),
    context: { ...context, gpu, limits },
    report: report ?? new Report(),
    timeline,
    known: [],
  };
}
