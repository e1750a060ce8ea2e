/** From addresses in a program to lines of its source. */
import { statSync } from 'node:fs';
import { dirname, normalize } from 'node:path';
import { firstBytes } from '../../system/files.ts';
import { findProgram, runProgram, WINDOWS } from '../../system/programs.ts';

export interface Place {
  file: string;
  line: number;
}

/** Where a Windows module asks to be loaded. Its debug information counts from there. */
function imageBase(module: string): number {
  const head = firstBytes(module, 4096);
  return Number(head.readBigUInt64LE(head.readUInt32LE(0x3c) + 0x30));
}

/** Beyond this, as with CUTLASS, binutils' takes minutes where LLVM's takes under a second. */
const LARGE_BYTES = 4e6;

function findSymbolizer(module: string): string | undefined {
  const isLarge = (statSync(module, { throwIfNoEntry: false })?.size ?? 0) > LARGE_BYTES;
  const compiler = findProgram(process.env.CXX ?? 'c++');
  return [
    ...(isLarge ? ['llvm-addr2line'] : []),
    'addr2line',
    'llvm-addr2line',
    'x86_64-w64-mingw32-addr2line',
  ]
    .map((name) => findProgram(name, compiler ? [dirname(compiler)] : []))
    .find(Boolean);
}

/** Each offset's lines, from the innermost inlined function outwards. None without debug information. */
export function placesIn(module: string, offsets: number[]): Place[][] {
  const tool = findSymbolizer(module);
  const base = WINDOWS ? imageBase(module) : 0;
  const input = offsets.map((offset) => `0x${(base + offset).toString(16)}\n`).join('');
  const stdout = tool ? runProgram(tool, ['-a', '-i', '-e', module], { input }).stdout : '';
  const parts = stdout.split(/^0x[\da-f]+\n/m).slice(1);
  return offsets.map((_, i) =>
    [...(parts[i] ?? '').matchAll(/^(.+):([1-9]\d*)/gm)].map(([, file, line]) => ({
      file: normalize(file!),
      line: Number(line),
    })),
  );
}
