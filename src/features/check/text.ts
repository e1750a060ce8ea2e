import { groupBy } from '../../core/collections.ts';
import { faultLines } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { deviceLine } from '../../devices/text.ts';
import { indent, lines, table } from '../../formats/text.ts';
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

export function renderCheck({ operator, device, results, sanitizers }: CheckData): string {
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
  const count = (status: string) => results.filter((row) => row.status === status).length;
  return lines(
    `${operator} on ${deviceLine(device)}${sanitizers.length ? `, with ${sanitizers.join(', ')}` : ''}`,
    ...ran.flatMap(({ faults }, i) => [
      rows[i],
      ...faultLines(faults).map((line) => indent(line, '      ')),
    ]),
    ...skipLines(results),
    `${count('pass')} pass, ${count('fail')} fail, ${count('skip')} skip`,
  );
}
