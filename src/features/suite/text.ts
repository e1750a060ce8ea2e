import { stringify } from 'csv-stringify/sync';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { unique } from '../../core/collections.ts';
import { formatBytes } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import { deviceLine } from '../../devices/text.ts';
import { figure, lines, table } from '../../formats/text.ts';
import { dispatchLabel, type SuiteRow } from './rows.ts';

const peerNames = (rows: SuiteRow[]) =>
  unique(rows.flatMap(({ peers }) => peers.map(({ name }) => name)));
const peerOf = ({ peers }: SuiteRow, name: string) => peers.find((peer) => peer.name === name);

export function suiteCsv(rows: SuiteRow[]): string {
  const names = peerNames(rows);
  const metered = rows.some(({ joules }) => joules !== null);
  const records = rows.map((row) => {
    const { chosenBy, joules, peers, ...first } = row;
    const versus = names.flatMap((name) => [
      [`${name}Us`, peerOf(row, name)?.medianUs],
      [`${name}Ratio`, peerOf(row, name)?.ratio],
    ]);
    return {
      ...first,
      shape: formatPairs(row.shape),
      dispatch: dispatchLabel(row),
      ...(metered && { joules }),
      ...Object.fromEntries(versus),
    };
  });
  return stringify(records, { header: true, escape_formulas: true });
}

export function renderSuite({
  device,
  results,
}: {
  device: DeviceInfo;
  results: SuiteRow[];
}): string {
  const peers = peerNames(results);
  const header = [
    'operator',
    'variant',
    'dispatch',
    'status',
    capabilitiesOf(device).gpuTimes ? 'µs' : 'CPU µs',
    'tokens/s',
    'TFLOP/s',
    'GB/s',
    ...peers.flatMap((name) => [`${name} µs`, `vs ${name}`]),
    'memory',
    'shape',
  ];
  const rows = results.map((row) => [
    row.operator,
    row.variant ?? '-',
    dispatchLabel(row),
    row.status,
    row.medianUs,
    row.tokensPerS,
    figure(row.tflops, 3),
    row.gbPerS,
    ...peers.flatMap((name) => [peerOf(row, name)?.medianUs, peerOf(row, name)?.ratio]),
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
