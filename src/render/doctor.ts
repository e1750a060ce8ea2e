import { formatBytes } from '../core/numbers.ts';
import { formatPairs } from '../core/shape.ts';
import type { DoctorData } from '../doctor/doctor.ts';
import type { Gpu } from '../doctor/gpus.ts';
import type { ValidationData } from '../doctor/validation.ts';
import type { StoredWorkload } from '../report/artifacts.ts';
import { escapeMarkdown, markdownTable } from './markdown.ts';
import { type Cell, indent, lines, table } from './text.ts';

const GPU_HEADER = [
  'device',
  'nvidia-smi',
  'name',
  'tier',
  'arch',
  'memory',
  'used by others',
  'UUID',
];

const gpuRow = (gpu: Gpu): Cell[] => [
  gpu.logicalIndex === null ? 'hidden' : `cuda:${gpu.logicalIndex}`,
  gpu.physicalIndex,
  `${gpu.name ?? 'unknown'}${gpu.mig ? ' (MIG)' : ''}`,
  gpu.tier ?? '-',
  gpu.arch ?? '-',
  gpu.memoryBytes && formatBytes(gpu.memoryBytes),
  gpu.usedBytes === null ? '-' : `${formatBytes(gpu.usedBytes)}, ${gpu.busyPct ?? '?'}% busy`,
  gpu.uuid ?? '-',
];

export const WORKLOAD_HEADER = [
  'Operator',
  'Shape',
  'Variant',
  'Dispatch',
  'Status',
  'µs',
  'TFLOP/s',
  'GB/s',
  'Notes',
];

export const workloadRow = (row: StoredWorkload): Cell[] => [
  row.operator,
  formatPairs(row.shape),
  row.variant ?? '-',
  row.dispatch,
  row.status,
  row.medianUs,
  row.tflops,
  row.gbPerS,
  row.notes,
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

export function validationMarkdown({
  passed,
  device,
  doctor,
  steps,
  workloads,
  limits,
}: ValidationData): string {
  const { system, gpus, checks, variables } = doctor;
  const section = (title: string, body: string | false) => body && `\n### ${title}\n\n${body}`;
  const where = device
    ? device.kind === 'cpu'
      ? 'the cpu device'
      : `${device.name} (cuda:${device.logicalIndex})`
    : 'this machine';
  const mask = variables.CUDA_VISIBLE_DEVICES;
  return lines(
    `## Kernelwright validation: ${passed ? 'passed' : 'FAILED'} on ${escapeMarkdown(where)}`,
    section(
      'Hardware',
      gpus.length
        ? lines(
            markdownTable(GPU_HEADER, gpus.map(gpuRow)),
            '',
            escapeMarkdown(
              `CUDA_VISIBLE_DEVICES is ${mask === undefined ? 'unset' : `"${mask}"`}. Cards are matched by UUID.`,
            ),
          )
        : 'No GPU.',
    ),
    section(
      'Versions',
      markdownTable(
        ['Part', 'Status', 'Found'],
        [
          ['kernelwright', 'ok', `${system.kernelwright}, Node ${system.node}, ${system.platform}`],
          ...checks.map(({ id, status, message }) => [id, status, message]),
        ],
      ),
    ),
    section(
      'Steps',
      markdownTable(
        ['Step', 'Result', 'Details', 'Seconds'],
        steps.map(({ name, status, summary, seconds }) => [name, status, summary, seconds]),
      ),
    ),
    section('Commands', lines('```sh', ...steps.map(({ command }) => command), '```')),
    section(
      'Workloads',
      workloads.length > 0 && markdownTable(WORKLOAD_HEADER, workloads.map(workloadRow)),
    ),
    section(
      'What this run does not show',
      limits.map((limit) => `- ${escapeMarkdown(limit)}`).join('\n'),
    ),
  );
}
