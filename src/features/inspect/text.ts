import { formatBytes } from '../../core/numbers.ts';
import { formatPairs } from '../../core/shape.ts';
import { counted, figure, indent, lines, percent } from '../../formats/text.ts';
import { skipLines } from '../check/text.ts';
import type { InspectData, KernelFacts } from './facts.ts';
import type { InstructionMix } from './instructions.ts';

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
      ? kernel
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

export function renderInspect({ operator, tier, arch, kernels, skipped }: InspectData): string {
  return lines(
    `${operator} for ${tier ?? arch}${tier ? ` (${arch})` : ''}${kernels[0] ? `, compiled with ${kernels[0].compiler}` : ''}; nothing was run`,
    ...kernels.flatMap((facts) => ['', renderKernelFacts(facts)]),
    ...skipLines(skipped),
    kernels.some(({ instructions }) => !instructions) &&
      "\nThe instruction mix needs nvdisasm: install the CUDA toolkit, or conda-forge's cuda-nvdisasm.",
  );
}
