/** Leaves out of a source whatever its entries cannot reach. It goes by names, so it errs towards keeping. */
import { groupBy } from '../../core/collections.ts';
import { macrosIn, wordsIn } from '../../formats/cuda/macros.ts';
import { type Declaration, outline, specifiersOf } from '../../formats/cuda/outline.ts';
import type { Edits, Tokens } from '../../formats/cuda/tokens.ts';
import type { BuildRequest } from './build.ts';

const ON_DEVICE = ['__global__', '__device__', '__constant__', '__shared__'];
const LOOP_PRAGMA = /^#\s*pragma\s+((no)?unroll|omp|clang loop|GCC (unroll|ivdep))\b/;

interface Part {
  edits: Edits;
  own: Declaration;
  onDevice: boolean;
}

/** A loop's pragma goes with its function, or the compiler warns that it precedes no statement. */
function drop({ edits, own: { span } }: Part): void {
  const { tokens } = edits;
  const [from, to] = [tokens.list[span[0]]!.start, tokens.end(span[1] - 1)];
  edits.replaceAll(span);
  for (const directive of tokens.directives)
    if (directive.start > from && directive.start < to && LOOP_PRAGMA.test(directive.text))
      edits.dropDirective(directive);
}

const wordsInDecltype = (tokens: Tokens): string[] =>
  tokens.list.flatMap(({ text }, i) =>
    text === 'decltype' ? tokens.words(tokens.inside(i + 1)) : [],
  );

export function dropUnneeded(files: Edits[], { entries, defines, host }: BuildRequest): void {
  const macros = macrosIn(files.map(({ tokens }) => tokens));
  const deviceWords = new Set(ON_DEVICE);
  for (let size = 0; size < deviceWords.size; ) {
    size = deviceWords.size;
    for (const [name, texts] of macros)
      if (texts.flatMap(wordsIn).some((word) => deviceWords.has(word))) deviceWords.add(name);
  }
  const parts = files.flatMap((edits) =>
    outline(edits.tokens).map((own): Part => {
      const specifiers = specifiersOf(edits.tokens, own);
      // A macro from a library's header, such as C10_DEVICE, may stand for a qualifier too.
      const onDevice = specifiers.some(
        (word) =>
          deviceWords.has(word) || /^(KW_INLINE|constexpr)$|^[A-Z\d_]*DEVICE[A-Z_]*$/.test(word),
      );
      return { edits, own, onDevice };
    }),
  );
  const asked = new Set(files.flatMap(({ tokens }) => wordsInDecltype(tokens)));
  // A function that is only declared, for its type to be asked, is on neither side.
  const isTrait = ({ body, names }: Declaration) => body === null && asked.has(names[0]!);
  const usable = parts.filter(
    ({ own, onDevice }) => host || onDevice || own.kind !== 'function' || isTrait(own),
  );
  const byName = new Map([
    ...groupBy(
      usable.flatMap((part) => part.own.names.map((name) => ({ name, part }))),
      ({ name }) => name,
    ),
  ]);

  const kept = new Set<Part>();
  const needed = new Set(
    [...entries.map(({ kernel }) => kernel), ...Object.values(defines).map(String)].flatMap(
      wordsIn,
    ),
  );
  const keep = (part: Part) => {
    if (kept.has(part)) return;
    kept.add(part);
    for (const word of part.edits.tokens.words(part.own.span)) needed.add(word);
  };
  for (const part of usable) {
    const { own, edits, onDevice } = part;
    const usesNamespace = edits.tokens.text([own.head, own.head + 2]) === 'using namespace';
    // What a macro declares has no name that can be read here.
    const byMacro = onDevice && (own.kind === 'macro' || macros.has(own.names[0]!));
    if (usesNamespace || byMacro || (onDevice && own.names[0] === 'operator')) keep(part);
  }
  for (const word of needed) {
    for (const { part } of byName.get(word) ?? []) keep(part);
    for (const text of macros.get(word) ?? []) {
      for (const inner of wordsIn(text)) needed.add(inner);
      if (text.includes('##')) usable.filter(({ onDevice }) => onDevice).forEach(keep);
    }
  }
  for (const part of parts) {
    const { tokens } = part.edits;
    const instantiates = tokens.at(part.own.head) === 'template' && !host;
    if (!kept.has(part) || instantiates) drop(part);
  }
}
