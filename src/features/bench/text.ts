import { capabilitiesOf } from '../../core/capabilities.ts';
import { groupBy, unique } from '../../core/collections.ts';
import { faultLines } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { deviceLine } from '../../devices/text.ts';
import { figure, indent, lines, percent, ratioText, table } from '../../formats/text.ts';
import { skipLines } from '../check/text.ts';
import type { BenchData, BenchRow } from './rows.ts';

function shapeTable(rows: BenchRow[], onGpu: boolean): string {
  const peers = unique(rows.flatMap((row) => row.peers.map(({ name }) => name)));
  const header = [
    'variant',
    onGpu ? 'median µs' : 'CPU median µs',
    'p95 µs',
    'TFLOP/s',
    'GB/s',
    ...(onGpu ? ['roofline'] : []),
  ];
  return table(
    [...header, ...peers.flatMap((name) => [`${name} µs`, `vs ${name}`])],
    rows.map((row) => [
      row.variant,
      row.medianUs,
      row.p95Us,
      figure(row.tflops, 3),
      row.gbPerS,
      ...(onGpu ? [`${percent(row.roofline?.pct)} ${row.roofline?.bound}`] : []),
      ...peers.flatMap((name) => {
        const peer = row.peers.find((candidate) => candidate.name === name);
        return [
          peer?.medianUs,
          peer?.ratio ? ratioText(peer.ratio, peer.ratioLow, peer.ratioHigh) : 'unavailable',
        ];
      }),
    ]),
  );
}

function notesOn(row: BenchRow): string[] {
  if (row.status === 'fail')
    return [
      `${row.variant} FAILED its check and gets no time`,
      ...faultLines(row.faults).map((line) => indent(line)),
    ];
  const knobs = formatPairs(row.knobs);
  const { source, reason } = row.dispatch;
  return [
    ...(row.status === 'invalid' ? [`${row.variant} is INVALID: ${row.note}`] : []),
    ...(source === 'request'
      ? []
      : [
          `${row.variant}${knobs && ` ${knobs}`}, chosen by ${source === 'heuristic' ? 'heuristic' : `a ${source} spec`}: ${reason}`,
        ]),
    ...(row.timing?.habits.length
      ? [
          `${row.variant}'s launcher ${row.timing.habits.join(', ')}: ${row.timing.timedAs === 'graph' ? 'its kernels were timed in a graph, without the waits' : "it was timed as whole calls, the host's share included"}`,
        ]
      : []),
    ...(row.timing?.overlap === 'requested'
      ? [`${row.variant}'s launches overlap (--overlap); a peer's may not`]
      : []),
    ...(row.timing?.overlap === 'as-peers'
      ? [`${row.variant}'s launches overlap, as the peer's do`]
      : []),
    ...(row.timing?.cache === 'warm' && row.roofline
      ? ['too small to rotate beyond L2, so the cache is warm']
      : []),
  ];
}

function conditions(rows: BenchRow[]): string[] {
  const clocks = rows.flatMap(({ timing }) => timing?.clocks ?? []);
  const speeds = clocks.map(({ smMhz }) => smMhz);
  const throttle = unique(clocks.flatMap((reading) => reading.throttle));
  const ceilings = rows
    .flatMap(({ roofline }) => roofline?.ceilings ?? [])
    .flatMap((ceiling) => [
      `${figure(ceiling.gbPerS)} GB/s (datasheet ${figure(ceiling.datasheetGbPerS)})`,
      ...(ceiling.tflops
        ? [
            `${ceiling.unit} ${figure(ceiling.tflops, 3)} TFLOP/s (datasheet ${figure(ceiling.datasheetTflops)})`,
          ]
        : []),
    ]);
  return [
    ...(ceilings.length ? [`measured ceilings: ${unique(ceilings).join(', ')}`] : []),
    ...(clocks.length
      ? [
          `SM clock ${unique([Math.min(...speeds), Math.max(...speeds)]).join(' to ')} MHz${throttle.length ? `, held by ${throttle.join(', ')}` : ''}`,
        ]
      : []),
    ...(rows.some(({ peers }) => peers.length)
      ? ["vs: the peer's time over ours, with its 95% interval; above 1 we win"]
      : []),
  ];
}

export function renderBench({ operator, device, cache, results }: BenchData): string {
  const onGpu = capabilitiesOf(device).gpuTimes;
  const ran = results.filter(({ status }) => status !== 'skip');
  const sections = [...groupBy(ran, ({ shape }) => formatPairs(shape))].map(([shape, rows]) => {
    const timed = rows
      .filter(({ medianUs }) => medianUs !== null)
      .sort((a, b) => b.medianUs! - a.medianUs!);
    return lines(
      '',
      shape,
      timed.length > 0 && indent(shapeTable(timed, onGpu)),
      ...rows.flatMap(notesOn).map((note) => indent(note)),
    );
  });
  const footer = [...skipLines(results), ...conditions(ran)];
  return lines(
    `${operator} on ${deviceLine(device)}${onGpu ? `, ${cache} cache` : ''}`,
    ...sections,
    footer.length > 0 && '',
    ...footer,
  );
}
