/** What a source's macros can bring into its code. Nothing is expanded, and every branch of an #if counts. */
import { groupBy } from '../../core/collections.ts';
import type { Tokens } from './tokens.ts';

/** The #define lines of each name. */
export type Macros = Map<string, string[]>;

export const wordsIn = (text: string): string[] => text.match(/[A-Za-z_]\w*/g) ?? [];

export const macrosIn = (files: Tokens[]): Macros =>
  groupBy(
    files
      .flatMap(({ directives }) => directives.map(({ text }) => text))
      .filter((text) => /^#\s*define/.test(text)),
    (text) => wordsIn(text)[1]!,
  );

/** The code, followed by the definitions of the macros that it uses, however indirectly. */
export function withMacros(code: string, macros: Macros): string {
  const texts = new Set([code]);
  for (const text of texts)
    for (const word of wordsIn(text)) for (const own of macros.get(word) ?? []) texts.add(own);
  return [...texts].join(';\n');
}
