import { maxBy, minBy } from '../../core/collections.ts';
import { sum } from '../../core/numbers.ts';
import type { Instruction, Source } from '../../formats/ncu/report.ts';
import type { HotLine } from './schema.ts';

const STALLS: Record<string, string> = {
  long_sb: 'waits on global or local memory',
  short_sb: 'waits on shared memory or a special function',
  mio: 'shared-memory queue full',
  lg: 'load/store queue full',
  barrier: 'waits at a barrier',
  math: 'arithmetic pipe busy',
  gmma: 'waits on tensor cores',
  wait: 'waits on the previous instruction',
  selected: 'running',
  not_selected: 'ready, behind other warps',
  no_inst: 'waits on instruction fetch',
  drain: 'drains stores before exit',
  branch_resolving: 'resolves a branch',
};

export const percentOf = (part: number, whole: number): number =>
  Math.round((1e4 * part) / whole) / 100;

export function mainStall(instructions: readonly Instruction[]): string | null {
  const counts = new Map<string, number>();
  for (const { stalls } of instructions)
    for (const name in stalls) counts.set(name, (counts.get(name) ?? 0) + stalls[name]!);
  const name = maxBy(counts, ([, count]) => count)?.[0];
  return name ? (STALLS[name] ?? name.replaceAll('_', ' ')) : null;
}

/** The statement, or one of the lines that it goes on over. */
const ASSEMBLY =
  /^(asm|__asm__|__asm)\b|[\s{;](asm|__asm__)\s*(volatile|__volatile__)?\s*\(|^(:\s*)?"/;

/** A line of inline assembly says nothing of why it is hot, so its callers stand in for it. */
function chargedTo({ lines }: Source, { lines: own }: Instruction): number[] {
  const callers = own.filter((line) => !ASSEMBLY.test(lines[line]!.code));
  return callers.length ? callers : own;
}

/** Each line's instructions, inlined callees included. */
export function instructionsByLine(source: Source): Instruction[][] {
  const byLine = source.lines.map((): Instruction[] => []);
  for (const instruction of source.instructions)
    for (const line of chargedTo(source, instruction)) byLine[line]!.push(instruction);
  return byLine;
}

/**
 * Lines by their share of the samples, each address counted once. The export does not say which of
 * an instruction's lines is the callee. It is taken to be the one outside the kernel's own file, or
 * else the earliest, since a function is defined before it is inlined.
 */
export function hotLinesOf(source: Source): HotLine[] {
  const { lines, instructions } = source;
  const samples = sum(instructions.map((instruction) => instruction.samples));
  const byLine = instructionsByLine(source);
  const entry = minBy(instructions, ({ address }) => Number(address))?.lines.at(-1);
  const kernelFile = lines[entry ?? 0]?.file;
  const depth = (index: number) =>
    (lines[index]!.file === kernelFile
      ? 1e9
      : /[\\/]include[\\/]/.test(lines[index]!.file)
        ? 0
        : 1e6) + lines[index]!.line;
  const own = lines.map(() => 0);
  for (const instruction of instructions) {
    const innermost = minBy(chargedTo(source, instruction), depth);
    if (innermost !== undefined) own[innermost]! += instruction.samples;
  }
  return lines
    .map((line, i) => ({
      line,
      i,
      total: sum(byLine[i]!.map((instruction) => instruction.samples)),
    }))
    .filter(({ total }) => total > 0)
    .sort((a, b) => b.total - a.total)
    .map(({ line, i, total }) => ({
      ...line,
      selfPct: percentOf(own[i]!, samples),
      totalPct: percentOf(total, samples),
      stall: mainStall(byLine[i]!),
    }));
}

/** `file:line` of the line with the most of something. Among equals, the caller. */
export function worstLine(
  source: Source | null,
  amount: (instruction: Instruction) => number,
): string | null {
  if (!source) return null;
  const totals = instructionsByLine(source).map((instructions, i) => ({
    i,
    total: sum(instructions.map(amount)),
  }));
  const worst = maxBy(totals.reverse(), ({ total }) => total);
  return worst?.total
    ? `${source.lines[worst.i]!.file.split(/[\\/]/).at(-1)}:${source.lines[worst.i]!.line}`
    : null;
}
