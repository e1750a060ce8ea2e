/** From addresses in a program to lines of its source. */
import { findProgram, runProgram } from '../../system/programs.ts';

export interface Place {
  file: string;
  line: number;
}

/** Each offset's lines, from the innermost inlined function outwards. None without debug information. */
export function placesIn(module: string, offsets: number[]): Place[][] {
  const tool = findProgram('addr2line') ?? findProgram('llvm-addr2line');
  const input = offsets.map((offset) => `0x${offset.toString(16)}\n`).join('');
  const stdout = tool ? runProgram(tool, ['-a', '-i', '-e', module], { input }).stdout : '';
  const parts = stdout.split(/^0x[\da-f]+\n/m).slice(1);
  return offsets.map((_, i) =>
    [...(parts[i] ?? '').matchAll(/^(.+):([1-9]\d*)/gm)].map(([, file, line]) => ({
      file: file!,
      line: Number(line),
    })),
  );
}
