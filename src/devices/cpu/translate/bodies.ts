/** Small additions to device functions. */
import type { Edits, Span, Tokens } from '../../../formats/cuda/tokens.ts';

const STARTS_EXPRESSION = /^(return|else|do|case|new|delete|sizeof|throw|operator)$/;

/** Whether `name[` here declares an array, as in `float sums[4]` or `float (&sums)[4]`. */
function declaresArray(tokens: Tokens, at: number): boolean {
  if (tokens.at(at - 1) === '&' && tokens.at(at + 1) === ')') return tokens.at(at + 2) === '[';
  if (tokens.at(at + 1) !== '[') return false;
  let start = at;
  while (start > 0 && !/^[;{}]$/.test(tokens.at(start - 1)) && tokens.partner(start - 1) < at)
    start = Math.min(tokens.partner(start - 1), start - 1);
  const parts = tokens.split([start, at + 1]);
  if (parts.length > 1 && parts.at(-1)![0] === at)
    return (
      /^[;{}]$/.test(tokens.at(start - 1)) && /^[\w:]+(<.*>)? [\w*]/.test(tokens.text(parts[0]!))
    );
  return (
    (tokens.isWord(at - 1) && !STARTS_EXPRESSION.test(tokens.at(at - 1))) ||
    (tokens.at(at - 1) === '>' && /^[\w: ]+<.*>$/.test(tokens.text([start, at])))
  );
}

/**
 * Local arrays are on a thread's stack, where the analysis does not look, and `variables` have no gaps
 * between them. So each index into one is checked where it is written.
 * Taking an element's address reads nothing, and is left alone.
 */
export function checkIndexes(edits: Edits, [from, to]: Span, variables: Set<string>): void {
  const { tokens } = edits;
  const arrays = new Set<string>();
  for (let i = from; i < to; i++) {
    const name = tokens.at(i);
    if (name === '__shared__') i = tokens.find([i, to], ';');
    else if (!tokens.isWord(i) || ['.', '->', '::'].includes(tokens.at(i - 1))) continue;
    else if (declaresArray(tokens, i)) arrays.add(name);
    else if (
      (arrays.has(name) || variables.has(name)) &&
      tokens.at(i - 1) !== '&' &&
      !(tokens.at(i - 1) === '*' && tokens.isWord(i - 2) && /^[;{}]$/.test(tokens.at(i - 3)))
    ) {
      for (let open = i + 1, axis = 0; tokens.at(open) === '['; open = tokens.after(open), axis++) {
        if (axis && !arrays.has(name)) break;
        edits.after(open, `kw_cpu::within<decltype(${name}), ${axis}>((`);
        edits.before(tokens.partner(open), `), "${name}")`);
      }
    }
  }
}

/** A loop that may wait on a volatile word lets other threads run. Atomics do that by themselves. */
export function pollInLoops(edits: Edits, span: Span): void {
  const { tokens } = edits;
  const mayWait = tokens
    .words(span)
    .some((word) => /^(volatile|__threadfence\w*|__ldcv|__ldcg)$/.test(word));
  for (let i = span[0]; i < span[1]; i++) {
    if (tokens.at(i) !== 'while' || tokens.at(i + 1) !== '(') continue;
    const next = tokens.after(i + 1);
    const isEmpty = tokens.at(next) === ';' || tokens.at(next + 1) === '}';
    const declares = tokens.isWord(i + 2) && tokens.isWord(i + 3);
    const isConstant = /^(0|false)$/.test(tokens.text(tokens.inside(i + 1)));
    if ((mayWait || isEmpty) && !declares && !isConstant) edits.after(i + 1, 'kw_cpu::poll(), ');
  }
}
