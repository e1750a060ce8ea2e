/** The shapes that an export covers, and the keys that its function therefore takes. */
import { fail } from '../../core/errors.ts';
import { range } from '../../core/numbers.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { parseValue, resolveShape } from '../../core/shape.ts';

const MOST_SIZES = 1 << 18;

export interface Coverage {
  /** In the order of the function's arguments. */
  keys: string[];
  /** In order of the keys' values. */
  shapes: Shape[];
  ranges: Record<string, [from: number, to: number]>;
}

function parseRanges(texts: readonly string[]): Coverage['ranges'] {
  const parts = texts
    .flatMap((text) => text.split(','))
    .map((text) => {
      const [, key, ...ends] = /^\s*(\w+)\s*=\s*(\S+?)\s*\.\.\s*(\S+)\s*$/.exec(text) ?? [];
      const [from, to] = ends.map(parseValue) as number[];
      if (
        !key ||
        !Number.isSafeInteger(from) ||
        !Number.isSafeInteger(to) ||
        from! < 0 ||
        from! > to!
      )
        fail(
          'usage',
          `"${text}" is no range of sizes.`,
          'Write the least and then the greatest, as in --dynamic m=1..16384.',
        );
      return [key, [from, to]];
    });
  return Object.fromEntries(parts);
}

/** `given` are the keys that the user set, so that those which follow from a dynamic one go on following it. */
export function coverageOf(
  operator: Operator,
  given: Partial<Shape>[],
  dynamic: readonly string[],
): Coverage {
  const ranges = parseRanges(dynamic);
  const count = Object.values(ranges).reduce(
    (total, [from, to]) => total * (to - from + 1),
    given.length,
  );
  if (count > MOST_SIZES)
    fail(
      'usage',
      `That is ${count} sizes to plan, and the limit is ${MOST_SIZES}.`,
      'Narrow the range, or list sizes with --shape.',
    );
  let partial = given;
  for (const [key, [from, to]] of Object.entries(ranges))
    partial = partial.flatMap((shape) =>
      range(to - from + 1).map((i) => ({ ...shape, [key]: from + i })),
    );
  const shapes = partial.map((shape) => resolveShape(operator, shape));
  const differs = (key: string) => shapes.some((shape) => shape[key] !== shapes[0]![key]);
  const listed = Object.keys(shapes[0]!).filter(
    (key) => !(key in ranges) && given.some((shape) => key in shape) && differs(key),
  );
  const keys = [...listed, ...Object.keys(ranges)];
  const order = (a: Shape, b: Shape) =>
    keys.reduce((found, key) => found || Number(a[key]) - Number(b[key]), 0);
  const odd = keys.find((key) => shapes.some((shape) => !Number.isInteger(Number(shape[key]))));
  if (odd)
    fail(
      'usage',
      `The shapes differ in ${odd}, which is not a whole number.`,
      'Export each under a --name of its own.',
    );
  shapes.sort(order);
  return { keys, ranges, shapes: shapes.filter((shape, i) => !i || order(shapes[i - 1]!, shape)) };
}

export const sizesOf = ({ keys }: Pick<Coverage, 'keys'>, shape: Shape): number[] =>
  keys.map((key) => Number(shape[key]));
