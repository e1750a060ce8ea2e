import { groupBy, unique } from '../../core/collections.ts';
import { faultLines, type Weakness } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { deviceLine } from '../../devices/text.ts';
import { counted, indent, lines, table } from '../../formats/text.ts';
import type { CheckData } from './rows.ts';

/** One line for each variant and reason, however many shapes it covers. */
export function skipLines(
  rows: readonly { variant: string; status: string; note: string | null }[],
): string[] {
  const skipped = groupBy(
    rows.filter(({ status }) => status === 'skip'),
    ({ variant, note }) => `skipped ${variant}: ${note}`,
  );
  return [...skipped].map(([text, group]) =>
    group.length > 1 ? `${text} (${group.length} shapes)` : text,
  );
}

export const weaknessLines = (weaknesses: readonly Weakness[], label = 'weakness'): string[] =>
  weaknesses.flatMap((own) => [
    `${label}, with ${own.probe}:`,
    indent(faultLines([own])[0]!),
    indent(own.reproduce),
  ]);

export function totalsLine({ results, weaknesses, strict }: CheckData): string {
  const count = (status: string) => results.filter((row) => row.status === status).length;
  const soft =
    weaknesses.length && !strict
      ? `; ${counted(weaknesses.length, 'weakness', 'weaknesses')}, on which --strict fails`
      : '';
  return `${count('pass')} pass, ${count('fail')} fail, ${count('skip')} skip${soft}`;
}

export function renderCheck(data: CheckData): string {
  const { operator, device, results, sanitizers, strict, probes } = data;
  const ran = results.filter(({ status }) => status !== 'skip');
  const rows = table(
    null,
    ran.map((row) => [
      row.status === 'pass' ? 'pass' : 'FAIL',
      row.variant,
      formatPairs(row.shape),
      row.relativeError === null ? '' : `error ${row.relativeError.toExponential(1)}`,
    ]),
  ).split('\n');
  const gaps = groupBy(
    ran.flatMap(({ variant, notCovered }) => notCovered.map((gap) => ({ variant, gap }))),
    ({ gap }) => gap,
  );
  const variants = unique(ran.map(({ variant }) => variant));
  const tools = [...sanitizers, ...(probes ? [counted(probes, 'probe')] : [])];
  return lines(
    `${operator} on ${deviceLine(device)}${tools.length ? `, with ${tools.join(', ')}` : ''}`,
    ...ran.flatMap(({ faults, weaknesses }, i) => [
      rows[i],
      ...[
        ...faultLines(faults.filter((fault) => !('probe' in fault))),
        ...weaknessLines(weaknesses, strict ? 'fails' : 'weakness'),
      ].map((line) => indent(line, '      ')),
    ]),
    ...skipLines(results),
    ...[...gaps].map(
      ([gap, own]) =>
        `not covered${own.length < variants.length ? ` (${own.map(({ variant }) => variant).join(', ')})` : ''}: ${gap}`,
    ),
    totalsLine(data),
  );
}
