import {
  type Cell,
  clip,
  counted,
  figure,
  kwLine,
  microseconds,
  percent,
} from '../../../formats/text.ts';
import type { Limit, RatedUse, TimelineEvidence } from './schema.ts';

const [SHOWN_CURES, SHOWN_STEPS, SHOWN_GAPS, SHOWN_USES] = [3, 3, 3, 5];
const LIMITS: Record<Limit, string> = {
  launches: 'launches',
  host: 'waits on the host',
  copies: 'copies',
  kernels: 'kernels',
};

export interface Section {
  header: string[];
  rows: Cell[][];
}

/** The verdict, and then each cure with its evidence. */
export function verdictLines(
  { limitedBy, basis, evidence, cures }: TimelineEvidence,
  outputDir?: string,
): string[] {
  return [
    `${limitedBy ? `limited by ${LIMITS[limitedBy]} [${basis[0]}]` : 'no limit is claimed'}: ${evidence}`,
    ...cures
      .slice(0, SHOWN_CURES)
      .flatMap(({ evidence: why, change, mostGainUs, command }, i) => [
        `cure ${i + 1}, at most ${microseconds(mostGainUs)} [e]: ${why}.`,
        `  ${change}${command ? `: ${kwLine(command, outputDir)}` : '.'}`,
      ]),
  ];
}

export const callText = ({ operator, pass, shapes, dtype }: Partial<RatedUse>): string =>
  [
    clip(operator?.replace(/^aten::_*/, '') ?? '', 44),
    pass !== 'forward' && pass,
    dtype,
    clip(
      shapes
        ?.slice(0, 3)
        .map((dims) => dims.join('×'))
        .join(', ') ?? '',
      40,
    ),
  ]
    .filter(Boolean)
    .join(' ');

export function sectionsOf({
  steps,
  stepCount,
  gaps,
  operators,
  whole,
}: TimelineEvidence): Section[] {
  const byGain = operators.toSorted((a, b) => (b.mostGainUs ?? 0) - (a.mostGainUs ?? 0));
  const more =
    stepCount > SHOWN_STEPS ? [{ ...whole!, name: `all ${counted(stepCount, 'step')}` }] : [];
  return [
    {
      header: ['step', 'µs', 'busy', 'idle', 'launches'],
      rows: (stepCount ? [...steps.slice(0, SHOWN_STEPS), ...more] : []).map((step) => [
        clip(step.name, 30),
        ...[step.wallUs, step.busyUs, step.idleUs, step.launches].map((value) => figure(value)),
      ]),
    },
    {
      header: ['gap µs', 'at µs', 'cause', 'the host was in'],
      rows: gaps
        .slice(0, SHOWN_GAPS)
        .filter(({ us }) => us >= whole!.wallUs / 500)
        .map(({ us, atUs, cause, host }) => [us, atUs, cause, clip(host ?? 'not recorded', 80)]),
    },
    {
      header: ['to win µs [e]', 'µs', 'calls', 'TFLOP/s', 'roofline', 'operator'],
      rows: byGain
        .slice(0, SHOWN_USES)
        .map((use) => [
          use.mostGainUs,
          use.totalUs,
          use.calls,
          figure(use.tflops, 3),
          percent(use.rooflinePct),
          callText(use),
        ]),
    },
  ].filter(({ rows }) => rows.length);
}
