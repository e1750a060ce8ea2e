import { readFileSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { addressOf } from '../../formats/cuda/functions.ts';
import { runProgram } from '../../system/programs.ts';
import type { Compiled } from './nvrtc.ts';

/** wgmma and setmaxnreg exist only in Hopper's architecture-specific target. */
export const compileArch = (capability: number): string =>
  capability === 90 ? '90a' : `${capability}`;

/** Identifies a compiler without loading or running it, so that a cache hit costs neither. */
export function fingerprint(path: string | undefined) {
  if (!path) return null;
  const { size, mtimeMs } = statSync(path);
  return [realpathSync(path), size, mtimeMs];
}

export const nvccFlags = (capability: number): string[] => [
  ...['-std=c++17', '-lineinfo', '--expt-relaxed-constexpr', '--extended-lambda'],
  `-gencode=arch=compute_${compileArch(capability)},code=sm_${compileArch(capability)}`,
];

/** nvcc has no name expressions. Storing a kernel's address makes the PTX spell out its symbol. */
export const nameKernel = (kernel: string, index: number): string =>
  `extern "C" { __device__ __attribute__((used)) void* kw_symbol_${index} = (void*)${addressOf(kernel)}; }`;

const STORED_ADDRESS = /^.*\bkw_symbol_(\d+) = (?:generic\()?([\w$]+)\)?;$/gm;

export function nvccVersion(nvcc: string): string {
  return /release (\d+\.\d+)/.exec(runProgram(nvcc, ['--version']).stdout)?.[1] ?? 'unknown';
}

/** Compiles to PTX, drops the stored addresses, and assembles the rest. */
export function compileWithNvcc(
  nvcc: string,
  unit: string,
  flags: string[],
  folder: string,
): Compiled {
  const [source, ptxFile, cubin] = ['unit.cu', 'unit.ptx', 'unit.cubin'].map((name) =>
    join(folder, name),
  );
  writeFileSync(source!, unit);
  const front = runProgram(nvcc, [
    ...flags,
    '-MMD',
    '-MF',
    join(folder, 'read.d'),
    '-ptx',
    source!,
    '-o',
    ptxFile!,
  ]);
  if (front.status !== 0) return { log: front.stdout + front.stderr };

  const symbols: string[] = [];
  const ptx = readFileSync(ptxFile!, 'utf8').replace(STORED_ADDRESS, (_, index, symbol) => {
    symbols[Number(index)] = symbol;
    return '';
  });
  writeFileSync(ptxFile!, ptx);
  const back = runProgram(nvcc, [...flags, '-cubin', ptxFile!, '-o', cubin!]);
  const log = front.stdout + front.stderr + back.stdout + back.stderr;
  return back.status === 0
    ? { log, output: { cubin: readFileSync(cubin!), ptx, symbols } }
    : { log };
}
