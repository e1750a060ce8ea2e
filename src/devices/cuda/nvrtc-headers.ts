/** NVRTC has no standard library. These headers take its place on a machine that has no nvcc. */
import { join } from 'node:path';
import { unique } from '../../core/collections.ts';
import { saveFile } from '../../system/files.ts';
import { isInside, packageFile } from '../../system/paths.ts';
import { type BuildRequest, includePath } from '../compile/build.ts';
import { includeIfThere, includeLine } from '../compile/prepare.ts';
import { foreignIncludes, readSources } from '../compile/sources.ts';
import { CUB_OPERATORS, isSystemHeader } from '../compile/stand-ins.ts';

export const NVRTC_BASICS = packageFile('src/devices/compile/nvrtc_basics.h');
export const NVRTC_LIBRARY = packageFile('src/devices/compile/nvrtc_library.h');

/** The toolkit's own headers include these. */
const ALWAYS = ['assert.h', 'math.h', 'stddef.h', 'stdint.h', 'stdio.h', 'stdlib.h', 'string.h'];
/** Each takes tenths of a second to read, so only a source that includes one gets libcu++'s. */
const FROM_LIBCUXX = /^(array|bit|complex|concepts|functional|numbers|optional|span|tuple)$/;
/** What launches kernels, or holds the host's memory. */
const FOR_THE_HOST =
  /^cub\/device\/|^thrust\/(?!(complex|functional|pair|tuple|version)\.h$|iterator\/|detail\/)/;

/** In place of CUB's umbrella header, those that `text` needs: `BlockScan` is in `block/block_scan.cuh`. */
function cubFor(text: string): string[] {
  const named = [...text.matchAll(/\b(Block|Warp|Thread)(?:[A-Z][a-z]+)+/g)].map(([name, part]) =>
    `${part}/${name.replace(/\B[A-Z]/g, '_$&')}`.toLowerCase(),
  );
  return [
    ...unique(['util_ptx', 'thread/thread_operators', ...named]).map((name) =>
      includeIfThere(`cub/${name}.cuh`),
    ),
    includeLine(CUB_OPERATORS),
  ];
}

function linesFor(name: string, text: string): string[] | undefined {
  if (name === 'cub/cub.cuh') return cubFor(text);
  if (FROM_LIBCUXX.test(name)) return [includeIfThere(`cuda/std/${name}`)];
  return isSystemHeader(name) || FOR_THE_HOST.test(name) ? [] : undefined;
}

/** Fills `folder`, which must be searched before the toolkit's. */
export function writeLibrary(request: BuildRequest, folder: string): void {
  const folders = includePath(request);
  const texts = readSources(request.source, folders);
  const included = foreignIncludes(texts, folders).map(({ name }) => name);
  const text = [...texts.values()].join('\n');
  for (const name of unique([...ALWAYS, ...included])) {
    const [lines, path] = [linesFor(name, text), join(folder, name)];
    if (lines && isInside(folder, path)) saveFile(path, [...lines, ''].join('\n'));
  }
}
