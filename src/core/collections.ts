export const unique = <T>(items: Iterable<T>): T[] => [...new Set(items)];

export function mapValues<A, B>(
  record: Readonly<Record<string, A>>,
  convert: (value: A, key: string) => B,
): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([k, v]) => [k, convert(v, k)]));
}

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) remember(groups, keyOf(item), () => []).push(item);
  return groups;
}

/** The cached value for `key`, made on first use. */
export function remember<K, V>(
  cache: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => V,
): V {
  let value = cache.get(key);
  if (value === undefined) {
    value = make();
    cache.set(key, value);
  }
  return value;
}

/** Calls `make` once, on first use. */
export function lazy<T>(make: () => T): () => T {
  let box: { value: T } | undefined;
  return () => {
    box ??= { value: make() };
    return box.value;
  };
}

/** The first item with the lowest score. */
export function minBy<T>(items: Iterable<T>, score: (item: T) => number): T | undefined {
  let best: { item: T; score: number } | undefined;
  for (const item of items) {
    const value = score(item);
    if (!best || value < best.score) best = { item, score: value };
  }
  return best?.item;
}

export const maxBy = <T>(items: Iterable<T>, score: (item: T) => number): T | undefined =>
  minBy(items, (item) => -score(item));

/** Disposes what it was given, newest first. Node 20 has no DisposableStack. */
export class Scope implements Disposable {
  #held: Disposable[] = [];

  use<T extends Disposable>(resource: T): T {
    this.#held.push(resource);
    return resource;
  }

  /** Hands everything held to a new scope, so that leaving this one frees nothing. */
  move(): Scope {
    const next = new Scope();
    next.#held = this.#held.splice(0);
    return next;
  }

  [Symbol.dispose](): void {
    for (const resource of this.#held.splice(0).reverse()) resource[Symbol.dispose]();
  }
}

/** Every way to take one value for each key. */
export function combinations<T>(
  options: Readonly<Record<string, readonly T[]>>,
): Record<string, T>[] {
  return Object.entries(options).reduce<Record<string, T>[]>(
    (partial, [key, values]) =>
      partial.flatMap((chosen) => values.map((value) => ({ ...chosen, [key]: value }))),
    [{}],
  );
}
