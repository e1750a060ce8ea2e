import { ratioText } from '../../formats/text.ts';
import type { Entry } from './ledger-file.ts';

export const LEDGER_HEADER = [
  'Date',
  'Operator',
  'Bottleneck',
  'Change',
  'Verdict',
  'Speed-up',
  'Artifacts',
];

export const ledgerRows = (entries: Entry[]): string[][] =>
  entries.map(({ createdAt, operator, device, evidence, note, verdict, speedups, artifact }) => [
    createdAt.slice(0, 10),
    `${operator} on ${device}`,
    evidence
      ? [evidence.bottleneck ?? 'none claimed', evidence.finding].filter(Boolean).join(': ')
      : '-',
    note ?? '-',
    verdict,
    speedups.map(({ value, low, high }) => ratioText(value, low, high)).join('; ') || '-',
    [evidence && `session ${evidence.session}`, artifact].filter(Boolean).join(', '),
  ]);
