/** Reads a file as the host's preprocessor does, without the headers that are missing. */
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { KernelwrightError } from '../../core/errors.ts';
import { withChosenBranches } from '../../formats/cuda/branches.ts';
import { tempFolder } from '../../system/files.ts';
import type { BuildRequest } from '../compile/build.ts';
import { failCompile } from '../compile/diagnostics.ts';
import { includeLine, prepare } from '../compile/prepare.ts';
import { defineLines } from '../compile/probe.ts';
import { hasHostCompiler, hostCompiler } from './toolchain.ts';
import { preprocess, Refused } from './unit.ts';

export function readTolerantly(
  request: BuildRequest,
  capability: number,
  folder: string,
  keepsMacros = false,
): { text: string; log: string; standard: string } {
  const prepared = prepare(request, 'tolerant', folder);
  const file = join(folder, 'unit.cu');
  writeFileSync(
    file,
    [...defineLines(prepared.defines), includeLine(prepared.source), ''].join('\n'),
  );
  const options = { ...prepared, flags: request.flags, capability, analysed: false, keepsMacros };
  try {
    return preprocess(file, options, folder);
  } catch (error) {
    if (error instanceof Refused) failCompile(request, hostCompiler().version, error.log);
    throw error;
  }
}

/** By file, the lines that left something in a preprocessed text. */
function linesKept(text: string): Map<string, number[]> {
  const kept = new Map<string, number[]>();
  let [lines, next]: [number[], number] = [[], 0];
  for (const line of text.split('\n')) {
    const marker = /^# (\d+) "(.*)"/.exec(line);
    if (marker) {
      const file = resolve(marker[2]!);
      lines = kept.get(file) ?? [];
      kept.set(file, lines);
      next = Number(marker[1]);
    } else {
      if (line.trim()) lines.push(next);
      next++;
    }
  }
  return kept;
}

/** The files' texts, with only the built branch of each `#if` that has several. They stay whole where nothing can tell. */
export function asBuilt(
  files: Map<string, string>,
  request: BuildRequest,
  capability: number,
): string[] {
  const texts = [...files.values()];
  if (!texts.some((text) => /^\s*#\s*el(se|if)/m.test(text)) || !hasHostCompiler()) return texts;
  using folder = tempFolder();
  try {
    const kept = linesKept(readTolerantly(request, capability, folder.path, true).text);
    return [...files].map(([path, text]) => withChosenBranches(text, kept.get(path) ?? []));
  } catch (error) {
    if (error instanceof KernelwrightError) return texts;
    throw error;
  }
}
