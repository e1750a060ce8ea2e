import { capabilitiesOf } from '../../core/capabilities.ts';
import { formatPairs } from '../../core/shape.ts';
import { escapeMarkdown, markdownTable } from '../../formats/markdown.ts';
import { type Cell, figure, lines } from '../../formats/text.ts';
import { GPU_HEADER, gpuRow } from '../doctor/text.ts';
import { dispatchLabel } from '../suite/rows.ts';
import type { ValidationData } from './validation.ts';

type Workload = ValidationData['workloads'][number];

/** What a table of workloads needs of a row, fresh or stored. */
interface Row extends Pick<Workload, 'operator' | 'shape' | 'medianUs' | 'tflops' | 'gbPerS'> {
  variant: string | null;
  dispatch: string;
  chosenBy?: string | null;
  peers?: { name: string; ratio: number | null }[];
  status: string;
  notes: string;
}

export const WORKLOAD_HEADER = [
  'Operator',
  'Shape',
  'Variant',
  'Dispatch',
  'Status',
  'µs',
  'TFLOP/s',
  'GB/s',
  'Over peers',
  'Notes',
];

export const workloadRow = (row: Row): Cell[] => [
  row.operator,
  formatPairs(row.shape),
  row.variant ?? '-',
  dispatchLabel(row),
  row.status,
  row.medianUs,
  row.tflops,
  row.gbPerS,
  (row.peers ?? []).map(({ name, ratio }) => `${figure(ratio)} ${name}`).join(', '),
  row.notes,
];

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
    ? !capabilitiesOf(device).gpuTimes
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
