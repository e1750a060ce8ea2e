/** Says in words where in a tensor the marked elements lie. */
import { product } from '../../core/numbers.ts';

function axisName(axis: number, rank: number): [one: string, many: string] {
  if (rank === 1) return ['element', 'elements'];
  if (axis >= rank - 2) return axis === rank - 1 ? ['column', 'columns'] : ['row', 'rows'];
  return [`index of dimension ${axis}`, `indices of dimension ${axis}`];
}

/** The shortest period with which the flags repeat, among small ones. */
function periodOf(flags: Uint8Array): number | undefined {
  const periods = [2, 3, 4, 8, 16, 32, 64, 128, 256, 512, 1024].filter(
    (period) => 2 * period <= flags.length,
  );
  return periods.find((period) => flags.every((flag, i) => flag === flags[i % period]));
}

function describeAxis(
  flags: Uint8Array,
  [one, many]: [string, string],
): { text: string; count: number } {
  const [first, last] = [flags.indexOf(1), flags.lastIndexOf(1)];
  const count = flags.reduce((total, flag) => total + flag, 0);
  const atEnd = last === flags.length - 1;
  const say = (text: string) => ({ text, count });
  if (count === flags.length) return say('');
  if (count === 1) {
    return say(
      atEnd
        ? `only the last ${one}`
        : first === 0
          ? `only the first ${one}`
          : `only ${one} ${first}`,
    );
  }
  if (count === last - first + 1)
    return say(atEnd ? `${many} from ${first} on` : `${many} ${first} to ${last}`);
  const period = periodOf(flags);
  if (period) {
    const [from, to] = [first, flags.lastIndexOf(1, period - 1)];
    const inPeriod = flags.subarray(0, period).reduce((total, flag) => total + flag, 0);
    if (inPeriod === to - from + 1) {
      return say(
        `${from === to ? `${one} ${from}` : `${many} ${from} to ${to}`} of every ${period}`,
      );
    }
  }
  // A tail in which a few elements happen to be right is still a tail.
  const dense = count >= 0.9 * (last - first + 1);
  if (dense && last - first + 1 < 0.99 * flags.length)
    return say(`most ${many} from ${first} to ${last}`);
  return say(dense ? '' : `${count} ${many} between ${first} and ${last}`);
}

/** `marks` has one bit an element, lowest bit first. */
export function describePattern(marks: Uint8Array, shape: readonly number[]): string {
  const total = product(shape);
  const dims = shape.length ? shape : [1];
  const flags = dims.map((size) => new Uint8Array(size));
  const width = dims.at(-1)!;
  let marked = 0;
  for (let row = 0; row * width < total; row++) {
    const before = marked;
    for (let column = 0, i = row * width; column < width; column++, i++) {
      if (!((marks[i >> 3]! >> (i & 7)) & 1)) continue;
      flags.at(-1)![column] = 1;
      marked++;
    }
    for (let axis = dims.length - 2, rest = row; axis >= 0 && marked > before; axis--) {
      flags[axis]![rest % dims[axis]!] = 1;
      rest = Math.floor(rest / dims[axis]!);
    }
  }
  if (marked === total) return 'everywhere';
  const axes = flags.map((axisFlags, axis) => describeAxis(axisFlags, axisName(axis, dims.length)));
  const text = axes
    .map((axis) => axis.text)
    .filter(Boolean)
    .join(', ');
  if (!text) return marked >= 0.9 * total ? 'nearly everywhere' : 'scattered throughout';
  return marked < 0.5 * product(axes.map(({ count }) => count)) ? `scattered over ${text}` : text;
}

export function formatIndex(index: number, shape: readonly number[]): string {
  return `[${shape.map((size, axis) => Math.floor(index / product(shape.slice(axis + 1))) % size).join(', ')}]`;
}
