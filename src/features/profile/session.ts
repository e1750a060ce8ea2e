/** Questions about stored captures. None needs a GPU, and each answer is bounded. */
import { fail } from '../../core/errors.ts';
import { sum } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import { shortName } from '../../formats/kernel-names.ts';
import {
  type Cell,
  clip,
  figure,
  lines as joinLines,
  kwLine,
  minuteOf,
  table,
} from '../../formats/text.ts';
import type { Outcome } from '../../runtime/command.ts';
import { removeFolder } from '../../system/files.ts';
import type { Input } from './command.ts';
import { hotLinesOf, instructionsByLine, mainStall, percentOf } from './hot-lines.ts';
import { recordOf } from './record.ts';
import type { LaunchEvidence } from './schema.ts';
import { listSessions, locateSession, openSession, type Session } from './sessions.ts';
import { HOT_LINE_HEADER, hotLineRow, renderEvidence } from './text.ts';
import { changesBetween } from './timeline/changes.ts';

const [DEFAULT_ROWS, DEFAULT_LAUNCHES] = [20, 50];

/** The first rows as data and as a table, with a count of the rest and the way to get them. */
function page<T>(
  key: string,
  all: T[],
  limit = DEFAULT_ROWS,
  header: string[],
  rowOf: (item: T) => Cell[],
  /** How to learn more of the first row. */
  hint?: (first: T) => string,
): Outcome {
  const shown = all.slice(0, limit);
  const leftOut = all.length - shown.length;
  const text = () =>
    joinLines(
      shown.length ? table(header, shown.map(rowOf)) : `no ${key}`,
      leftOut > 0 && `left out: ${leftOut} more; --limit ${all.length} gives all`,
      shown.length > 0 && hint && `more: ${hint(shown[0]!)}`,
    );
  return { data: { [key]: shown, leftOut }, text };
}

const contains = (text: string, part = '') => text.toLowerCase().includes(part.toLowerCase());

/** The launch that was named, else the longest. */
const launchOf = (session: Session, launch: number | undefined) =>
  launch ??
  session.launches.toSorted((a, b) => (b.durationUs ?? 0) - (a.durationUs ?? 0))[0]?.index ??
  0;

export async function list(input: Input<'session list'>) {
  const sessions = listSessions(input.outputDir).map(({ id, context, kernels }) => ({
    id,
    ...context,
    launches: sum(kernels.map(({ launches }) => launches)),
  }));
  return page(
    'sessions',
    sessions,
    input.limit,
    ['session', 'when', 'launches', 'GPU', 'of'],
    (one) => [
      one.id,
      minuteOf(one.createdAt),
      one.launches,
      one.gpu ?? '-',
      clip(`${one.subject} ${one.variant ?? ''} ${formatPairs(one.shape ?? {})}`, 80),
    ],
    ({ id }) => kwLine(['session', 'show', id], input.outputDir),
  );
}

export async function show(input: Input<'session show'>) {
  const { launch, limit = DEFAULT_LAUNCHES } = input;
  const data = recordOf(openSession(input.session, input.outputDir), { launch, limit });
  return { data, text: () => renderEvidence(data, input) };
}

export async function find(input: Input<'session find'>) {
  const sessions = input.session
    ? [openSession(input.session, input.outputDir)]
    : listSessions(input.outputDir);
  const matches = sessions.flatMap(({ id, launches, kernels, context }) => {
    const profiled = new Set(launches.map(({ kernel }) => kernel));
    const rows = [
      ...launches,
      ...kernels.flatMap(({ kernel, totalUs }) =>
        profiled.has(kernel) ? [] : { index: null, kernel, durationUs: totalUs },
      ),
    ];
    const everything = !input.session && contains(context.subject, input.pattern);
    return rows.flatMap(({ index, kernel, durationUs }) =>
      everything || contains(kernel, input.pattern)
        ? { session: id, launch: index, kernel, durationUs }
        : [],
    );
  });
  return page(
    'matches',
    matches,
    input.limit,
    ['session', 'launch', 'µs', 'kernel'],
    (one) => [one.session, one.launch, one.durationUs, shortName(one.kernel)],
    ({ session, launch }) =>
      kwLine(
        ['session', 'show', session, ...(launch === null ? [] : ['--launch', launch])],
        input.outputDir,
      ),
  );
}

export async function remove(input: Input<'session remove'>) {
  const found = input.sessions.map((name) => locateSession(name, input.outputDir));
  for (const { folder } of found) removeFolder(folder);
  const removed = found.map(({ id }) => id);
  return { data: { removed }, text: () => `removed ${removed.join(', ')}` };
}

export async function lines(input: Input<'session lines'>) {
  const session = openSession(input.session, input.outputDir);
  const launch = launchOf(session, input.launch);
  const { source } = session.read(launch);
  if (!source)
    fail(
      'not-found',
      `Launch ${launch} of session ${session.id} has no source page.`,
      'Import it with `ncu --page source --print-source cuda,sass --csv`, from a build with -lineinfo.',
    );
  if (!input.line && source.lines.length) {
    return page(
      'lines',
      hotLinesOf(source),
      input.limit,
      HOT_LINE_HEADER,
      hotLineRow,
      ({ file, line }) =>
        `${kwLine(['session', 'lines', session.id, '--launch', launch, '--line', `${file.split(/[\\/]/).at(-1)}:${line}`], input.outputDir)} gives a line's instructions`,
    );
  }
  const [, file = '', number] = /^(?:(.*):)?(\d+)$/.exec(input.line ?? '') ?? [];
  const byLine = instructionsByLine(source);
  const own = input.line
    ? [
        ...new Set(
          source.lines.flatMap((line, i) =>
            line.line === Number(number) && line.file.endsWith(file) ? byLine[i]! : [],
          ),
        ),
      ]
    : source.instructions;
  if (!own.length)
    fail(
      'not-found',
      `Launch ${launch} has no instructions at line "${input.line}".`,
      'Write N or FILE:N. Without --line, the lines are listed.',
    );
  const samples = sum(source.instructions.map((instruction) => instruction.samples)) || 1;
  const instructions = own
    .toSorted((a, b) => b.samples - a.samples)
    .map((one) => ({
      address: one.address,
      sass: one.sass,
      samples: one.samples,
      pct: percentOf(one.samples, samples),
      stall: mainStall([one]),
    }));
  return page(
    'instructions',
    instructions,
    input.limit,
    ['share', 'address', 'instruction', 'main stall'],
    (one) => [`${one.pct.toFixed(2)}%`, one.address, clip(one.sass, 70), one.stall ?? ''],
  );
}

export async function metrics(input: Input<'session metrics'>) {
  const session = openSession(input.session, input.outputDir);
  const launch = launchOf(session, input.launch);
  const { values } = session.read(launch);
  const found = session.metrics.flatMap((metric, i) =>
    contains(metric.name, input.pattern) ? { ...metric, launch, value: values[i] ?? null } : [],
  );
  return page(
    'metrics',
    found,
    input.limit,
    [`metric of launch ${launch}`, 'value', 'unit'],
    ({ name, value, unit }) => [name, figure(value, 7), unit],
  );
}

const COMPARED: Record<string, (launch: LaunchEvidence) => Cell> = {
  µs: ({ durationUs }) => durationUs,
  registers: ({ registers }) => registers,
  'shared bytes': ({ sharedBytes }) => sharedBytes,
  'occupancy %': ({ occupancy }) => occupancy.achievedPct,
  'DRAM bytes': ({ bytes }) => bytes.moved,
  'DRAM %': ({ roofline }) => roofline.dramPct,
  'L2 %': ({ roofline }) => roofline.l2Pct,
  'L1 %': ({ roofline }) => roofline.l1Pct,
  'compute %': ({ roofline }) => roofline.computePct,
  bottleneck: ({ bottleneck }) => bottleneck,
  findings: ({ findings }) => findings.map(({ kind }) => kind).join(', ') || 'none',
};

export async function diff(input: Input<'session diff'>) {
  const [a, b] = [input.before, input.after].map((name) => openSession(name, input.outputDir)) as [
    Session,
    Session,
  ];
  if (
    input.launch === undefined &&
    [a, b].some(({ launches, context }) => !launches.length || context.timeline)
  )
    return changesBetween(a, b, input.limit);
  const before = a.evidence(launchOf(a, input.launch));
  const after = b.evidence(
    launchOf(
      b,
      b.launches[before.index]?.kernel === before.kernel
        ? before.index
        : b.launches.find(({ kernel }) => kernel === before.kernel)?.index,
    ),
  );
  const leftOut = a.launches.length - 1;
  const text = () =>
    joinLines(
      table(
        ['', a.id, b.id],
        [
          ['GPU', a.context.gpu, b.context.gpu],
          [
            'launch',
            `${before.index}: ${clip(before.kernel, 50)}`,
            `${after.index}: ${clip(after.kernel, 50)}`,
          ],
          ...Object.entries(COMPARED).map(([label, of]) => [label, of(before), of(after)]),
        ],
      ),
      leftOut > 0 && `left out: ${leftOut} other launch(es); --launch N picks one`,
      "A profiler's times are single runs: the compare command gives the verdict.",
    );
  return {
    data: { before: { session: a.id, ...before }, after: { session: b.id, ...after }, leftOut },
    text,
  };
}
