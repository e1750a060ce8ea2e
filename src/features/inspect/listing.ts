/** One kernel's PTX or SASS, with each source line above the code that came from it. */
import { basename } from 'node:path';
import { remember } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { ptxBeside } from '../../devices/cuda/compiler.ts';
import { isFile, readText } from '../../system/files.ts';
import { disassemble } from './instructions.ts';

export type Emit = 'ptx' | 'sass';

type Place = { file: string; line: number };

/** Leaves out a place that has no code, or that repeats the one before. */
function interleave(items: (Place | string)[]): string {
  const texts = new Map<string, string[]>();
  const listing: string[] = [];
  let [shown, pending] = ['', ''];
  for (const item of items) {
    if (typeof item === 'string') {
      if (pending !== shown) listing.push(pending);
      shown = pending;
      listing.push(item);
      continue;
    }
    const { file, line } = item;
    const text = remember(texts, file, () => (isFile(file) ? readText(file).split('\n') : []));
    pending = `// ${basename(file)}:${line}  ${text[line - 1]?.trim() ?? ''}`.trimEnd();
  }
  return listing.join('\n');
}

function ptxOf(cubin: string, symbol: string): string {
  const ptx = readText(ptxBeside(cubin));
  const files = new Map(
    [...ptx.matchAll(/^\s*\.file\s+(\d+) "(.*?)"/gm)].map(([, id, path]) => [id, path!]),
  );
  const start = ptx.lastIndexOf('\n', ptx.indexOf(`.entry ${symbol}(`)) + 1;
  // Inline assembly may close a brace at the margin too, so they are counted.
  const body: string[] = [];
  let depth = 0;
  for (const line of ptx.slice(start).split('\n')) {
    if (line.trim()) body.push(line.trimEnd());
    depth += line.split('{').length - line.split('}').length;
    if (!depth && line.startsWith('}')) break;
  }
  return interleave(
    body.flatMap((text): Place | string | never[] => {
      const [, id, line] = /^\s*\.loc\s+(\d+) (\d+)/.exec(text) ?? [];
      return !id ? text : Number(line) ? { file: files.get(id) ?? '', line: Number(line) } : [];
    }),
  );
}

function sassOf(cubin: string, symbol: string): string {
  const sass =
    disassemble(cubin, symbol, '--print-line-info') ??
    fail(
      'no-compiler',
      '--emit sass needs nvdisasm.',
      "Install the CUDA toolkit, or conda-forge's cuda-nvdisasm.",
    );
  return interleave(
    sass.split('\n').flatMap((text): Place | string | never[] => {
      const [, file, line] = /\/\/## File "(.*?)", line (\d+)/.exec(text) ?? [];
      if (file) return { file, line: Number(line) };
      const [, offset, code] = /^\s*\/\*([\da-f]{4,})\*\/\s+(.*)/.exec(text) ?? [];
      return offset
        ? code === 'NOP;'
          ? []
          : `  ${offset}  ${code}`
        : /^\.L\w+:/.test(text)
          ? text
          : [];
    }),
  );
}

export const listingOf = (emit: Emit, cubin: string, symbol: string): string =>
  (emit === 'ptx' ? ptxOf : sassOf)(cubin, symbol);
