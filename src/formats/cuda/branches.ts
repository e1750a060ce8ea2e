/** Settles a text's `#if` branches. */
import { Tokens } from './tokens.ts';

/** Empties each branch beside one that holds a `built` line. Every line keeps its number. */
export function withChosenBranches(text: string, built: readonly number[]): string {
  const lines = text.split('\n');
  const isBuilt = new Set(built);
  // For each open #if, its directives so far: the line before each, and its last line.
  const open: { before: number; last: number }[][] = [];
  let [offset, line] = [0, 1];
  const lineAt = (next: number) => {
    line += text.slice(offset, next).split('\n').length - 1;
    offset = next;
    return line;
  };
  for (const directive of new Tokens(text).directives) {
    const [, kind] = /^#\s*(if|el|endif)/.exec(directive.text) ?? [];
    if (!kind) continue;
    if (kind === 'if') open.push([]);
    open.at(-1)?.push({ before: lineAt(directive.start) - 1, last: lineAt(directive.end) });
    if (kind !== 'endif') continue;
    const marks = open.pop() ?? [];
    const branches = marks.slice(1).map(({ before }, i) => [marks[i]!.last, before] as const);
    const unbuilt = branches.filter(
      ([from, to]) => !lines.slice(from, to).some((_, i) => isBuilt.has(from + i + 1)),
    );
    if (unbuilt.length < branches.length)
      for (const [from, to] of unbuilt) lines.fill('', from, to);
  }
  return lines.join('\n');
}
