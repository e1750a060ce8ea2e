/** Reads artifacts and ledgers, and sorts them by the device that they were measured on. */

import { dirname, join } from 'node:path';
import { z } from 'zod';
import { deviceTitle } from '../../core/capabilities.ts';
import { groupBy, remember, unique } from '../../core/collections.ts';
import { fail, hasCode } from '../../core/errors.ts';
import { formatPairs } from '../../core/shape.ts';
import { parseAs, readJson, requireKind } from '../../formats/documents.ts';
import { isFolder, listFolder, requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { type Entry, readLedger } from '../compare/ledger-file.ts';
import { hotLinesOf } from '../profile/hot-lines.ts';
import { openSession } from '../profile/sessions.ts';
import type { TuneResult } from '../tune/results.ts';
import { type Artifact, type Kind, SCHEMAS, type StoredBenchRow } from './artifacts.ts';

export interface Timing extends StoredBenchRow {
  operator: string;
  cache: string;
}

export interface DeviceResults {
  name: string;
  /** The newest of each operator, shape, variant, knobs and cache mode. */
  timings: Timing[];
  tunings: (TuneResult & { operator: string })[];
  artifacts: Artifact[];
}

export interface ReportData {
  devices: DeviceResults[];
  /** Oldest first. */
  artifacts: Artifact[];
  ledger: Entry[];
}

const CPU = 'the cpu device';

const envelopeSchema = z.object({
  data: z.unknown(),
  provenance: z
    .object({ createdAt: z.string(), commit: z.object({ hash: z.string() }).nullable() })
    .optional(),
});

/** An artifact has a launch's hottest lines. Its session, if it is still there, has them all. */
function withAllLines({ path, data }: Artifact<'profile'>): void {
  try {
    const session = openSession(data.session, dirname(path));
    for (const launch of data.launches) {
      const source = launch.hotLines.length ? session.read(launch.index).source : null;
      if (source) launch.hotLines = hotLinesOf(source);
    }
  } catch (error) {
    if (!hasCode(error, 'not-found', 'bad-file')) throw error;
  }
}

function readAny(path: string): Artifact {
  const [value, where] = [readJson(path), shortPath(path)];
  const kind = /^kernelwright\/([a-z]+)@/.exec(
    String((value as { schema?: unknown } | null)?.schema),
  )?.[1] as Kind;
  if (!Object.hasOwn(SCHEMAS, kind))
    fail(
      'bad-file',
      `${where} is not an artifact.`,
      `Name a file saved by one of: ${Object.keys(SCHEMAS).join(', ')}.`,
    );
  requireKind(value, kind, where);
  const { data, provenance } = parseAs(envelopeSchema, value, where);
  const artifact = {
    kind,
    path: where,
    createdAt: provenance?.createdAt ?? '',
    commit: provenance?.commit?.hash ?? null,
    data: parseAs<unknown>(SCHEMAS[kind], data, where),
  } as Artifact;
  if (artifact.kind === 'profile') withAllLines(artifact);
  return artifact;
}

/** null for what belongs to no one device. */
function deviceOf({ kind, data }: Artifact): string | null {
  if (kind === 'profile') return data.gpu ?? `an unnamed GPU (session ${data.session})`;
  if (kind === 'compare') return data.device;
  if (kind !== 'bench' && kind !== 'check' && kind !== 'suite' && kind !== 'validate') return null;
  return data.device && deviceTitle(data.device);
}

function byDevice(artifacts: Artifact[]): DeviceResults[] {
  const devices = new Map<string, DeviceResults>();
  const named = (name: string) =>
    remember(devices, name, () => ({ name, timings: [], tunings: [], artifacts: [] }));
  for (const artifact of artifacts) {
    const name = deviceOf(artifact);
    if (name) named(name).artifacts.push(artifact);
    if (artifact.kind === 'bench') {
      const { operator, cache, results } = artifact.data;
      const ran = results.filter(({ status }) => status !== 'skip');
      named(name!).timings.push(...ran.map((row) => ({ ...row, operator, cache })));
    } else if (artifact.kind === 'tune') {
      for (const result of artifact.data.results)
        named(deviceTitle({ arch: result.arch, name: result.gpu })).tunings.push({
          ...result,
          operator: artifact.data.operator,
        });
    }
  }
  for (const device of devices.values()) {
    const tunings = groupBy(
      device.tunings,
      ({ operator, shape }) => `${operator} ${formatPairs(shape)}`,
    );
    device.tunings = [...tunings.values()].map((own) => own.at(-1)!);
    const same = groupBy(device.timings, (row) =>
      [row.operator, formatPairs(row.shape), row.variant, formatPairs(row.knobs), row.cache].join(
        ' ',
      ),
    );
    device.timings = [...same.values()].map((rows) => rows.at(-1)!);
  }
  return [...devices.values()].sort(
    (a, b) => Number(a.name === CPU) - Number(b.name === CPU) || a.name.localeCompare(b.name),
  );
}

/** A file that was named must be readable. One that is merely in a folder is passed over, with a warning. */
export function collect(paths: string[], warn: (text: string) => void): ReportData {
  const artifacts: Artifact[] = [];
  const ledger: Entry[][] = [];
  const add = (path: string) =>
    path.endsWith('.jsonl') ? ledger.push(readLedger(path, warn)) : artifacts.push(readAny(path));
  for (const path of unique(paths)) {
    if (!isFolder(path)) {
      requireFile(path);
      add(path);
      continue;
    }
    for (const name of listFolder(path).filter(
      (file) => file.endsWith('.json') || file === 'ledger.jsonl',
    )) {
      try {
        add(join(path, name));
      } catch (error) {
        if (!hasCode(error, 'bad-file')) throw error;
        warn(`Left out: ${error.message}`);
      }
    }
  }
  artifacts.sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  return { devices: byDevice(artifacts), artifacts, ledger: ledger.flat() };
}
