/** Keeps an answer small enough for an agent's context. The artifact has all of it. */
import { clip } from '../../formats/text.ts';

const [MOST_TEXT, MOST_DATA, MOST_STRING] = [10_000, 16_000, 1000];
/** The data, and the text twice. */
const MOST_IN_ALL = 27_000;
/** Fields that are long, and only of use to a program. */
const BULK = new Set(['samplesUs', 'sources']);

export function boundedText(text: string): string {
  if (text.length <= MOST_TEXT) return text;
  const [head, tail] = [text.slice(0, 0.8 * MOST_TEXT), text.slice(-0.2 * MOST_TEXT)];
  return `${head}\n[${text.length - MOST_TEXT} characters are left out: ask for less, or read the artifact]\n${tail}`;
}

const hasFailed = (item: unknown) =>
  /^(fail|invalid)$/.test(String((item as { status?: unknown } | null)?.status));

/** Shortens lists, keeping failures, until the data fits. `leftOut` counts the items lost, by path. */
export function boundedData(
  data: unknown,
  textLength: number,
): { data: unknown; leftOut: Record<string, number> } {
  for (let most = 64; ; most = Math.floor(most / 2)) {
    const leftOut: Record<string, number> = {};
    const trim = (value: unknown, path: string): unknown => {
      if (typeof value === 'string') return clip(value, MOST_STRING);
      if (typeof value !== 'object' || !value) return value;
      if (!Array.isArray(value)) {
        const entries = Object.entries(value).filter(([key]) => !BULK.has(key));
        return Object.fromEntries(
          entries.map(([key, item]) => [key, trim(item, `${path}.${key}`)]),
        );
      }
      // A short list of numbers, such as a grid, means nothing in part.
      const room = typeof value[0] === 'number' ? Math.max(most, 8) : most;
      const places = [...value.keys()].sort(
        (a, b) => Number(hasFailed(value[b])) - Number(hasFailed(value[a])),
      );
      if (value.length > room) leftOut[path] = (leftOut[path] ?? 0) + value.length - room;
      return places
        .slice(0, room)
        .sort((a, b) => a - b)
        .map((i) => trim(value[i], `${path}[]`));
    };
    const trimmed = trim(data, 'data');
    if (
      most === 0 ||
      JSON.stringify(trimmed ?? null).length <= Math.min(MOST_DATA, MOST_IN_ALL - 2 * textLength)
    )
      return { data: trimmed, leftOut };
  }
}
