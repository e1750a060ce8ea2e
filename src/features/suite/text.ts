import { stringify } from 'csv-stringify/sync';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { formatBytes } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import { deviceLine } from '../../devices/text.ts';
import { figure, lines, table } from '../../formats/text.ts';
import type { SuiteRow } from './rows.ts';

export const suiteCsv = (rows: SuiteRow[]): string =>
  stringify(
    rows.map((row) => ({ ...row, shape: formatPairs(row.shape) })),
    { header: true, escape_formulas: true },
  );

export function renderSuite({
  device,
  results,
}: {
  device: DeviceInfo;
  results: SuiteRow[];
}): string {
  const header = [
    'operator',
    'variant',
    'dispatch',
    'status',
    capabilitiesOf(device).gpuTimes ? 'µs' : 'CPU µs',
    'tokens/s',
    'TFLOP/s',
    'GB/s',
    'memory',
    'shape',
  ];
  const rows = results.map((row) => [
    row.operator,
    row.variant ?? '-',
    row.dispatch,
    row.status,
    row.medianUs,
    row.tokensPerS,
    figure(row.tflops, 3),
    row.gbPerS,
    row.peakBytes && formatBytes(row.peakBytes),
    formatPairs(row.shape),
  ]);
  return lines(
    `suite on ${deviceLine(device)}`,
    table(header, rows),
    ...results.map(
      ({ operator, shape, notes }) => notes !== '' && `${operator} ${formatPairs(shape)}: ${notes}`,
    ),
  );
}
