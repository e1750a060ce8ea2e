/**
 * Streams the objects of a long JSON list. PyTorch writes names into its traces unescaped, so the
 * text is cut between objects, where a stray quote cannot mislead, and each part is parsed by itself.
 */
import { fail } from '../../core/errors.ts';
import { shortPath } from '../../system/paths.ts';
import type { Doubts } from '../doubts.ts';
import { readChunks } from '../lines.ts';

export type Item = Record<string, unknown>;

const MOST_IN_ITEM = 16e6;
/** An object that holds a list of objects is cut into at most this many parts, and joined again. */
const MOST_PARTS = 64;
const TOO_DEEP = /(?:[[{]\s*(?:"\w*"\s*:\s*)?){64}/;
const LIST_START = /^\s*\[|"traceEvents"\s*:\s*\[/;
const BETWEEN = /(?<=\})\s*,\s*(?=\{\s*")/;
const STRING_VALUE = /(:\s*)"(.*?)"(?=\s*,\s*"[\w ]+"\s*:|\s*\}\s*(?:\}\s*)?$)/gs;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

const withStringsEscaped = (text: string) =>
  text.replace(STRING_VALUE, (whole, colon: string, value: string) =>
    parsed(`"${value}"`) === undefined ? colon + JSON.stringify(value) : whole,
  );

/** Where the last object that surely has another after it ends, and where that other begins. */
function lastCut(text: string, from: number): [number, number] | null {
  for (let at = text.lastIndexOf('{'); at > from; at = text.lastIndexOf('{', at - 1)) {
    const start = Math.max(0, at - 64);
    const gap = /\}(\s*,\s*)$/.exec(text.slice(start, at));
    if (gap && /^\{\s*"/.test(text.slice(at, at + 64))) return [at - gap[1]!.length, at];
  }
  return null;
}

/** What follows the list may hold a list of its own, of the devices. */
const isPastList = (text: string) =>
  text.includes('Properties"') && /\]\s*,\s*"\w+Properties"/.test(text);

/** Calls `take` on each object. It gives the text around the list, and whether the file is whole. */
export async function forEachItem(
  path: string,
  doubts: Doubts,
  take: (item: Item) => void,
): Promise<{ around: string; whole: boolean }> {
  let [rest, head] = ['', null as string | null];
  let parts: string[] = [];
  const takeAll = (items: unknown[]) => {
    for (const item of items) if (item && typeof item === 'object') take(item as Item);
  };
  const dropParts = () => {
    if (parts.length) doubts.add('# damaged event(s), which were left out');
    parts = [];
  };
  const takePart = (part: string): boolean => {
    const joined = parts.length ? parsed([...parts, part].join()) : undefined;
    const clean = joined ?? parsed(part);
    const item = (clean ?? (part.length < 1e5 && parsed(withStringsEscaped(part)))) as Item;
    if (!item || (!joined && parts.length && !('ph' in item || 'cat' in item))) {
      if (parts.push(part) > MOST_PARTS) dropParts();
      return false;
    }
    if (!clean) doubts.add('# event(s) whose text breaks JSON, which were read as they stand');
    if (joined) parts = [];
    dropParts();
    takeAll([item]);
    return true;
  };
  const takeText = (text: string) => {
    const items = parts.length ? undefined : parsed(`[${text}]`);
    if (items) takeAll(items as unknown[]);
    else for (const part of text.split(BETWEEN)) takePart(part);
  };
  const refuse = (why: string) =>
    fail('bad-file', `${shortPath(path)} ${why}.`, "Check that it is a profiler's trace.");

  for await (const chunk of readChunks(path)) {
    if (head === null && !rest && TOO_DEEP.test(chunk)) refuse('is nested deeper than 64 levels');
    let searched = Math.max(0, rest.length - 64);
    rest += chunk;
    const start: RegExpExecArray | null = head === null ? LIST_START.exec(rest) : null;
    if (start)
      [head, rest, searched] = [
        rest.slice(0, start.index),
        rest.slice(start.index + start[0].length),
        0,
      ];
    const cut = head === null || isPastList(rest) ? null : lastCut(rest, searched);
    if (cut) takeText(rest.slice(0, cut[0]));
    if (cut) rest = rest.slice(cut[1]);
    if (rest.length > MOST_IN_ITEM) refuse('has an event, or other text, of over 16 MB');
  }
  if (head === null) return { around: rest, whole: true };

  rest = [...parts.splice(0), rest].join();
  const ends = [...rest.matchAll(/(?:\}|^)\s*,?\s*\](?=\s*(?:$|[`}]|,\s*["}]))/g)].slice(
    -MOST_PARTS,
  );
  const items = (end: RegExpExecArray) => rest.slice(0, end.index + Number(end[0][0] === '}'));
  const end = ends.find((one) => parsed(`[${items(one)}]`)) ?? ends[0];
  takeText(end ? items(end) : rest.replace(/,\s*$/, ''));
  if (end) dropParts();
  return { around: head + (end ? rest.slice(end.index) : ''), whole: Boolean(end) };
}
