/** Reads kernel declarations out of CUDA source text. It does not expand macros. */

export interface Declared {
  name: string;
  /** As written, without the name. */
  type: string;
  /** Array extents as written. */
  extents: string[];
  /** The text after `=`. */
  initial: string | null;
}

export interface SourceKernel {
  /** With its namespaces. */
  name: string;
  line: number;
  templateParameters: Declared[];
  parameters: Declared[];
  /** The first argument of `__launch_bounds__`. */
  maxThreads: string | null;
  /** The body, without comments and strings. Empty for a declaration alone. */
  body: string;
}

const blank = (text: string) => text.replace(/[^\n]/g, ' ');

/** Blanks comments and literals, so that offsets and lines stay as they are. */
export const blankNonCode = (text: string): string =>
  text.replace(
    /\/\/[^\n]*|\/\*[\s\S]*?(?:\*\/|$)|R"(\w{0,16})\([\s\S]*?(?:\)\1"|$)|"(?:\\.|[^"\\\n])*"?|'(?:\\.[^'\n]{0,8}|[^'\\\n])'/g,
    blank,
  );

const codeOf = (text: string) => blankNonCode(text).replace(/^[ \t]*#(?:.*\\\r?\n)*.*/gm, blank);

/** The index of the bracket that closes the one at `open`; the text's end if there is none. */
export function closingIndex(code: string, open: number): number {
  const opener = code[open]!;
  const closer = ')]}>'['([{<'.indexOf(opener)];
  for (let i = open, depth = 0; i < code.length; i++) {
    if (code[i] === opener) depth++;
    else if (code[i] === closer && --depth === 0) return i;
  }
  return code.length;
}

/** Splits at commas that are outside all brackets. */
export function splitList(text: string): string[] {
  const parts = [''];
  let [depth, angles] = [0, 0];
  for (const char of text) {
    if ('([{'.includes(char)) depth++;
    else if (')]}'.includes(char)) depth--;
    else if (depth === 0 && char === '<') angles++;
    else if (depth === 0 && char === '>' && angles > 0) angles--;
    if (char === ',' && depth === 0 && angles === 0) parts.push('');
    else parts[parts.length - 1] += char;
  }
  return parts.map((part) => part.trim()).filter(Boolean);
}

const TYPE_WORD =
  /^(const|volatile|unsigned|signed|int|long|short|char|float|double|bool|void|class|typename)$/;

export function parseDeclared(text: string): Declared {
  const [head = '', ...initial] = text.split('=');
  const extents = [...head.matchAll(/\[([^[\]]*)\]/g)].map((match) => match[1]!.trim());
  const plain = head
    .replace(/\[[^[\]]*\]|\b(__restrict__|__restrict|__grid_constant__)\b/g, ' ')
    .replace(/\s+/g, ' ')
    .trim();
  const last = plain.split(/\W/).at(-1) ?? '';
  const named = last !== '' && !TYPE_WORD.test(last) && plain !== last;
  return {
    name: named ? last : '',
    type: (named ? plain.slice(0, -last.length) : plain).trim(),
    extents,
    initial: initial.length ? initial.join('=').trim() : null,
  };
}

const ATTRIBUTE = /^(__launch_bounds__|__cluster_dims__|__maxnreg__|__attribute__|alignas)$/;

/** `head` is the text from the previous statement up to `__global__`, which ends at `from`. */
function readKernel(code: string, head: string, from: number): Omit<SourceKernel, 'line'> | null {
  const call = /(\w[\w:]*)\s*(<[^(){};]*>)?\s*\(|[{;]/g;
  call.lastIndex = from;
  for (let match = call.exec(code); match?.[1]; match = call.exec(code)) {
    const close = closingIndex(code, call.lastIndex - 1);
    if (ATTRIBUTE.test(match[1])) {
      call.lastIndex = close;
      continue;
    }
    if (match[2]) return null; // An explicit instantiation or specialisation.
    const list = splitList(code.slice(call.lastIndex, close)).filter((part) => part !== 'void');
    const angle = /\btemplate\s*</.exec(head);
    const start = angle ? angle.index + angle[0].length : 0;
    const template = angle ? head.slice(start, closingIndex(head, start - 1)) : '';
    const next = close + code.slice(close, close + 200).search(/[{;]/);
    return {
      name: match[1],
      templateParameters: splitList(template).map(parseDeclared),
      parameters: list.map(parseDeclared),
      maxThreads:
        /__launch_bounds__\s*\(\s*([^,)]+)/.exec(head + code.slice(from, close))?.[1]?.trim() ??
        null,
      body: code[next] === '{' ? code.slice(next, closingIndex(code, next)) : '',
    };
  }
  return null;
}

export function findKernels(text: string): SourceKernel[] {
  const code = codeOf(text);
  const kernels: SourceKernel[] = [];
  const scopes: string[] = [];
  let [statement, line] = [0, 1];
  for (const match of code.matchAll(/\bnamespace[ \t\r]+([\w:]+)\s*\{|[{};\n]|\b__global__\b/g)) {
    const [token, namespace] = match;
    const end = match.index + token.length;
    line += token.split('\n').length - 1;
    if (token === '\n') continue;
    if (token === '__global__') {
      const kernel = readKernel(code, code.slice(statement, match.index), end);
      const prefix = scopes.filter(Boolean);
      if (kernel) kernels.push({ ...kernel, name: [...prefix, kernel.name].join('::'), line });
      continue;
    }
    if (token === '}') scopes.pop();
    else if (token !== ';') scopes.push(namespace ?? '');
    statement = end;
  }
  const defined = new Set(kernels.filter(({ body }) => body).map(({ name }) => name));
  return kernels.filter(({ name, body }) => body || !defined.has(name));
}

/** The data members of a struct defined in the text; null if it has no such definition. */
export function findStruct(text: string, name: string): Declared[] | null {
  const code = codeOf(text);
  for (const match of code.matchAll(
    /\b(?:struct|class)\b([^;{}()]*(?:\([^(){};]*\)[^;{}()]*)?)\{/g,
  )) {
    const open = match.index + match[0].length - 1;
    const close = closingIndex(code, open);
    const alias = /^\s*(\w+)\s*;/.exec(code.slice(close + 1, close + 200))?.[1];
    if (alias !== name && match[1]!.split(':')[0]!.trim().split(/\W/).at(-1) !== name) continue;
    let body = code.slice(open + 1, close).replace(/\b(public|private|protected)\s*:/g, '');
    for (let brace = body.indexOf('{'); brace >= 0; brace = body.indexOf('{')) {
      body = `${body.slice(0, brace)};${body.slice(closingIndex(body, brace) + 1)}`;
    }
    return body
      .split(';')
      .filter((member) => !/\(|\b(static|using|typedef|enum|friend)\b/.test(member.split('=')[0]!))
      .flatMap((member) => {
        const [first, ...others] = splitList(member);
        if (!first) return [];
        const declared = parseDeclared(first);
        const base = declared.type.replace(/[*\s]+$/, '');
        return [declared, ...others.map((other) => parseDeclared(`${base} ${other}`))];
      })
      .filter((member) => member.name);
  }
  return null;
}
