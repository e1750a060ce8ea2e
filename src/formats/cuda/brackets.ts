/** Pairs the brackets of C++ text, in which each branch of an #if may open or close the same block. */

interface Placed {
  text: string;
  start: number;
}

const CLOSERS = new Map(Object.entries({ '(': ')', '[': ']', '{': '}' }));
const CLOSING = new Set(CLOSERS.values());

/** Each branch of the given conditionals starts with the brackets that were open at its #if. */
function pair(tokens: Placed[], directives: Placed[]) {
  const partners = new Map<number, number>();
  const conditionals: { before: number[]; after: number[][] }[] = [];
  const twins: [earlier: number, later: number | undefined][] = [];
  let [open, next, strays] = [[] as number[], 0, 0];
  const obey = ({ text }: Placed) => {
    const own = conditionals.at(-1);
    if (/^#\s*if/.test(text)) conditionals.push({ before: [...open], after: [] });
    else if (own && /^#\s*el(se|if)/.test(text)) {
      own.after.push(open);
      open = [...own.before];
    } else if (own && /^#\s*endif/.test(text)) {
      for (const branch of conditionals.pop()!.after) {
        strays += Math.abs(branch.length - open.length);
        for (const [depth, index] of branch.entries()) twins.push([index, open[depth]]);
      }
    }
  };
  for (const [index, { text, start }] of tokens.entries()) {
    while (next < directives.length && directives[next]!.start < start) obey(directives[next++]!);
    if (CLOSERS.has(text)) open.push(index);
    else if (!CLOSING.has(text)) continue;
    else if (CLOSERS.get(tokens[open.at(-1) ?? index]!.text) !== text) strays++;
    else partners.set(index, open.at(-1)!).set(open.pop()!, index);
  }
  for (const index of open) partners.set(index, tokens.length);
  for (const [earlier, later] of twins.reverse())
    if (later !== undefined && partners.has(later)) partners.set(earlier, partners.get(later)!);
  return { partners, unpaired: strays + open.length };
}

/** Each bracket's partner, by token. One that never closes has the end of the list. */
export function pairBrackets(tokens: Placed[], directives: Placed[]): Map<number, number> {
  const byBranch = pair(tokens, directives);
  if (!byBranch.unpaired) return byBranch.partners;
  // A block may also open under one #if and close under another.
  const asWritten = pair(tokens, []);
  return (byBranch.unpaired < asWritten.unpaired ? byBranch : asWritten).partners;
}
