import { groupBy, unique } from '../../core/collections.ts';
import { formatBytes } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { clip, counted, figure, indent, lines, percent, table } from '../../formats/text.ts';
import { skipLines } from '../check/text.ts';
import type { KernelChange } from './changes.ts';
import type { InspectData, KernelFacts } from './facts.ts';
import type { InstructionMix } from './instructions.ts';

/** A name is given whole, for `--kernel`, unless nobody would type it. */
const LONGEST_NAME = 400;

function mixLines(mix: InstructionMix): string[] {
  const widths = (counts: Record<string, number>) =>
    Object.entries(counts)
      .map(([bytes, count]) => `${count} × ${bytes} B`)
      .join(', ') || 'none';
  const tensor =
    Object.entries(mix.tensorCore)
      .map(([opcode, count]) => `${count} ${opcode}`)
      .join(', ') || 'none';
  return [
    `${mix.total} instructions: tensor core ${tensor}; ${mix.fma} fma; ${mix.asyncCopies} async copies; ${mix.localMemory} local memory; ${counted(mix.barriers, 'barrier')}`,
    `global loads ${widths(mix.globalLoads)}; global stores ${widths(mix.globalStores)}; shared loads ${widths(mix.sharedLoads)}`,
  ];
}

export function renderKernelFacts(facts: KernelFacts): string {
  const {
    kernel,
    variant,
    knobs,
    grid,
    block,
    registers,
    spillBytes,
    stackBytes,
    sharedBytes,
    instructions,
    assumed,
  } = facts;
  return lines(
    assumed
      ? kernel.length > LONGEST_NAME
        ? shortName(kernel)
        : kernel
      : `${kernel} (${`${variant} ${formatPairs(knobs)}`.trim()}) for ${formatPairs(facts.shape)}`,
    indent(
      lines(
        grid.length
          ? `grid ${grid.join('×')}, block ${block.join('×')}, ${figure(facts.waves)} waves`
          : `block ${block.join('×')}`,
        `${registers} registers, ${spillBytes} B spilled, ${stackBytes} B stack, ${formatBytes(sharedBytes)} shared`,
        `occupancy ${percent(facts.occupancyPct)}: ${counted(facts.blocksPerSm, 'block')} an SM, limited by ${facts.occupancyLimiter}${assumed?.length ? `, assuming ${assumed.join(' and ')}` : ''}`,
        ...(instructions ? mixLines(instructions) : []),
        ...facts.warnings.map((warning) => `warning: ${warning}`),
      ),
    ),
  );
}

const MOST_CHANGES = 16;

function renderChange({ kernel, status, figures }: KernelChange): string {
  if (status !== 'changed')
    return `${kernel}: ${status === 'same' ? 'the same resources and mix of instructions' : status}`;
  const rows = figures
    .slice(0, MOST_CHANGES)
    .map(({ name, before, after }) => [
      name,
      before,
      after,
      `${after > before ? '+' : ''}${figure(after - before)}`,
    ]);
  const more = figures.length - rows.length;
  return lines(
    kernel,
    indent(table(['', 'before', 'now', 'change'], rows)),
    more > 0 && indent(`${counted(more, 'smaller change')}, in --json`),
  );
}

export function renderInspect({
  operator,
  tier,
  arch,
  kernels,
  skipped,
  against,
  wave64,
}: InspectData): string {
  return lines(
    `${operator} for ${tier ?? arch}${tier ? ` (${arch})` : ''}${kernels[0] ? `, compiled with ${kernels[0].compiler}` : ''}; ${wave64 ? 'compiled only, and ' : ''}nothing was run`,
    ...unique(
      kernels.map((facts) => lines('', renderKernelFacts(facts), facts.code && `\n${facts.code}`)),
    ),
    against && `\nsince ${against.revision} (${against.commit.slice(0, 8)}):`,
    ...(against?.changes ?? []).map((change) => indent(renderChange(change))),
    wave64 &&
      `\non waves of 64 lanes, by reading the text: ${wave64.length ? `${counted(wave64.length, 'line')} to look at` : 'nothing found'}`,
    ...[...groupBy(wave64 ?? [], ({ message }) => message)].map(([message, places]) =>
      indent(
        `${clip(places.map(({ file, line }) => `${file}:${line}`).join(', '), 300)}: ${message}`,
      ),
    ),
    ...skipLines(skipped),
    !wave64 &&
      kernels.some(({ instructions }) => !instructions) &&
      "\nThe instruction mix needs nvdisasm: install the CUDA toolkit, or conda-forge's cuda-nvdisasm.",
  );
}
