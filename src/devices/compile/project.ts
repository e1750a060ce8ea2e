/** Finds the headers that a source lacks in the project around it. */
import { type Dirent, readdirSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join, posix, resolve } from 'node:path';
import { lazy, unique } from '../../core/collections.ts';
import { isFile, isFolder } from '../../system/files.ts';
import { isInside } from '../../system/paths.ts';
import { foreignIncludes, type Include, readSources } from './sources.ts';
import { isSystemHeader, isTorchHeader } from './stand-ins.ts';

const MOST_FOLDERS = 20000;
/** What a project's top has, surest first. */
const MARKS = [['.git'], ['LICENSE', 'LICENSE.txt', 'LICENSE.md', 'COPYING']];
const TEMPLATE_ENDINGS = ['.in', '.cmake', '.cmakein', '.cmake.in', '.meson'];

/** The source's folder, and those above it up to the top of its project. */
function foldersUpToTop(source: string): string[] {
  const above = [dirname(resolve(source))];
  const holdsManyProjects = (folder: string) =>
    [homedir(), tmpdir()].some((shared) => shared === folder || isInside(folder, shared));
  for (let next = dirname(above[0]!); next !== above.at(-1) && !holdsManyProjects(next); ) {
    above.push(next);
    next = dirname(next);
  }
  const top = MARKS.map((marks) =>
    above.findIndex((folder) =>
      marks.some((mark) => isFile(join(folder, mark)) || isFolder(join(folder, mark))),
    ),
  ).find((index) => index >= 0);
  return above.slice(0, 1 + (top ?? Math.max(1, above.indexOf(process.cwd()))));
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** For each name of a file or folder, the folders that hold one, nearest to the source first. */
function indexProject(source: string): Map<string, string[]> {
  const [holders, seen] = [new Map<string, string[]>([['..', []]]), new Set<string>()];
  for (const start of foldersUpToTop(source)) {
    const queue = [start];
    for (const folder of queue) {
      if (seen.has(folder) || (seen.size > MOST_FOLDERS && folder !== start)) continue;
      seen.add(folder);
      holders.get('..')!.push(folder);
      for (const entry of entriesOf(folder).sort((a, b) => (a.name < b.name ? -1 : 1))) {
        if (!holders.has(entry.name)) holders.set(entry.name, []);
        holders.get(entry.name)!.push(folder);
        if (entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name))
          queue.push(join(folder, entry.name));
      }
    }
  }
  return holders;
}

/** The system's and the toolkit's headers have namesakes in projects, which must not hide them. */
const mayBeOwn = ({ name, quoted }: Include) =>
  (quoted || /^helper_|\/|\.(cuh|hpp)$/.test(name)) &&
  !/^(cub[/l]|thrust\/|sys\/|cuda\/[^.]+$|cuda(_(runtime|fp|bf|pipeline)\w*)?\.h)/.test(name) &&
  !isSystemHeader(name) &&
  !isTorchHeader(name);

export class Project {
  readonly #source: string;
  readonly #holders = lazy(() => indexProject(this.#source));

  constructor(source: string) {
    this.#source = source;
  }

  /** The first of these headers that the project has, and the nearest folder with it. */
  find(headers: string[]): { header: string; folder: string } | undefined {
    for (const header of headers) {
      const [first = ''] = posix.normalize(header).split('/');
      const folder = this.#holders()
        .get(first)
        ?.find((own) => isFile(join(own, header)));
      if (folder) return { header, folder };
    }
    return undefined;
  }

  /** The file from which CMake, Meson or autoconf would write this header. */
  templateOf(header: string): string | undefined {
    const { base, name } = posix.parse(header);
    return [...TEMPLATE_ENDINGS.map((ending) => base + ending), `${name}.in`]
      .flatMap(
        (file) =>
          this.#holders()
            .get(file)
            ?.map((folder) => join(folder, file)) ?? [],
      )
      .find(isFile);
  }

  /** The folders that the source's headers need beside `given`, and those that theirs need. */
  foldersBeside(given: readonly string[]): string[] {
    const folders = [...given];
    for (;;) {
      const wanted = foreignIncludes(readSources(this.#source, folders), folders).filter(mayBeOwn);
      const found = this.find(unique(wanted.map(({ name }) => name)));
      if (!found || folders.includes(found.folder)) return folders.slice(given.length);
      folders.push(found.folder);
    }
  }
}
