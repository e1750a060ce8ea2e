/** Decides which launch of one run stands for which of the other. */
import { diffArrays } from 'diff';
import { groupBy, remember } from '../../core/collections.ts';
import { bareName } from '../../formats/kernel-names.ts';
import { isWritten } from '../../runtime/recording/basics.ts';
import type { TraceBuffer, TraceLaunch } from '../../runtime/recording/model.ts';

/** A launch, or a whole call of an operator made to look like one. `index` counts launches. */
export interface Step extends TraceLaunch {
  index: number;
  /** How many launches it stands for. */
  span: number;
  /** Set in place of `call`, where it is compared with a program's launch. */
  ofOperator?: boolean;
}

export interface Aligned {
  a?: Step;
  b?: Step;
}

type Match = [number, number];
/** One foreign launch, or the launches of one call of ours. */
type Unit = Step[];

/** Myers's algorithm is quadratic in the edits. Beyond this many, matches are taken greedily. */
const MOST_EDITS = 1000;

/** The longest run of matches that rise on both sides. They come sorted by the first. */
function longestRising(matches: Match[]): Match[] {
  const ends: number[] = [];
  const previous = matches.map(([, b], i) => {
    let [low, high] = [0, ends.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (matches[ends[middle]!]![1] < b) low = middle + 1;
      else high = middle;
    }
    ends[low] = i;
    return ends[low - 1] ?? -1;
  });
  const rising: Match[] = [];
  for (let i = ends.at(-1) ?? -1; i >= 0; i = previous[i]!) rising.push(matches[i]!);
  return rising.reverse();
}

const placesOf = (keys: string[]) => groupBy(keys.keys(), (i) => keys[i]!);

function matchUnique(a: string[], b: string[]): Match[] {
  const [inA, inB] = [placesOf(a), placesOf(b)];
  const isUnique = (key: string) => inA.get(key)!.length === 1 && inB.get(key)?.length === 1;
  return longestRising(
    a.flatMap((key, i): Match[] => (isUnique(key) ? [[i, inB.get(key)![0]!]] : [])),
  );
}

function matchInOrder(a: string[], b: string[]): Match[] {
  const [inA, inB] = [placesOf(a), placesOf(b)];
  const left = [...a.keys()].filter((i) => inB.has(a[i]!));
  const right = [...b.keys()].filter((i) => inA.has(b[i]!));
  const changes = diffArrays(
    left.map((i) => a[i]!),
    right.map((i) => b[i]!),
    { maxEditLength: MOST_EDITS },
  );
  const matches: Match[] = [];
  if (!changes) {
    const used = new Map<string, { count: number }>();
    for (const i of left) {
      const other = inB.get(a[i]!)![remember(used, a[i]!, () => ({ count: 0 })).count++];
      if (other !== undefined) matches.push([i, other]);
    }
    return longestRising(matches);
  }
  let [i, j] = [0, 0];
  for (const { added, removed, count } of changes) {
    for (let n = 0; n < count && !added && !removed; n++)
      matches.push([left[i + n]!, right[j + n]!]);
    if (!added) i += count;
    if (!removed) j += count;
  }
  return matches;
}

const nameOf = ([first]: Unit) => first!.call?.operator ?? first!.kernel;
const certain = ([first]: Unit) => first!.buffers.filter(({ kind }) => kind !== 'scratch');
const sizeOf = ({ bytes, before, after }: TraceBuffer) =>
  (before ?? after)?.logged?.values.length ?? bytes;

/** An operator of ours pairs only with itself. */
const within = (keyOf: (unit: Unit) => unknown) => (unit: Unit) =>
  `${unit[0]!.call?.operator} ${keyOf(unit)}`;
/** For a key that says nothing when it is empty. */
const ifAny = (keyOf: (unit: Unit) => unknown[]) =>
  within((unit) => String(keyOf(unit).sort()) || `none ${unit[0]!.kernel}`);
const written = (unit: Unit) => certain(unit).filter(isWritten);
/** Without what a port commonly changes in a name. */
const stemOf = ([first]: Unit) =>
  bareName(first!.kernel)
    .toLowerCase()
    .replace(/kernel|cuda|sycl|gpu|_/g, '');

/** Surest first. Each pass works within the gaps that the one before has left. */
const PASSES: [(unit: Unit) => string, typeof matchUnique][] = [
  // The same kernel on the same data: this places an insertion among repeats.
  [
    (unit) =>
      JSON.stringify([
        nameOf(unit),
        unit[0]!.scalars.filter(({ opaque }) => !opaque),
        certain(unit).map(({ read, before }) => read !== false && before?.hash),
      ]),
    matchUnique,
  ],
  [nameOf, matchInOrder],
  [within(stemOf), matchInOrder],
  // A renamed kernel, or a lambda, is known by what it wrote, then by what it read, then by sizes.
  [ifAny((unit) => written(unit).map(({ after }) => after!.hash)), matchUnique],
  [
    ifAny((unit) => certain(unit).flatMap((one) => (isWritten(one) ? [] : one.before?.hash))),
    matchUnique,
  ],
  [within((unit) => certain(unit).map(sizeOf).sort()), matchInOrder],
  [ifAny((unit) => written(unit).map(sizeOf)), matchInOrder],
];

function alignUnits(a: Unit[], b: Unit[], pass: number, emit: (a?: Unit, b?: Unit) => void): void {
  if (pass === PASSES.length || !a.length || !b.length) {
    for (const unit of a) emit(unit, undefined);
    for (const unit of b) emit(undefined, unit);
    return;
  }
  const [keyOf, match] = PASSES[pass]!;
  let [fromA, fromB] = [0, 0];
  for (const [i, j] of match(a.map(keyOf), b.map(keyOf))) {
    alignUnits(a.slice(fromA, i), b.slice(fromB, j), pass + 1, emit);
    emit(a[i], b[j]);
    [fromA, fromB] = [i + 1, j + 1];
  }
  alignUnits(a.slice(fromA), b.slice(fromB), pass + 1, emit);
}

const unitsOf = (steps: Step[]): Unit[] => [
  ...groupBy(steps, ({ call, index }) => (call ? `call ${call.id}` : index)).values(),
];

const planOf = (unit: Unit) =>
  JSON.stringify(
    unit.map(({ kernel, grid, call, buffers }) => [
      [kernel, grid, call?.variant, call?.knobs],
      buffers.map(({ name, bytes }) => [name, bytes]),
    ]),
  );

/** A call as its user sees it: the operator's tensors and shape, without the plan's scratch and scalars. */
function asOneStep(unit: Unit): Step {
  const tensors = groupBy(
    unit.flatMap(({ buffers }) => buffers.filter(({ kind }) => kind !== 'scratch')),
    ({ name }) => name,
  );
  const main = unit.reduce((longest, step) => (step.timeUs! > longest.timeUs! ? step : longest));
  return {
    ...main,
    index: unit[0]!.index,
    span: unit.length,
    kernel: unit.map(({ kernel }) => kernel).join(' + '),
    timeUs: unit.reduce((total, { timeUs }) => total + (timeUs ?? 0), 0),
    scalars: Object.entries(main.call!.shape).map(([name, value]) => ({
      name,
      value: String(value),
    })),
    buffers: [...tensors.values()].map((uses) => ({ ...uses[0]!, after: uses.at(-1)!.after })),
  };
}

/** Calls that were planned differently, by variant, knobs or device, are compared whole. */
export function align(a: Step[], b: Step[]): Aligned[] {
  const aligned: Aligned[] = [];
  // A program has no calls, so beside one an operator's launches stand alone.
  const mixed = Boolean(a[0]?.call) !== Boolean(b[0]?.call);
  const alone = (step: Step) =>
    mixed && step.call ? { ...step, call: undefined, ofOperator: true } : step;
  alignUnits(unitsOf(a.map(alone)), unitsOf(b.map(alone)), 0, (left = [], right = []) => {
    if (left[0]?.call && right[0]?.call && planOf(left) !== planOf(right)) {
      aligned.push({ a: asOneStep(left), b: asOneStep(right) });
      return;
    }
    for (let i = 0; i < Math.max(left.length, right.length); i++)
      aligned.push({ a: left[i], b: right[i] });
  });
  return aligned;
}
