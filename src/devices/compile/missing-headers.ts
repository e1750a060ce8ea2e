/** Says which header a source lacks, and where it may be. */
import { dirname, join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { isFile, isFolder, listFolder } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';

/** As g++, clang and NVRTC put it. */
const MISSING =
  /fatal error: ([^:\n]+): No such file|fatal error: '(.+)' file not found|open source file "(.+?)"/;
const [MOST_LEVELS, MOST_FOLDERS] = [6, 20000];
const PROJECT_MARKS = ['.git', 'LICENSE', 'LICENSE.txt', 'LICENSE.md'];

export const missingHeaderIn = (log: string): string | undefined =>
  MISSING.exec(log)?.slice(1).find(Boolean);

/** The nearest folder above the source that looks like a project's top; else the source's parent. */
function projectOf(source: string): string {
  const above = [dirname(source)];
  while (above.length < MOST_LEVELS) above.push(dirname(above.at(-1)!));
  const marked = (marks: string[]) =>
    above.find((folder) =>
      marks.some((mark) => isFile(join(folder, mark)) || isFolder(join(folder, mark))),
    );
  return marked(PROJECT_MARKS.slice(0, 1)) ?? marked(PROJECT_MARKS) ?? above[1]!;
}

/** The shallowest folder of the source's project in which the header is found. */
export function folderWith(header: string, source: string): string | undefined {
  const folders = [projectOf(source)];
  for (const folder of folders) {
    if (isFile(join(folder, header))) return folder;
    if (folders.length > MOST_FOLDERS) continue;
    const inner = listFolder(folder).filter((name) => !/^(\.|node_modules$)/.test(name));
    for (const path of inner.map((name) => join(folder, name)))
      if (isFolder(path)) folders.push(path);
  }
  return undefined;
}

/** `consequence` is what the compiler said without it, if it got that far. */
export function failMissingHeader(header: string, source: string, consequence = ''): never {
  const folder = folderWith(header, source);
  return fail(
    'compile-error',
    `${shortPath(source)} needs the header ${header}, which was not found.${consequence && `\n${consequence}`}`,
    `Add -I ${folder ? `${shortPath(folder)}, which has it` : 'and the folder that has it'} (in a declaration, \`includeDirs\`).`,
  );
}
