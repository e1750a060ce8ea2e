/** Reads what runtime/reports.cpp writes, and finds the source line of each address in it. */
import { groupBy, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import type { Fault, FaultKind } from '../../core/faults.ts';
import { sum } from '../../core/numbers.ts';
import { findKernels } from '../../formats/cuda/functions.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { isFile, readText } from '../../system/files.ts';
import { INCLUDE_DIR, isInside, packageFile, shortPath } from '../../system/paths.ts';
import type { AccessCount, LaunchNotice } from '../backend.ts';
import { type Place, placesIn } from '../tracing/symbols.ts';
import { LACKS_FIX } from './refusals.ts';

type Address = [module: string, offset: number];
type Counts = Pick<
  AccessCount,
  | 'kernel'
  | 'space'
  | 'writes'
  | 'bytes'
  | 'requests'
  | 'transactions'
  | 'idealTransactions'
  | 'strideBytes'
>;
type Line =
  | {
      type: 'fault';
      kind: FaultKind | 'unsupported';
      message: string;
      kernel: string | null;
      at: Address[];
      other: Address[];
    }
  | ({ type: 'count'; at: Address[]; lanes: number } & Counts)
  | ({ type: 'launch' } & LaunchNotice)
  | { type: 'end'; launches: number };

export interface Reports {
  faults: Fault[];
  accesses: AccessCount[];
  launches: LaunchNotice[];
  /** Beyond those listed too. */
  launchCount: number;
}

const OURS = packageFile('src/devices');
const isForeign = ({ file }: Place) =>
  isInside(OURS, file) ||
  /\/include\/(c\+\+|[\w-]+-linux-gnu)\/|^\/usr\/(include|lib)\/|mingw[\w-]*\/(include|crt)\/|^kernelwright-probe$/.test(
    file.replaceAll('\\', '/'),
  );

/** Each address's lines, from the innermost inlined function outwards. */
function symbolize(addresses: Address[]): Map<string, Place[]> {
  const places = new Map<string, Place[]>();
  for (const [module, own] of groupBy(addresses, ([path]) => path)) {
    if (!/[\\/](kernels\.so|program(\.exe)?)$/.test(module)) continue;
    const offsets = unique(own.map(([, offset]) => offset));
    for (const [i, lines] of placesIn(module, offsets).entries())
      places.set(String([module, offsets[i]]), lines);
  }
  return places;
}

const isInKernel = ({ file, line }: Place) =>
  isFile(file) &&
  findKernels(readText(file)).some((own) => own.line <= line && line <= own.lastLine);

/** A read that comes before the write it races with is also a read of nothing. The race is the cause. */
function withoutEchoes(faults: Fault[]): Fault[] {
  const placesOf = ({ file, line, other }: Fault) => [
    `${file}:${line}`,
    ...(other ? [`${other.file}:${other.line}`] : []),
  ];
  const raced = new Set(faults.filter(({ kind }) => kind === 'race').flatMap(placesOf));
  const causes = faults.filter(
    (fault) => fault.kind !== 'uninitialised' || !raced.has(placesOf(fault)[0]!),
  );
  return [
    ...groupBy(causes, (fault) =>
      String([fault.kind, fault.file ? placesOf(fault).sort() : fault.message]),
    ).values(),
  ].map(([first]) => first!);
}

function totalled(counts: (Counts & Place & { lanes: number })[]): AccessCount[] {
  return [
    ...groupBy(counts, ({ kernel, file, line, space }) =>
      String([kernel, file, line, space]),
    ).values(),
  ].map((group) => {
    const total = (key: 'requests' | 'transactions' | 'idealTransactions' | 'lanes') =>
      sum(group.map((count) => count[key]));
    const waste = (count: Counts) => count.transactions - count.idealTransactions;
    const { kernel, file, line, space, writes, bytes, strideBytes } = group.toSorted(
      (a, b) => waste(b) - waste(a),
    )[0]!;
    const activePct = Math.round((1000 * total('lanes')) / (32 * total('requests'))) / 10;
    return {
      kernel,
      file,
      line,
      space,
      requests: total('requests'),
      transactions: total('transactions'),
      idealTransactions: total('idealTransactions'),
      activePct,
      writes,
      bytes,
      strideBytes,
    };
  });
}

/** It throws where the code met something that the cpu device lacks. */
export function readReports(text: string): Reports {
  const lines = text
    .split('\n')
    .slice(0, -1)
    .map((line): Line => JSON.parse(line));
  const places = symbolize(
    lines.flatMap((line) =>
      'at' in line ? [...line.at, ...('other' in line ? line.other : [])] : [],
    ),
  );
  const callsAt = (addresses: Address[]) =>
    addresses
      .flatMap((address) => places.get(String(address)) ?? [])
      .filter((place) => !isForeign(place));
  const shortened = (place: Place | undefined) =>
    place && { file: shortPath(place.file), line: place.line };
  const placeOf = (addresses: Address[]): Place | undefined => {
    const own = callsAt(addresses);
    return shortened(own.find(({ file }) => !isInside(INCLUDE_DIR, file)) ?? own[0]);
  };
  const faults = lines.flatMap((line): Fault[] => {
    if (line.type !== 'fault') return [];
    const [place, other] = [placeOf(line.at), placeOf(line.other)];
    if (line.kind === 'unsupported') {
      const where = place ? `${place.file}:${place.line}` : (line.kernel ?? 'The program');
      const ofHopper = /^(.+) on this tier$/.exec(line.message)?.[1];
      if (ofHopper)
        fail(
          'unsupported',
          `${where} uses ${ofHopper}, which the cpu device has only with --tier h100.`,
          'Give --tier h100.',
        );
      fail('unsupported', `${where} uses ${line.message}, which the cpu device lacks.`, LACKS_FIX);
    }
    const nameOf = (own: Place) =>
      own.file === place?.file ? `line ${own.line}` : `${own.file}:${own.line}`;
    const inKernel = line.kernel ? shortened(callsAt(line.at).find(isInKernel)) : undefined;
    const call = inKernel && nameOf(inKernel) !== nameOf(place!) ? inKernel : undefined;
    const told =
      line.message.replace('{other}', () => (other ? nameOf(other) : 'another line')) +
      (call ? ` The kernel gets here from ${nameOf(call)}.` : '');
    const message = line.kernel
      ? `In ${shortName(line.kernel)}, ${told.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase())}`
      : told.replace(/^host/, 'Host');
    return [
      {
        kind: line.kind,
        message,
        ...(line.kernel && { kernel: line.kernel }),
        ...place,
        ...(other && { other }),
        ...(call && { call }),
      },
    ];
  });
  const launches = lines.flatMap((line) =>
    line.type === 'launch'
      ? { kernel: line.kernel, grid: line.grid, block: line.block, sharedBytes: line.sharedBytes }
      : [],
  );
  return {
    faults: withoutEchoes(faults),
    accesses: totalled(
      lines.flatMap((line) =>
        line.type === 'count' ? { ...line, ...(placeOf(line.at) ?? { file: '', line: 0 }) } : [],
      ),
    ),
    launches,
    launchCount: lines.findLast((line) => line.type === 'end')?.launches ?? launches.length,
  };
}
