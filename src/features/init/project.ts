/** What a file needs of the project around it. */
import { dirname, join, parse } from 'node:path';
import { unique } from '../../core/collections.ts';
import { KernelwrightError } from '../../core/errors.ts';
import type { BuildRequest } from '../../devices/compile/build.ts';
import { Project } from '../../devices/compile/project.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { compileForHost } from '../../devices/cpu/compiler.ts';
import { hasHostCompiler } from '../../devices/cpu/toolchain.ts';
import { isFile, readText } from '../../system/files.ts';
import { type GuessedVariant, launcherName } from './variants.ts';

export const CAPABILITY = 80;

/** Headers that lie elsewhere in the file's project bring their folders in. */
export function readProject(source: string, given: string[]) {
  const includeDirs = [...given, ...new Project(source).foldersBeside(given)];
  const files = readSources(source, includeDirs);
  // What a header declares is commonly defined in a source file of the same name.
  const companions = [...files.keys()].flatMap((header) =>
    [dirname(source), dirname(header)].flatMap((folder) =>
      ['.cu', '.cpp'].map((end) => join(folder, parse(header).name + end)),
    ),
  );
  const extraSources = unique(companions).filter(
    (path) =>
      !files.has(path) && isFile(path) && !/\bmain\s*\(|pybind|PYBIND|torch\//.test(readText(path)),
  );
  return { includeDirs, extraSources, files };
}

/** A launcher may need more of its project than its kernels do. This says what, if anything. */
export function whyUnbuilt(
  request: BuildRequest,
  { callee, knobs }: GuessedVariant,
): string | undefined {
  if (!hasHostCompiler()) return undefined;
  const entries = [{ kernel: launcherName(callee), fields: [] }];
  const defines = { ...request.defines, ...Object.fromEntries(knobs) };
  try {
    compileForHost({ ...request, defines, entries, host: true }, CAPABILITY);
    return undefined;
  } catch (error) {
    if (!(error instanceof KernelwrightError)) throw error;
    return error.message.split('\n', 2).join(' ');
  }
}
