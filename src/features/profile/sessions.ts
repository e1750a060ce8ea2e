/**
 * Stored captures. A session is a folder: session.json lists the launches, and launches.jsonl has
 * one line for each, read by offset, so that a query never loads the whole capture.
 */

import { closeSync, copyFileSync, openSync, readSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { groupBy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { sum } from '../../core/numbers.ts';
import { parseAs, readJson, requireKind } from '../../formats/documents.ts';
import { bareName } from '../../formats/kernel-names.ts';
import type { Report, ReportLaunch } from '../../formats/ncu/report.ts';
import { outputFolder, prepareOutput } from '../../system/artifacts.ts';
import { isFile, listFolder, removeFolder, saveFile, tempFolder } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { countersOf } from './counters.ts';
import { evidenceOf, NOTHING_KNOWN } from './evidence.ts';
import type { Known } from './findings.ts';
import { percentOf } from './hot-lines.ts';
import {
  type CaptureContext,
  contextSchema,
  type KernelShare,
  type LaunchEvidence,
  totalSchema,
} from './schema.ts';

const indexSchema = z.object({
  context: contextSchema,
  metrics: z.array(z.object({ name: z.string(), unit: z.string() })),
  kernels: z.array(totalSchema),
  /** Each launch's index in `kernels`, its time, and the byte at which its line ends. */
  launches: z.array(z.tuple([z.number(), z.number().nullable(), z.number()])),
});

type Stored = Omit<ReportLaunch, 'values'> & { values: (number | null)[]; known: Known };

export const sessionsFolder = (outputDir?: string): string =>
  join(outputFolder({ outputDir }), 'sessions');

export type KernelTotal = Omit<KernelShare, 'pct'>;

function rank(totals: KernelTotal[]): KernelShare[] {
  const all = sum(totals.map(({ totalUs }) => totalUs ?? 0));
  return totals
    .toSorted((a, b) => (b.totalUs ?? 0) - (a.totalUs ?? 0) || b.launches - a.launches)
    .map(({ totalUs, ...rest }) => ({
      ...rest,
      totalUs: totalUs && Number(totalUs.toFixed(3)),
      pct: totalUs === null || !all ? null : percentOf(totalUs, all),
    }));
}

export interface Capture {
  /** The same capture has the same id, and is stored once. */
  id: string;
  context: CaptureContext;
  report: Report;
  timeline: KernelTotal[];
  known: Known[];
  /** A file to keep in the session, for its own viewer, and its name there. */
  original?: [path: string, name: string];
}

export function storeSession(
  outputDir: string | undefined,
  { id, context, report, timeline, known, original }: Capture,
): Session {
  prepareOutput(outputFolder({ outputDir }));
  const folder = join(sessionsFolder(outputDir), id);
  if (isFile(join(folder, 'session.json'))) return new Session(folder, id);
  using work = tempFolder(sessionsFolder(outputDir));
  const indexes = new Map(report.metrics.map(({ name }, i) => [name, i]));
  const output = openSync(join(work.path, 'launches.jsonl'), 'w');
  let end = 0;
  const written = report.launches.map((launch, i) => {
    const line = Buffer.from(
      `${JSON.stringify({ ...launch, known: known[i] ?? NOTHING_KNOWN })}\n`,
    );
    writeFileSync(output, line);
    end += line.length;
    const { durationNs, registers } = countersOf(
      (name) => launch.values[indexes.get(name) ?? -1] || null,
      null,
    );
    return { launch, end, registers, us: durationNs && durationNs / 1e3 };
  });
  closeSync(output);
  const profiled = [...groupBy(written, ({ launch }) => launch.kernel)].map(([kernel, group]) => ({
    kernel,
    launches: sum(group.map(({ launch }) => launch.invocations)),
    totalUs: sum(group.map(({ launch, us }) => (us ?? 0) * launch.invocations)) || null,
    registers: group[0]!.registers,
  }));
  // A timeline has all of a kernel's launches, and a capture of counters only some.
  const namesakes = groupBy(timeline, ({ kernel }) => bareName(kernel));
  const twinOf = (name: string) => {
    const all = namesakes.get(bareName(name)) ?? [];
    return (all.length === 1 ? all[0] : all.find(({ kernel }) => kernel === name))?.kernel;
  };
  const kernels = rank([...timeline, ...profiled.filter(({ kernel }) => !twinOf(kernel))]);
  const places = new Map(kernels.map(({ kernel }, i) => [kernel, i]));
  for (const { kernel } of profiled) places.set(kernel, places.get(twinOf(kernel) ?? kernel)!);
  const launches = written.map(({ launch, us, end: at }) => [places.get(launch.kernel), us, at]);
  saveFile(
    join(work.path, 'session.json'),
    JSON.stringify({
      schema: 'kernelwright/session@1',
      context,
      metrics: report.metrics,
      kernels,
      launches,
    }),
  );
  if (original) copyFileSync(original[0], join(work.path, original[1]));
  removeFolder(folder);
  renameSync(work.path, folder);
  return new Session(folder, id);
}

export class Session {
  readonly context: CaptureContext;
  readonly kernels: KernelShare[];
  readonly metrics: { name: string; unit: string }[];
  readonly launches: { index: number; kernel: string; durationUs: number | null }[];
  readonly #ends: number[];
  readonly #indexes: Map<string, number>;

  constructor(
    readonly folder: string,
    readonly id: string,
  ) {
    const path = join(folder, 'session.json');
    const stored = readJson(path);
    requireKind(stored, 'session', shortPath(path));
    const { context, kernels, metrics, launches } = parseAs(indexSchema, stored, shortPath(path));
    this.context = context;
    this.kernels = kernels;
    this.metrics = metrics;
    this.launches = launches.map(([kernel, durationUs], index) => ({
      index,
      kernel: kernels[kernel]?.kernel ?? '',
      durationUs,
    }));
    this.#ends = launches.map(([, , end]) => end);
    this.#indexes = new Map(metrics.map(({ name }, i) => [name, i]));
  }

  read(index: number): Stored {
    const [start, end] = [this.#ends[index - 1] ?? 0, this.#ends[index]];
    if (end === undefined) {
      const fix = this.launches.length
        ? `Its launches are 0 to ${this.launches.length - 1}.`
        : 'It holds total times only. Profile the kernel to get counters.';
      fail('not-found', `Session ${this.id} has no launch ${index}.`, fix);
    }
    const descriptor = openSync(join(this.folder, 'launches.jsonl'), 'r');
    const line = Buffer.alloc(end - start);
    readSync(descriptor, line, 0, line.length, start);
    closeSync(descriptor);
    try {
      return JSON.parse(line.toString());
    } catch {
      return fail(
        'bad-file',
        `Launch ${index} of session ${this.id} is damaged.`,
        'Remove the session, and import or capture it again.',
      );
    }
  }

  evidence(index: number): LaunchEvidence {
    const launch = this.read(index);
    return evidenceOf(
      launch,
      index,
      (name) => launch.values[this.#indexes.get(name) ?? -1] ?? null,
      launch.known,
      this.context.source === 'operator',
    );
  }
}

const idsIn = (folder: string) =>
  listFolder(folder).filter(
    (id) => !id.startsWith('kw-') && isFile(join(folder, id, 'session.json')),
  );

/** Newest first. */
export function listSessions(outputDir?: string): Session[] {
  const folder = sessionsFolder(outputDir);
  return idsIn(folder)
    .map((id) => new Session(join(folder, id), id))
    .sort((a, b) => b.context.createdAt.localeCompare(a.context.createdAt));
}

/** The folder of the one session whose id starts with `name`, or of the `latest`. */
export function locateSession(name: string, outputDir?: string): { folder: string; id: string } {
  const folder = sessionsFolder(outputDir);
  const ids =
    name === 'latest'
      ? listSessions(outputDir)
          .slice(0, 1)
          .map(({ id }) => id)
      : idsIn(folder).filter((id) => name && id.startsWith(name));
  if (ids.length !== 1) {
    fail(
      'not-found',
      ids.length
        ? `"${name}" fits several sessions: ${ids.join(', ')}.`
        : `There is no session "${name}" in ${shortPath(folder)}.`,
      '`kw session list` shows them.',
    );
  }
  return { folder: join(folder, ids[0]!), id: ids[0]! };
}

export function openSession(name: string, outputDir?: string): Session {
  const [latest] = name === 'latest' ? listSessions(outputDir) : [];
  if (latest) return latest;
  const { folder, id } = locateSession(name, outputDir);
  return new Session(folder, id);
}
