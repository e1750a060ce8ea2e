import { groupBy } from '../../core/collections.ts';
import { faultLines } from '../../core/faults.ts';
import { formatPairs } from '../../core/shape.ts';
import { escapeMarkup as text } from '../../formats/text.ts';
import type { CheckData, CheckRow } from './rows.ts';
import { weaknessLines } from './text.ts';

function testCase(suite: string, row: CheckRow): string {
  const [first] = row.faults;
  const place = first?.file ? ` file="${text(first.file)}" line="${first.line}"` : '';
  const notes = [
    ...weaknessLines(row.weaknesses),
    ...row.notCovered.map((gap) => `not covered: ${gap}`),
  ];
  return [
    `    <testcase classname="${text(suite)}" name="${text(`${row.variant} ${formatPairs(row.shape)}`)}"${place}>`,
    first &&
      `<failure type="${first.kind}" message="${text(first.message)}">${text(faultLines(row.faults).join('\n'))}</failure>`,
    row.status === 'skip' && `<skipped message="${text(row.note ?? '')}"/>`,
    notes.length && `<system-out>${text(notes.join('\n'))}</system-out>`,
    '</testcase>',
  ]
    .filter(Boolean)
    .join('');
}

/** One suite for each declaration, and one case for each variant and shape. */
export function junitOf({
  operator,
  results,
  errors = [],
}: Pick<CheckData, 'operator' | 'results' | 'errors'>): string {
  const counts = (rows: CheckRow[], broken: number) => {
    const count = (status: string) => rows.filter((row) => row.status === status).length;
    return `tests="${rows.length + broken}" failures="${count('fail')}" errors="${broken}" skipped="${count('skip')}"`;
  };
  const suite = (name: string, totals: string, cases: string[]) => [
    `  <testsuite name="${text(name)}" ${totals}>`,
    ...cases,
    '  </testsuite>',
  ];
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="kw check" ${counts(results, errors.length)}>`,
    ...[...groupBy(results, ({ declaration }) => declaration ?? operator)].flatMap(([name, rows]) =>
      suite(
        name,
        counts(rows, 0),
        rows.map((row) => testCase(name, row)),
      ),
    ),
    ...errors.flatMap(({ declaration, code, message, fix }) =>
      suite(declaration, counts([], 1), [
        `    <testcase classname="${text(declaration)}" name="check"><error type="${code}" message="${text(message)}">${text(fix)}</error></testcase>`,
      ]),
    ),
    '</testsuites>',
    '',
  ].join('\n');
}
