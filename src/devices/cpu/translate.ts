/** Rewrites the few CUDA constructs that macros cannot express, in preprocessed source. */
import { blankNonCode, closingIndex, parseDeclared, splitList } from '../../formats/cuda-source.ts';

/** An empty string with the same line breaks and line markers, so that errors keep their lines. */
const keepLines = (text: string) => text.replace(/^(?!# \d).*$/gm, '');

/** Applies `rewrite` to each match in the code, outside strings. It gives the span's end and text. */
function replaceSpans(
  text: string,
  pattern: RegExp,
  rewrite: (match: RegExpExecArray, code: string) => [end: number, replacement: string],
): string {
  const code = blankNonCode(text).replace(/^#.*/gm, (line) => ' '.repeat(line.length));
  let [result, done] = ['', 0];
  for (const match of code.matchAll(pattern)) {
    if (match.index < done) continue;
    const [end, replacement] = rewrite(match, code);
    result += text.slice(done, match.index) + replacement + keepLines(text.slice(match.index, end));
    done = end;
  }
  return result + text.slice(done);
}

const ALIGNMENT = /__attribute__\s*\(\(.*?\)\)+|alignas\s*\([^;]*?\)+/g;

/** Dynamic shared memory becomes a reference into one array; static, a poisoned static. */
function sharedDeclaration(statement: string, id: number): string {
  const plain = statement.replace(/\b(static|extern|__kw_shared__)\b/g, '').replace(/\s+/g, ' ');
  const bare = plain.replace(ALIGNMENT, '');
  if (/\bextern\b/.test(statement)) {
    const { type, name, extents } = parseDeclared(bare);
    const inner = extents
      .slice(1)
      .map((extent) => `[${extent}]`)
      .join('');
    return `static ${type} (*const ${name})${inner} = (${type} (*)${inner})kw_cpu::dynamic_shared;`;
  }
  const names = splitList(bare.replace(/\{.*\}/, ' ')).map(
    (part) => parseDeclared(`int ${part}`).name,
  );
  const zones = names.map((name) => `kw_cpu::register_shared(&${name}, sizeof ${name})`);
  // Hardware aligns shared arrays for vector access. `alignas` may not follow `static`.
  const declaration = plain.replace(/alignas\s*\((\w+)\)/g, '__attribute__((aligned($1)))');
  return `static __attribute__((aligned(16))) ${declaration}; static int kw_zone_${id} = ${zones.join(' + ')};`;
}

function statementEnd(code: string, from: number): number {
  let end = from;
  while (end < code.length && code[end] !== ';')
    end = code[end] === '{' ? closingIndex(code, end) : end + 1;
  return end;
}

export function translateForHost(preprocessed: string): string {
  let zones = 0;
  const withoutMain = replaceSpans(
    preprocessed,
    /\bint\s+main\s*\([^(){};]*\)\s*\{/g,
    (match, code) => [closingIndex(code, match.index + match[0].length - 1) + 1, ''],
  );
  const withoutLaunches = replaceSpans(withoutMain, /<<<[^;]*?>>>(?=\s*\()/g, (match) => [
    match.index + match[0].length,
    '',
  ]);
  const start =
    /(?:(?:\b(?:extern|static|volatile|const)\b|alignas\s*\(\w+\)|__attribute__\(\(aligned\(\w+\)\)\))\s*)*\b__kw_shared__\b/g;
  return replaceSpans(withoutLaunches, start, (match, code) => {
    const end = statementEnd(code, match.index);
    return [end + 1, sharedDeclaration(code.slice(match.index, end), zones++)];
  });
}
