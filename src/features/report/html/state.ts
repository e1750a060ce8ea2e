/** Where each operator stands now, and the verdicts that led there. */
import { unique } from '../../../core/collections.ts';
import { formatPairs } from '../../../core/shape.ts';
import { figure, microseconds, minuteOf } from '../../../formats/text.ts';
import type { Artifact } from '../artifacts.ts';
import type { DeviceResults } from '../collect.ts';
import { type Content, html, htmlTable } from './markup.ts';

interface Verdict {
  createdAt: string;
  kind: 'check' | 'compare' | 'bench';
  operator: string;
  verdict: string;
  details: string;
}

/** A benchmark checks first, so it is a verdict too. */
function verdictsOf({ kind, data, createdAt }: Artifact): Verdict[] {
  if (kind === 'compare')
    return data.results.map(({ shape, verdict, reason }) => ({
      createdAt,
      kind,
      operator: data.operator,
      verdict,
      details: `${formatPairs(shape)}: ${reason}`,
    }));
  if (kind !== 'check' && kind !== 'bench') return [];
  const rows: { variant: string; status: string; faults?: { message: string }[] }[] = data.results;
  const failed = rows.filter(({ status }) => status === 'fail');
  const passed = rows.filter(({ status }) => status === 'pass' || status === 'ok');
  const [first] = failed;
  const details = first
    ? `${failed.length} failed; ${first.variant}: ${first.faults?.[0]?.message}`
    : `${unique(passed.map(({ variant }) => variant)).join(', ')} passed`;
  return first || passed.length
    ? [{ createdAt, kind, operator: data.operator, verdict: first ? 'fail' : 'pass', details }]
    : [];
}

function latestSpeed(artifacts: Artifact[], operator: string): string {
  const rows = artifacts
    .map(({ kind, data }) =>
      kind === 'bench' && data.operator === operator
        ? data.results.filter(({ status }) => status === 'ok')
        : [],
    )
    .findLast(({ length }) => length);
  if (!rows) return '-';
  const span = (values: number[], show: (value: number) => string) =>
    unique([Math.min(...values), Math.max(...values)].map(show)).join(' to ');
  const peers = rows.flatMap((row) => row.peers.filter(({ ratio }) => ratio));
  const versus = unique(peers.map(({ name }) => name)).map((name) => {
    const ratios = peers.filter((peer) => peer.name === name).map(({ ratio }) => ratio!);
    return `${span(ratios, (ratio) => figure(ratio, 3))}× ${name}`;
  });
  return [
    span(
      rows.map(({ medianUs }) => medianUs!),
      microseconds,
    ),
    ...versus,
  ].join('; ');
}

export function presentState({ artifacts }: DeviceResults): Content {
  const verdicts = artifacts.flatMap(verdictsOf);
  const rows = unique(verdicts.map(({ operator }) => operator)).map((operator) => {
    const own = verdicts.filter((verdict) => verdict.operator === operator);
    const check = own.findLast(({ kind }) => kind !== 'compare');
    const comparisons = own.filter(({ kind }) => kind === 'compare');
    const newest = comparisons.filter(
      ({ createdAt }) => createdAt === comparisons.at(-1)!.createdAt,
    );
    const change = newest.find(({ verdict }) => verdict === 'revert') ?? newest[0];
    return [
      operator,
      check?.verdict ?? '-',
      check?.details ?? '',
      latestSpeed(artifacts, operator),
      change ? `${change.verdict}; ${change.details}` : '-',
      minuteOf(own.at(-1)!.createdAt),
    ];
  });
  const header = [
    'Operator',
    'Last check',
    'Details',
    'Last timing',
    'Last comparison',
    'When (UTC)',
  ];
  return rows.length > 0 && html`<h3>Now</h3>${htmlTable(header, rows)}`;
}

export function history(artifacts: Artifact[]): Content {
  const rows = artifacts
    .flatMap(verdictsOf)
    .filter(({ kind }) => kind !== 'bench')
    .reverse()
    .map(({ createdAt, kind, operator, verdict, details }) => [
      minuteOf(createdAt),
      `${kind} ${operator}`,
      verdict,
      details,
    ]);
  return (
    rows.length > 0 &&
    html`<details><summary>All checks and comparisons, newest first</summary>${htmlTable(['When (UTC)', 'Command', 'Verdict', 'Details'], rows)}</details>`
  );
}
