import { fail } from './errors.ts';

export const ceilDiv = (a: number, b: number): number => Math.ceil(a / b);
export const roundUp = (a: number, b: number): number => ceilDiv(a, b) * b;
export const clamp = (x: number, low: number, high: number): number =>
  Math.min(high, Math.max(low, x));
export const sum = (values: readonly number[]): number => values.reduce((a, b) => a + b, 0);
export const product = (values: readonly number[]): number => values.reduce((a, b) => a * b, 1);
export const range = (count: number): number[] => Array.from({ length: count }, (_, i) => i);

export function formatBytes(bytes: number): string {
  const units = ['B', 'KB', 'MB', 'GB', 'TB', 'PB'];
  const step = clamp(Math.floor(Math.log10(Math.max(1, bytes)) / 3), 0, units.length - 1);
  return `${Number((bytes / 1000 ** step).toPrecision(3))} ${units[step]}`;
}

/** Reads `500MB`, `2 GiB` or a plain count of bytes. */
export function parseBytes(text: string): number {
  const [, digits, prefix = '', binary] =
    /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?$/i.exec(text.trim()) ?? [];
  if (!digits) fail('usage', `Cannot read the size "${text}".`, 'Write it as 500MB or 2GB.');
  return Math.floor(
    Number(digits) * (binary ? 1024 : 1000) ** ' kmgt'.indexOf(prefix.toLowerCase()),
  );
}

/** A 32-bit hash of integers, for deriving one seed from several. */
export function mixSeed(...parts: number[]): number {
  let hash = 0x9e3779b9;
  for (const part of parts) {
    hash = Math.imul(hash ^ part, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
    hash ^= hash >>> 16;
  }
  return hash >>> 0;
}

/** A seeded generator of uniform values in [0, 1). */
export function seededRandom(seed: number): () => number {
  let counter = 0;
  return () => mixSeed(seed, counter++) / 2 ** 32;
}

/** How many leading items pass, in a list where those that pass come first. */
export function countWhile<T>(items: readonly T[], passes: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}
