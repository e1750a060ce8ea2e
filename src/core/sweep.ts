/** Reads `k=v,k=v` where a value may be a sweep: `1..4096`, `8..64:8` or `1,2,48`. */
import { combinations, unique } from './collections.ts';
import { fail } from './errors.ts';
import { product, range } from './numbers.ts';
import type { Shape, Value } from './operator.ts';
import { parsePairs, parseValue } from './shape.ts';

/** Each key's values, in the order given. */
export type Sweep = Record<string, Value[]>;

export const MOST_IN_SWEEP = 1000;

const RANGE = /^(.*?)\.\.(.*?)(?::(.*))?$/;
const GROUPED_DIGITS = /^[1-9]\d{0,2}(,\d{3})+$/;

type Refuse = (problem: string, fix: string) => never;

const refuseSize = (count: number, refuse: Refuse): never =>
  refuse(
    `it has ${count} points, and the limit is ${MOST_IN_SWEEP}`,
    'Take a longer step, or powers of two as in m=1..4096.',
  );

function valuesOf(item: string, refuse: Refuse): Value[] {
  const parts = RANGE.exec(item);
  if (!parts) return [parseValue(item)];
  const numberOf = (text: string) => {
    const value = parseValue(text);
    return typeof value === 'number' && Number.isFinite(value)
      ? value
      : refuse(`${item} is not a range of numbers`, 'Write FROM..TO or FROM..TO:STEP.');
  };
  const [from, to] = [numberOf(parts[1]!), numberOf(parts[2]!)];
  if (from > to) refuse(`${item} is reversed, so it is empty`, `Write ${to}..${from}.`);
  if (parts[3] === undefined) {
    const powers = range(64).map((exponent) => 2 ** exponent);
    if (to > Number.MAX_SAFE_INTEGER)
      refuse(`${item} ends beyond the limit of 2^53`, 'End it sooner.');
    return [from, ...powers.filter((power) => power > from && power < to), to];
  }
  const step = numberOf(parts[3]);
  if (step <= 0) refuse(`the step of ${item} must be above 0`, 'Write FROM..TO:STEP.');
  const count = Math.floor((to - from) / step + 1e-9) + 1;
  if (count > MOST_IN_SWEEP) refuseSize(count, refuse);
  return range(count).map((i) => Number((from + i * step).toPrecision(15)));
}

/** `4,096` and `16,384` are far more likely one number than two. */
function isOneNumber(list: string): boolean {
  const joined = Number(list.replaceAll(',', ''));
  return GROUPED_DIGITS.test(list) && (list.includes(',0') || Number.isInteger(Math.log2(joined)));
}

export function parseSweep(text: string, what = 'shape'): Sweep {
  const refuse: Refuse = (problem, fix) =>
    fail(
      what === 'shape' ? 'bad-shape' : 'usage',
      `Cannot sweep the ${what} "${text}": ${problem}.`,
      fix,
    );
  // A key's further values are the pieces after it that have no key of their own.
  const groups: string[][] = [];
  const tidy = text.replace(/\s*(\.\.|:)\s*/g, '$1');
  for (const piece of tidy.split(',').filter((own) => own.trim())) {
    if (groups.length && /^[^=\s]+$/.test(piece.trim())) groups.at(-1)!.push(piece.trim());
    else groups.push([piece]);
  }
  const keys = Object.keys(parsePairs(groups.map(([pair]) => pair).join(','), what));
  const entries = groups.map(([pair, ...more], i): [string, Value[]] => {
    const items = [pair!.split('=')[1]!.trim(), ...more];
    if (isOneNumber(items.join(',')))
      refuse(
        `${items.join(',')} may be one number or several`,
        `Write ${items.join('')}, with no commas inside numbers, or give --${what} once for each.`,
      );
    return [keys[i]!, unique(items.flatMap((item) => valuesOf(item, refuse)))];
  });
  const count = product(entries.map(([, values]) => values.length));
  return count > MOST_IN_SWEEP ? refuseSize(count, refuse) : Object.fromEntries(entries);
}

export const pointsOf = (sweep: Sweep): Shape[] => combinations(sweep);

export const sweptKeys = (sweep: Sweep): string[] =>
  Object.keys(sweep).filter((key) => sweep[key]!.length > 1);
