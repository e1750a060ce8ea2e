/** Counts what a reader dropped, merged or doubted, so that each kind makes one warning. */
export class Doubts {
  readonly #counts = new Map<string, number>();

  /** `what` follows "FILE has", with `#` for the count. */
  add(what: string, count = 1): void {
    if (count) this.#counts.set(what, (this.#counts.get(what) ?? 0) + count);
  }

  about(subject: string): string[] {
    return [...this.#counts].map(
      ([what, count]) => `${subject} has ${what.replace('#', `${count}`)}.`,
    );
  }
}

export const DAMAGED_ROWS = '# damaged row(s), which were left out';
