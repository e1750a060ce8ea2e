import { formatBytes } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import { escapeMarkdown, markdownTable } from '../../formats/markdown.ts';
import {
  type Cell,
  clip,
  counted,
  figure,
  indent,
  lines,
  microseconds,
  percent,
  table,
} from '../../formats/text.ts';
import { renderAccesses } from './accesses.ts';
import type { Evidence, HotLine, KernelShare, LaunchEvidence } from './schema.ts';

const [SHOWN_LAUNCHES, SHOWN_KERNELS, SHOWN_FINDINGS, SHOWN_LINES] = [8, 10, 4, 4];

const known = (...parts: (string | false | null | undefined | 0)[]) =>
  parts.filter(Boolean).join(', ');
const has = (value: number | null): value is number => value !== null;
const gain = (pct: number | null) => (has(pct) ? `; saves at most ${pct}% [e]` : '');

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
    ['of peak', busy && `${busy} [m]`],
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
export const kernelRow = ({ kernel, launches, totalUs, pct }: KernelShare): Cell[] => [
  percent(pct),
  figure(totalUs, 6),
  launches,
  clip(kernel, 110),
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

export function renderEvidence(evidence: Evidence, format: 'text' | 'markdown' = 'text'): string {
  const { session, kernels, launches, leftOut } = evidence;
  const longestFirst = launches.toSorted((a, b) => (b.durationUs ?? 0) - (a.durationUs ?? 0));
  const distinct = longestFirst.filter(
    (launch) => launch === longestFirst.find(({ kernel }) => kernel === launch.kernel),
  );
  const shown = launches.length <= SHOWN_LAUNCHES ? launches : distinct.slice(0, SHOWN_LAUNCHES);
  const ranking =
    kernels.length > 1 || !launches.length ? kernels.slice(0, SHOWN_KERNELS).map(kernelRow) : [];
  const [moreLaunches, moreKernels] = [
    leftOut.launches + launches.length - shown.length,
    ranking.length && leftOut.kernels + kernels.length - ranking.length,
  ];
  const footer = [
    shown.length > 0 && '[m] measured, [s] counted statically, [e] estimated',
    moreLaunches + moreKernels > 0 &&
      `left out: ${known(moreLaunches && counted(moreLaunches, 'launch', 'launches'), moreKernels && counted(moreKernels, 'kernel'))}; \`kw session find --session ${session}\` lists them`,
    shown.length
      ? `more: ${shown.some(({ hotLines }) => hotLines.length) ? `\`kw session lines ${session} --launch N\`, ` : ''}\`kw session metrics ${session} PATTERN --launch N\``
      : "next: `kw profile --kernel NAME -- PROGRAM` gives the top kernel's counters",
  ];
  const accesses =
    evidence.accesses &&
    `at ${formatPairs(evidence.accessShape ?? {})}, ${renderAccesses(evidence.accesses)}`;
  const hot = (launch: LaunchEvidence) => launch.hotLines.slice(0, SHOWN_LINES).map(hotLineRow);
  const title = (launch: LaunchEvidence) => `launch ${launch.index}: ${clip(launch.kernel, 110)}`;
  if (format === 'markdown') {
    const [first, ...rest] = heading(evidence).map(escapeMarkdown);
    const sections = shown.flatMap((launch) => [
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
      ranking.length > 0 && markdownTable(KERNEL_HEADER, ranking),
      ...sections,
      accesses && `\`\`\`text\n${accesses}\n\`\`\``,
      ...footer,
    ]
      .filter(Boolean)
      .join('\n\n');
  }
  return lines(
    ...heading(evidence),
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
