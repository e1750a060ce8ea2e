/**
 * nvcc reads a file twice, and only the device's reading defines `__CUDA_ARCH__`. This puts the
 * host's reading of each function into the device's, so that one program holds both.
 */
import { groupBy } from '../../../core/collections.ts';
import { outline, specifiersOf, withMembers } from '../../../formats/cuda/outline.ts';
import { Tokens } from '../../../formats/cuda/tokens.ts';
import { ownParts } from './translate.ts';

/** A reading's functions, by where their bodies begin. */
function functionsIn(text: string) {
  const tokens = new Tokens(text, ownParts(text));
  const marks = tokens.directives.filter((directive) => /^# \d+ "/.test(directive.text));
  const functions = outline(tokens)
    .flatMap(withMembers)
    .filter(({ kind, body }) => kind === 'function' && body !== null)
    .filter(({ body }) => tokens.partner(body!) < tokens.list.length)
    .map((own) => {
      const [open, close] = [own.body!, tokens.partner(own.body!)];
      const [start, end] = [tokens.list[open]!.start, tokens.end(close)];
      const mark = marks.findLast((directive) => directive.start < start)!;
      const [, line, file] = /^# (\d+) (".*")/.exec(mark.text)!;
      const below = text.slice(mark.end, start).split('\n').length - 2;
      return {
        place: `# ${Number(line) + below} ${file}`,
        name: own.names[0],
        specifiers: specifiersOf(tokens, own),
        words: tokens.list.slice(open, close).map((token) => token.text),
        start,
        end,
      };
    });
  return groupBy(functions, ({ place, name }) => `${place} ${name}`);
}

/** Both are preprocessed. What lies outside functions stays as the device reads it. */
export function withHostView(device: string, host: string): string {
  const hosts = functionsIn(host);
  const changes = [...functionsIn(device)].flatMap(([key, namesakes]) =>
    namesakes.flatMap(({ specifiers, words, place, start, end }, i) => {
      const other = hosts.get(key)?.[i];
      const has = (word: string) => specifiers.includes(word);
      if (!other || other.words.join(' ') === words.join(' ')) return [];
      if (has('__global__') || (has('__device__') && !has('__host__'))) return [];
      const body = host.slice(other.start, other.end);
      // A host function's device code is in its lambdas, and the translator takes all asm for PTX.
      if (words.includes('__device__')) return [];
      if (!has('__device__') && !has('constexpr')) return { start, end, text: body };
      if (other.words.some((word) => /^(__)?asm/.test(word))) return [];
      // Two bodies in one function would have to agree on the type that they return.
      if (has('auto')) return [];
      const onDevice = '__builtin_is_constant_evaluated() || kw_cpu::runs_device_code()';
      const text = `{ if (${onDevice}) ${device.slice(start, end)} else\n${place}\n${body} }`;
      return { start, end, text };
    }),
  );
  changes.sort((a, b) => a.start - b.start);
  const parts = changes.map(
    ({ start, text }, i) => device.slice(changes[i - 1]?.end, start) + text,
  );
  return parts.join('') + device.slice(changes.at(-1)?.end);
}
