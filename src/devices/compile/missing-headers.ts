/** Says which header a source lacks, and where it may be. */
import { dirname, join } from 'node:path';
import { unique } from '../../core/collections.ts';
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

/** Which of the toolkit's optional libraries has this header. */
export const libraryOf = (header: string): string | undefined =>
  /^(cu(blas|dnn|fft|rand|solver|sparse)|nccl)(?=\w*\.h$)/.exec(header)?.[0];

/** How a prepared source tells of a header that it went without. */
export const LEFT_OUT = 'built without';

export const headersLeftOut = (log: string): string[] =>
  unique([...log.matchAll(new RegExp(`${LEFT_OUT} "(.+?)"`, 'g'))].map(([, name]) => name!));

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

/** The first of these headers that the source's project has, and the shallowest folder with it. */
export function inProject(headers: string[], source: string) {
  const folders = headers.length ? [projectOf(source)] : [];
  const found = new Map<string, string>();
  for (const folder of folders) {
    for (const header of headers)
      if (!found.has(header) && isFile(join(folder, header))) found.set(header, folder);
    if (found.has(headers[0]!)) break;
    if (folders.length > MOST_FOLDERS) continue;
    const inner = listFolder(folder).filter((name) => !/^(\.|node_modules$)/.test(name));
    for (const path of inner.map((name) => join(folder, name)))
      if (isFolder(path)) folders.push(path);
  }
  const header = headers.find((name) => found.has(name));
  return header ? { header, folder: found.get(header)! } : undefined;
}

/** `consequence` is what the compiler said without it, if it got that far. */
export function failMissingHeader(header: string, source: string, consequence = ''): never {
  const folder = inProject([header], source)?.folder;
  const library = libraryOf(header);
  const flag = folder
    ? `Add -I ${shortPath(folder)}, which has it`
    : `${library ? `Install ${library}'s headers, or add` : 'Add'} -I and the folder that has it`;
  return fail(
    'compile-error',
    `${shortPath(source)} needs the header ${header}, which was not found.${consequence && `\n${consequence}`}`,
    `${flag} (in a declaration, \`includeDirs\`).`,
  );
}
