/**
 * Nsight Compute's source page files the lines of `x.cu` under `x.cuh` where a kernel has both. The
 * cubin's own line table is right, so for such kernels the lines are taken from its disassembly.
 */
import { basename } from 'node:path';
import { minBy, remember } from '../../core/collections.ts';
import type { Source } from '../../formats/ncu/report.ts';
import { isFile, readText } from '../../system/files.ts';

/** Two of these files that Nsight Compute would confuse, if there are any. */
export function confusable(paths: string[]): [string, string] | undefined {
  const names = paths.map((path) => basename(path));
  return names.flatMap((name) =>
    names
      .filter((other) => other !== name && other.startsWith(name))
      .map((other): [string, string] => [name, other]),
  )[0];
}

/** `sass` is nvdisasm's, with inline line information. As ncu does, it keeps a line and its direct caller. */
export function relined({ instructions }: Source, sass: string): Source {
  const lines: Source['lines'] = [];
  const [texts, indexes] = [new Map<string, string[]>(), new Map<string, number>()];
  const indexOf = (file: string, line: number) =>
    remember(indexes, `${file}:${line}`, () => {
      const text = remember(texts, file, () => (isFile(file) ? readText(file).split('\n') : []));
      return lines.push({ file, line, code: text[line - 1]?.trim() ?? '' }) - 1;
    });
  const byOffset = new Map<number, number[]>();
  let chain: number[] = [];
  let chainIsUsed = false;
  for (const [, file, line, offset] of sass.matchAll(
    /\/\/## File "(.*?)", line (\d+)|^\s*\/\*([\da-f]{4,})\*\//gm,
  )) {
    if (offset) byOffset.set(Number.parseInt(offset, 16), [...new Set(chain.slice(0, 2))]);
    else chain = [...(chainIsUsed ? [] : chain), indexOf(file!, Number(line))];
    chainIsUsed = Boolean(offset);
  }
  const start = Number(minBy(instructions, ({ address }) => Number(address))?.address);
  return {
    lines,
    instructions: instructions.map((instruction) => ({
      ...instruction,
      lines: byOffset.get(Number(instruction.address) - start) ?? [],
    })),
  };
}
