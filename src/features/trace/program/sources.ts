/** Finds in a program's source what its launches are called, and where they are made. */
import { readdirSync } from 'node:fs';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { groupBy, remember } from '../../../core/collections.ts';
import { readSources } from '../../../devices/compile/sources.ts';
import { type Place, placesIn } from '../../../devices/tracing/symbols.ts';
import { lineOfKernel, submissionAt } from '../../../formats/cuda/captures.ts';
import { findFunctions, type SourceFunction } from '../../../formats/cuda/functions.ts';
import { launchesOf, type Node, parseCuda } from '../../../formats/cuda/syntax.ts';
import { bareName, syclName } from '../../../formats/kernel-names.ts';
import { isFile, isFolder, listFolder, requireFile } from '../../../system/files.ts';
import { isInside, packageFile, shortPath } from '../../../system/paths.ts';
import { type Naming, signatureOf } from './arguments.ts';

/** A tracer's first message of a launch. */
export interface Announcement {
  kernel: string;
  sycl?: boolean;
  site?: Place;
  frames?: [module: string, offset: number][];
}

export interface Origin extends Naming {
  kernel: string;
  location: string | null;
  /** The file that defines a CUDA kernel. */
  source?: string;
}

const SOURCE = /\.(cu|cuh|c|cc|cpp|cxx|h|hpp)$/;
const [SEARCHED_DEPTH, SEARCHED_ENTRIES] = [3, 10_000];
const VENDORS = /\/lib(cu|nv|sycl|ur_|xpti|kw|c\.so|stdc\+\+)[^/]*$|-packages\//;
const SYSTEM = /^\/usr\/(include|lib)\/|\/include\/(c\+\+|sycl|crt|cuda\w*\.h)|\/tmpxft_/;

const variableIn = (argument = ''): string | undefined =>
  /^(?:\([^()]*\)|\w+_cast<.*>\(|[&(\s])*([A-Za-z_][\w.]*?)(?:\.(?:data|get)\(\))?\)?\s*(?:$|[[+-])/.exec(
    argument,
  )?.[1];

/** icpx keeps only the last part of a file's name. This is the one file of that name under the working folder. */
function nearby(name: string, folders = [process.cwd()], depth = 0): string | undefined {
  if (name !== basename(name) || !SOURCE.test(name) || depth > SEARCHED_DEPTH) return undefined;
  const found = folders.map((folder) => join(folder, name)).filter(isFile);
  if (found.length) return found.length === 1 ? found[0] : undefined;
  const inner = folders.flatMap((folder) =>
    listFolder(folder).flatMap((one) => (/^\.|^node_modules$/.test(one) ? [] : join(folder, one))),
  );
  return nearby(name, inner.slice(0, SEARCHED_ENTRIES).filter(isFolder), depth + 1);
}

export class Sources {
  readonly #texts = new Map<string, string>();
  readonly #functions = new Map<string, SourceFunction[]>();
  readonly #trees = new Map<string, Promise<Node>>();
  readonly #origins = new Map<string, Promise<Origin>>();
  /** Modules in which no line was found. */
  readonly #stripped = new Set<string>();

  /** `given` are files and folders. Others are read as debug information names them. */
  constructor(
    given: readonly string[],
    readonly includeDirs: readonly string[] = [],
  ) {
    for (const path of given) {
      if (!isFolder(path)) requireFile(path);
      const files = isFolder(path)
        ? (readdirSync(path, { recursive: true }) as string[])
            .map((name) => join(path, name))
            .filter((file) => SOURCE.test(file) && isFile(file))
        : [path];
      for (const file of files) this.#read(resolve(file));
    }
  }

  #read(file: string): void {
    if (this.#texts.has(file)) return;
    for (const [path, text] of readSources(file, this.includeDirs)) this.#texts.set(path, text);
  }

  #tree(file: string): Promise<Node> {
    return remember(this.#trees, file, () => parseCuda(this.#texts.get(file)!));
  }

  /** A program may have been built elsewhere, so a file is also known by its last name. */
  #known({ file, line }: Place): Place[] {
    if (SYSTEM.test(file) || (isAbsolute(file) && isInside(packageFile('src'), file))) return [];
    const namesakes = [...this.#texts.keys()].filter((path) => basename(path) === basename(file));
    const path = isFile(file) ? resolve(file) : (namesakes[0] ?? nearby(file));
    if (path) this.#read(path);
    return path ? [{ file: path, line }] : [];
  }

  /** The callers' lines in the user's own files, innermost first. */
  #places({ site, frames = [] }: Announcement): Place[] {
    const given = site ? this.#known(site) : [];
    if (given[0]?.line) return given;
    const own = frames.filter(([module]) => !VENDORS.test(module) && !this.#stripped.has(module));
    return [...groupBy(own, ([module]) => module)].flatMap(([module, calls]) => {
      const places = placesIn(
        module,
        calls.map(([, offset]) => offset),
      ).flat();
      if (!places.length) this.#stripped.add(module);
      return places.flatMap((place) => this.#known(place));
    });
  }

  #named(name: string): (SourceFunction & { file: string })[] {
    const word = bareName(name);
    return [...this.#texts].flatMap(([file, text]) =>
      text.includes(word)
        ? remember(this.#functions, file, () => findFunctions(text))
            .filter((own) => bareName(own.name) === word)
            .map((own) => ({ ...own, file }))
        : [],
    );
  }

  async #ofCuda(announced: Announcement): Promise<Origin> {
    const { kernel, types } = signatureOf(announced.kernel);
    const places = this.#places(announced);
    const fitting = this.#named(kernel).filter(({ isKernel }) => isKernel);
    const sameCount = fitting.filter(({ parameters }) => parameters.length === types.length);
    const candidates = sameCount.length ? sameCount : fitting;
    const definition = candidates.find(({ body }) => body) ?? candidates[0];

    const sites = [];
    for (const [file, text] of this.#texts) {
      if (!text.includes('<<<') || !text.includes(bareName(kernel))) continue;
      for (const { node, kernel: name, arguments: given } of launchesOf(await this.#tree(file))) {
        const [line, last] = [node.startPosition.row + 1, node.endPosition.row + 1];
        if (name === bareName(kernel)) sites.push({ file, line, last, given });
      }
    }
    const site =
      sites.find(({ file, line, last }) =>
        places.some((at) => at.file === file && line <= at.line && at.line <= last),
      ) ?? (sites.length === 1 && !places.length ? sites[0] : undefined);
    // nvcc files a kernel's host stub under the kernel's own first line.
    const caller = places.find(
      ({ file, line }) => file !== definition?.file || line !== definition.line,
    );
    const at = site ?? caller ?? definition;
    return {
      kernel,
      location: at ? `${shortPath(at.file)}:${at.line}` : null,
      source: definition?.body ? definition.file : undefined,
      parameters: definition?.parameters,
      body: definition?.body,
      variables: site?.given.map(({ text }) => variableIn(text)),
      text: definition && [...readSources(definition.file, this.includeDirs).values()].join('\n'),
    };
  }

  async #ofSycl(announced: Announcement): Promise<Origin> {
    const { site } = announced;
    const places = this.#places(announced);
    for (const file of places.length ? [] : this.#texts.keys()) {
      const root = await this.#tree(file);
      // Built with NDEBUG, a program knows the line of a submission and not its file.
      const line = site?.line
        ? submissionAt(root, site.line) && site.line
        : lineOfKernel(root, announced.kernel.replace(/^typeinfo name for /, ''));
      if (line) places.push({ file, line });
    }
    const [at] = places;
    const submission = at && submissionAt(await this.#tree(at.file), at.line);
    const call = submission?.call;
    const [callee] = call ? this.#named(call.name) : [];
    const location = at ?? (site?.file && site.line ? site : undefined);
    return {
      kernel: callee?.name ?? syclName(announced.kernel),
      location: location ? `${shortPath(location.file)}:${location.line}` : null,
      body: callee?.body ?? submission?.body,
      captures: submission?.captures.map((capture) => {
        const parameter =
          callee?.parameters[call!.arguments.map((text) => variableIn(text)).indexOf(capture.name)];
        return { ...capture, parameter };
      }),
    };
  }

  originOf(announced: Announcement): Promise<Origin> {
    const { kernel, site, frames, sycl } = announced;
    return remember(this.#origins, JSON.stringify([kernel, site, frames]), () =>
      sycl ? this.#ofSycl(announced) : this.#ofCuda(announced),
    );
  }
}
