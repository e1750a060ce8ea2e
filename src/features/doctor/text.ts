import { formatBytes } from '../../core/numbers.ts';
import { type Cell, indent, lines, table } from '../../formats/text.ts';
import type { DoctorData } from './diagnosis.ts';
import type { Gpu } from './gpus.ts';

export const GPU_HEADER = [
  'device',
  'nvidia-smi',
  'name',
  'tier',
  'arch',
  'memory',
  'used by others',
  'UUID',
];

export const gpuRow = (gpu: Gpu): Cell[] => [
  gpu.logicalIndex === null ? 'hidden' : `cuda:${gpu.logicalIndex}`,
  gpu.physicalIndex,
  `${gpu.name ?? 'unknown'}${gpu.mig ? ' (MIG)' : ''}`,
  gpu.tier ?? '-',
  gpu.arch ?? '-',
  gpu.memoryBytes && formatBytes(gpu.memoryBytes),
  gpu.usedBytes === null ? '-' : `${formatBytes(gpu.usedBytes)}, ${gpu.busyPct ?? '?'}% busy`,
  gpu.uuid ?? '-',
];

export function renderDoctor({ gpus, checks, commands, next, snapshot }: DoctorData): string {
  const rows = checks.flatMap(({ id, status, message, path, fix }) => [
    [
      status === 'fail' ? 'FAIL' : status,
      id,
      `${message.replace(/\s+/g, ' ')}${path ? ` (${path})` : ''}`,
    ],
    ...(fix ? [['', '', `fix: ${fix}`]] : []),
  ]);
  return lines(
    gpus.length > 0 && `${table(GPU_HEADER, gpus.map(gpuRow))}\n`,
    table(null, rows),
    '',
    'what works here',
    indent(
      table(
        null,
        commands.map(({ what, works, needs }) => [
          works ? 'yes' : 'no',
          works ? what : `${what} (see ${needs.join(', ')})`,
        ]),
      ),
    ),
    '',
    `next: ${next}`,
    snapshot && `snapshot, without user or host names: ${snapshot}`,
  );
}
