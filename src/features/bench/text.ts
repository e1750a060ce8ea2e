import { capabilitiesOf } from '../../core/capabilities.ts';
import { groupBy, unique } from '../../core/collections.ts';
import { faultLines } from '../../core/faults.ts';
import { clamp, range } from '../../core/numbers.ts';
import type { Shape } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import { deviceLine } from '../../devices/text.ts';
import { type Cell, figure, indent, lines, percent, ratioText, table } from '../../formats/text.ts';
import { skipLines } from '../check/text.ts';
import type { BenchData, BenchRow, PeerRow } from './rows.ts';

/** A burst is shown where it is this much faster than the sustained time. */
const BURST_DIFFERS = 1.03;
const CURVE_WIDTH = 50;

type Column = [title: string, cell: (row: BenchRow) => Cell];

function figureColumns(rows: BenchRow[], onGpu: boolean): Column[] {
  const bursts = rows.some(
    ({ medianUs, burstUs }) => burstUs && medianUs! > BURST_DIFFERS * burstUs,
  );
  const millijoules = (joules: number | null | undefined) => figure(joules && 1000 * joules, 3);
  const when = (wanted: boolean, ...columns: Column[]) => (wanted ? columns : []);
  const energy = rows.some(({ joules }) => joules);
  const peers = unique(rows.flatMap((row) => row.peers.map(({ name }) => name))).flatMap((name) => {
    const of = (row: BenchRow) => row.peers.find((peer) => peer.name === name);
    const versus = (peer?: PeerRow) =>
      peer?.ratio ? ratioText(peer.ratio, peer.ratioLow, peer.ratioHigh) : 'unavailable';
    return [
      [`${name} µs`, (row) => of(row)?.medianUs],
      ...when(bursts, ['burst', (row) => of(row)?.burstUs]),
      ...when(energy, ['mJ', (row) => millijoules(of(row)?.joules)]),
      [`vs ${name}`, (row) => versus(of(row))],
    ] as Column[];
  });
  return [
    [onGpu ? 'median µs' : 'CPU median µs', (row) => row.medianUs],
    ['p95 µs', (row) => row.p95Us],
    ...when(bursts, ['burst', (row) => row.burstUs]),
    ...when(energy, ['mJ', (row) => millijoules(row.joules)]),
    ['TFLOP/s', (row) => figure(row.tflops, 3)],
    ['GB/s', (row) => row.gbPerS],
    ...when(onGpu, ['roofline', (row) => `${percent(row.roofline?.pct)} ${row.roofline?.bound}`]),
    ...peers,
  ];
}

const tableOf = (columns: Column[], rows: BenchRow[]): string =>
  table(
    columns.map(([title]) => title),
    rows.map((row) => columns.map(([, cell]) => cell(row))),
  );

/** Each row's speed as a share of the roofline or, where there is none, of the best rate. */
function curve(rows: BenchRow[], labels: Column[]): string {
  const rate = (row: BenchRow) => (row.flops ?? row.bytes!) / row.medianUs!;
  const roofed = rows.every(({ roofline }) => roofline);
  const best = Math.max(...rows.map(rate));
  const bar = (row: BenchRow) => {
    const share = roofed ? row.roofline!.pct / 100 : rate(row) / best;
    const place = (own: number) => clamp(Math.round(own * CURVE_WIDTH), 1, CURVE_WIDTH);
    const marks = range(CURVE_WIDTH).map((i): string => (i < place(share) ? '█' : '·'));
    const ratio = row.peers.find((peer) => peer.ratio)?.ratio;
    if (ratio) marks[place(share / ratio) - 1] = '◆';
    return `${marks.join('')}|`;
  };
  const peer = rows.flatMap(({ peers }) => peers).find(({ ratio }) => ratio)?.name;
  const title = `█ ours${peer ? `, ◆ ${peer}` : ''}, | ${roofed ? 'the roofline' : 'the best rate'}`;
  return tableOf([...labels, [title, bar]], rows);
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
    ...(rows.some(({ timing }) => timing?.turns === 'long')
      ? [
          'at the power limit, or where they were uneven, times are sustained: each side ran alone, a second at a time',
        ]
      : []),
    ...(rows.some(({ peers }) => peers.length)
      ? ["vs: the peer's time over ours, with its 95% interval; above 1 we win"]
      : []),
  ];
}

function shapeSection(shape: string, rows: BenchRow[], onGpu: boolean): string {
  const timed = rows
    .filter(({ medianUs }) => medianUs !== null)
    .sort((a, b) => b.medianUs! - a.medianUs!);
  const columns: Column[] = [['variant', (row) => row.variant], ...figureColumns(timed, onGpu)];
  return lines(
    '',
    shape,
    timed.length > 0 && indent(tableOf(columns, timed)),
    ...rows.flatMap(notesOn).map((note) => indent(note)),
  );
}

/** One table for a whole sweep, with a column for whatever differs between its rows. */
function sweepSection(rows: BenchRow[], swept: string[], onGpu: boolean): string {
  const differs = (of: (row: BenchRow) => unknown) => unique(rows.map(of)).length > 1;
  const keys = unique(rows.flatMap(({ shape }) => Object.keys(shape)));
  const varying = keys.filter((key) => differs(({ shape }) => shape[key]));
  const sweptKnobs = swept.filter((key) => rows.some(({ knobs }) => key in knobs));
  const labels: Column[] = [
    ...varying.map((key): Column => [key, ({ shape }) => `${shape[key] ?? '-'}`]),
    ...sweptKnobs.map((key): Column => [key, ({ knobs }) => `${knobs[key] ?? '-'}`]),
    ['variant', (row) => row.variant],
  ];
  const without = (pairs: Shape, left: string[]) =>
    formatPairs(Object.fromEntries(Object.entries(pairs).filter(([key]) => !left.includes(key))));
  const timed = rows.filter(({ medianUs }) => medianUs !== null);
  const knobs: Column = ['knobs', (row) => without(row.knobs, sweptKnobs)];
  const notes = rows.flatMap((row) => {
    const where = labels.slice(0, -1).map(([title, cell]) => `${title}=${cell(row)}`);
    const own = notesOn({ ...row, dispatch: { ...row.dispatch, source: 'request' } });
    return row.status === 'ok' ? own : [`${where.join(',')}: ${own[0]}`, ...own.slice(1)];
  });
  const tables = timed.length
    ? [tableOf([...labels, ...figureColumns(timed, onGpu), knobs], timed), '', curve(timed, labels)]
    : [];
  return lines('', without(rows[0]!.shape, varying), indent(lines(...tables, ...unique(notes))));
}

export function renderBench({ operator, device, cache, swept, results }: BenchData): string {
  const onGpu = capabilitiesOf(device).gpuTimes;
  const ran = results.filter(({ status }) => status !== 'skip');
  const sections =
    swept.length && ran.length > 1
      ? [sweepSection(ran, swept, onGpu)]
      : [...groupBy(ran, ({ shape }) => formatPairs(shape))].map(([shape, rows]) =>
          shapeSection(shape, rows, onGpu),
        );
  const footer = [...skipLines(results), ...conditions(ran)];
  return lines(
    `${operator} on ${deviceLine(device)}${onGpu ? `, ${cache} cache` : ''}`,
    ...sections,
    footer.length > 0 && '',
    ...footer,
  );
}
