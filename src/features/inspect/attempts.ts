/** Builds as much of a file as will build. */
import { groupBy } from '../../core/collections.ts';
import { KernelwrightError } from '../../core/errors.ts';
import type { Target } from '../../core/tiers.ts';
import { type Build, type BuildRequest, lacksTorch } from '../../devices/compile/build.ts';
import { needsRelocation } from '../../devices/compile/fixes.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { entryName } from '../../formats/cuda/functions.ts';

const RELOCATABLE = '-rdc=true';

/** With `isolated`, it first tries without all that the entries do not need. */
export function buildFor(
  request: BuildRequest,
  target: Target,
  isolated: boolean,
  warn: (text: string) => void,
): Build {
  try {
    return buildCubin({ ...request, isolated }, target.capability);
  } catch (error) {
    if (!(error instanceof KernelwrightError)) throw error;
    if (needsRelocation(error.message) && !request.flags.includes(RELOCATABLE)) {
      warn(`This is built with ${RELOCATABLE}. The figures leave out what other files define.`);
      return buildFor(
        { ...request, flags: [...request.flags, RELOCATABLE] },
        target,
        isolated,
        warn,
      );
    }
    if (!isolated || lacksTorch(request)) throw error;
    return buildFor(request, target, false, warn);
  }
}

/** A kernel that fails by our own lack, or by our own guess, does not hide the others. */
export function sparing<T>(
  names: string[],
  guesses: string[],
  build: (names: string[]) => T[],
  skip: (name: string, note: string) => void,
): T[] {
  try {
    return build(names);
  } catch (error) {
    const groups = groupBy(names, entryName);
    const isOurs = (own: string[], thrown: unknown): thrown is KernelwrightError =>
      thrown instanceof KernelwrightError &&
      (/^(unsupported|bad-declaration)$/.test(thrown.code) ||
        own.some((name) => guesses.includes(name)));
    if (!isOurs(names, error)) throw error;
    const guess = names.find((name) => guesses.includes(name));
    const refusal =
      guess && error.code === 'bad-declaration'
        ? new KernelwrightError(
            'not-found',
            `The file never launches ${entryName(guess)}, and the guess ${guess} does not build.`,
            `Name an instance: --kernel '${entryName(guess)}<...>'. If a library's types are its arguments, give that with -I.`,
          )
        : error;
    if (groups.size < 2) throw refusal;
    const built = [...groups].flatMap(([name, own]) => {
      try {
        return build(own);
      } catch (inner) {
        if (!isOurs(own, inner)) throw inner;
        skip(name, inner.message.split('\n', 2).join(' '));
        return [];
      }
    });
    if (!built.length) throw refusal;
    return built;
  }
}
