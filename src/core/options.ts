import { fail } from './errors.ts';

/** Fails on an option that `owner` does not have, so that a misspelt one is never ignored. */
export function refuseUnknown(
  owner: string,
  options: object | undefined,
  known: readonly string[],
): void {
  for (const key in options) {
    if (!known.includes(key))
      fail(
        'bad-argument',
        `${owner} has no option "${key}".`,
        `Its options are ${known.join(', ')}.`,
      );
  }
}
