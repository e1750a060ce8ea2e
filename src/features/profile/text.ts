import { formatBytes } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { escapeMarkdown, markdownTable } from '../../formats/markdown.ts';
import {
  type Cell,
  clip,
  counted,
  figure,
  indent,
  kwLine,
  lines,
  microseconds,
  percent,
  table,
} from '../../formats/text.ts';
import { renderAccesses } from './accesses.ts';
import type { Evidence, HotLine, KernelShare, LaunchEvidence } from './schema.ts';
import { callText, sectionsOf, verdictLines } from './timeline/text.ts';

const [SHOWN_LAUNCHES, SHOWN_KERNELS, SHOWN_FINDINGS, SHOWN_LINES] = [8, 10, 4, 4];

const known = (...parts: (string | false | null | undefined | 0)[]) =>
  parts.filter(Boolean).join(', ');
const has = (value: number | null): value is number => value !== null;
const gain = (pct: number | null) => (pct ? `; saves at most ${pct}% [e]` : '');

export const hotLineRow = ({ file, line, code, selfPct, totalPct, stall }: HotLine): Cell[] => [
  `${totalPct.toFixed(2)}%`,
  `${selfPct.toFixed(2)}%`,
  `${clip(file.split(/[\\/]/).at(-1)!, 28)}:${line}`,
  clip(code, 56),
  stall ?? '',
];
export const HOT_LINE_HEADER = ['total', 'own', 'line [m]', 'code', 'main stall'];

/** A launch's facts, as label and text. Those that are unknown are left out. */
export function factsOf(launch: LaunchEvidence): [string, string][] {
  const {
    grid,
    block,
    durationUs,
    registers,
    spillBytes,
    sharedBytes,
    occupancy,
    bytes,
    roofline,
    next,
    basis,
  } = launch;
  const units = {
    DRAM: roofline.dramPct,
    L2: roofline.l2Pct,
    L1: roofline.l1Pct,
    compute: roofline.computePct,
    tensor: roofline.tensorPct,
  };
  const busy = known(
    ...Object.entries(units).map(([unit, pct]) => has(pct) && `${unit} ${Math.round(pct)}%`),
  );
  const resources = known(
    has(registers) && `${registers} registers`,
    has(spillBytes) && `${spillBytes} B spilled`,
    has(sharedBytes) && `${formatBytes(sharedBytes)} shared`,
  );
  const facts: [string, string][] = [
    [
      'launch',
      known(
        has(durationUs) && `${microseconds(durationUs)} [m]`,
        grid && `grid ${grid.join('×')}`,
        block && `block ${block.join('×')}`,
        launch.invocations > 1 && `average of ${launch.invocations}`,
      ),
    ],
    ['resources', resources && `${resources} [s]`],
    [
      'occupancy',
      known(
        has(occupancy.achievedPct) && `${percent(occupancy.achievedPct)} [m]`,
        has(occupancy.possiblePct) && `${percent(occupancy.possiblePct)} possible [s]`,
        occupancy.limiter && `limited by ${occupancy.limiter}`,
      ),
    ],
    [
      'DRAM',
      known(
        has(bytes.moved) && `${formatBytes(bytes.moved)} moved [${basis['bytes.moved']![0]}]`,
        has(bytes.fewest) && `${formatBytes(bytes.fewest)} needed [s]`,
      ),
    ],
    ['of peak', busy && `${busy} [${basis.roofline![0]}]`],
    ['bottleneck', launch.bottleneck ?? 'none claimed'],
    ...launch.findings
      .slice(0, SHOWN_FINDINGS)
      .map(({ kind, evidence, where }, i): [string, string] => [
        `finding ${i + 1}`,
        `${kind}: ${evidence}${where ? ` (${clip(where, 40)})` : ''}`,
      ]),
    [
      'next',
      next
        ? `${clip(next.change, 200)}. ${launch.findings.length ? 'See finding 1' : `Because ${next.evidence}`}${gain(next.mostGainPct)}`
        : '',
    ],
    ...launch.limits.map((limit): [string, string] => ['limit', limit]),
  ];
  return facts.filter(([, text]) => text);
}

export const KERNEL_HEADER = ['share', 'total µs', 'launches', 'kernel'];
export const kernelRow = ({
  kernel,
  launches,
  totalUs,
  pct,
  estimated,
  ...caller
}: KernelShare): Cell[] => [
  percent(pct),
  figure(totalUs, 6),
  launches,
  `${shortName(kernel)}${estimated ? ' [e]' : ''}${caller.operator ? `, for ${callText({ ...caller, shapes: null })}` : ''}`,
];

export function heading({
  session,
  subject,
  shape,
  variant,
  knobs,
  gpu,
  commit,
  tools,
  benchmark,
}: Evidence): string[] {
  const { medianUs, tflops, gbPerS, rooflinePct, bound, onCpu } = benchmark ?? {};
  return [
    `session ${session}: ${clip(subject, 120)}${shape ? ` ${formatPairs(shape)}` : ''}${variant ? `, ${`${variant} ${formatPairs(knobs ?? {})}`.trim()}` : ''}`,
    known(
      gpu,
      ...Object.entries(tools).map(([tool, version]) =>
        tool === 'compiler' ? version : `${tool} ${version}`,
      ),
      commit && `commit ${commit.hash.slice(0, 8)}${commit.dirty ? ' with edits' : ''}`,
    ),
    benchmark
      ? `${onCpu ? 'CPU time' : 'benchmark'}: ${known(microseconds(medianUs), tflops && `${figure(tflops, 3)} TFLOP/s`, `${figure(gbPerS)} GB/s`, rooflinePct && `${percent(rooflinePct)} of the ${bound} roofline`)} [m]`
      : '',
  ].filter(Boolean);
}

export function renderEvidence(
  evidence: Evidence,
  { format, outputDir }: { format?: 'text' | 'markdown'; outputDir?: string },
): string {
  const { session, kernels, launches, leftOut, timeline } = evidence;
  const ask = (...words: (string | number)[]) => kwLine(['session', ...words], outputDir);
  const [verdict, sections] = timeline
    ? [verdictLines(timeline, outputDir), sectionsOf(timeline)]
    : [[], []];
  const longestFirst = launches.toSorted((a, b) => (b.durationUs ?? 0) - (a.durationUs ?? 0));
  const distinct = longestFirst.filter(
    (launch) => launch === longestFirst.find(({ kernel }) => kernel === launch.kernel),
  );
  const shown = launches.length <= SHOWN_LAUNCHES ? launches : distinct.slice(0, SHOWN_LAUNCHES);
  const ranking =
    kernels.length > 1 || !launches.length
      ? kernels
          .slice(0, timeline?.operators.length ? SHOWN_KERNELS / 2 : SHOWN_KERNELS)
          .map(kernelRow)
      : [];
  const [moreLaunches, moreKernels] = [
    leftOut.launches + launches.length - shown.length,
    ranking.length && leftOut.kernels + kernels.length - ranking.length,
  ];
  const [longest, withLines] = [distinct[0], distinct.find(({ hotLines }) => hotLines.length)];
  const footer = [
    (shown.length > 0 || timeline !== undefined) &&
      '[m] measured, [s] counted statically, [e] estimated',
    moreLaunches + moreKernels > 0 &&
      `left out: ${known(moreLaunches && counted(moreLaunches, 'launch', 'launches'), moreKernels && counted(moreKernels, 'kernel'))}; ${ask('find', '--session', session)} lists them`,
    longest &&
      `more: ${known(withLines && ask('lines', session, '--launch', withLines.index), ask('metrics', session, '--launch', longest.index))}`,
  ];
  const accesses =
    evidence.accesses &&
    `at ${formatPairs(evidence.accessShape ?? {})}, ${renderAccesses(evidence.accesses)}`;
  const hot = (launch: LaunchEvidence) => launch.hotLines.slice(0, SHOWN_LINES).map(hotLineRow);
  const title = (launch: LaunchEvidence) => `launch ${launch.index}: ${shortName(launch.kernel)}`;
  if (format === 'markdown') {
    const [first, ...rest] = heading(evidence).map(escapeMarkdown);
    const details = shown.flatMap((launch) => [
      `### ${escapeMarkdown(title(launch))}`,
      factsOf(launch)
        .map(([label, text]) => `- **${label}:** ${escapeMarkdown(text)}`)
        .join('\n'),
      launch.hotLines.length > 0 && markdownTable(HOT_LINE_HEADER, hot(launch)),
    ]);
    return [
      `## ${first}`,
      ...rest,
      ...evidence.limits.map(escapeMarkdown),
      ...verdict.map((line) =>
        line
          .trim()
          .split('`kw ')
          .map((part, i) => (i ? part : escapeMarkdown(part)))
          .join('`kw '),
      ),
      ...sections.map(({ header, rows }) => markdownTable(header, rows)),
      ranking.length > 0 && markdownTable(KERNEL_HEADER, ranking),
      ...details,
      accesses && `\`\`\`text\n${accesses}\n\`\`\``,
      ...footer,
    ]
      .filter(Boolean)
      .join('\n\n');
  }
  return lines(
    ...heading(evidence),
    ...verdict,
    ...sections.map(({ header, rows }) => `\n${table(header, rows)}`),
    ranking.length > 0 && `\n${table(KERNEL_HEADER, ranking)}`,
    ...shown.map(
      (launch) =>
        `\n${title(launch)}\n${indent(lines(table(null, factsOf(launch)), launch.hotLines.length > 0 && table(HOT_LINE_HEADER, hot(launch))))}`,
    ),
    accesses && `\n${accesses}`,
    '',
    ...footer,
  );
}
