/** Decides which argument of one launch stands for which of the other. */
import { bytesOf, type Dtype, decode } from '../../core/dtypes.ts';
import { isWritten } from '../../runtime/recording/basics.ts';
import type { Content, Trace, TraceBuffer, TraceScalar } from '../../runtime/recording/model.ts';
import type { Step } from './align.ts';
import { scalarText } from './program/arguments.ts';

export type Pair<T> = [a?: T, b?: T];
type Named = { name: string; variable?: string };

const SAMPLE_BYTES = 4096;
/** What speaks for a pair. Contents count by the share that is alike, before and after. */
const WEIGHT = { flow: 4, contents: 3, size: 2, name: 2, address: 1, role: 1 };

/** `arg2` or `arg2+16`: a place, where the name is not known. */
export const isPlace = (name: string): boolean => /^([\w#]+\.)?arg\d+(\+\d+)?$/.test(name);

const namesOf = ({ name, variable }: Named) =>
  [name, variable].flatMap((own) =>
    own && !isPlace(own)
      ? own.toLowerCase().replace(/^.*\.|^(d|dev)_|_(d|dev|acc|ptr|ct\d+)$/g, '')
      : [],
  );
const shareName = (a: Named, b: Named) => namesOf(a).some((name) => namesOf(b).includes(name));

/** The best pairs first, and equal ones in order. A score of 0 is no pair. */
function bestPairs<T>(a: T[], b: T[], score: (a: T, b: T) => number): Pair<T>[] {
  const all = a.flatMap((left) => b.map((right) => ({ left, right, score: score(left, right) })));
  const [partners, rest] = [new Map<T, T>(), new Set(b)];
  for (const { left, right, score: own } of all.sort((x, y) => y.score - x.score))
    if (own > 0 && !partners.has(left) && rest.delete(right)) partners.set(left, right);
  return [
    ...a.map((left): Pair<T> => [left, partners.get(left)]),
    ...[...rest].map((right): Pair<T> => [undefined, right]),
  ];
}

const byName = <T extends Named>(a: T[], b: T[]) =>
  bestPairs(a, b, (left, right) => Number(left.name === right.name));

/** Whether they are the same code, as far as a trace shows: a difference of names is then one of arguments. */
export function isSameKernel(a: Step, b: Step): boolean {
  const fromSycl = ({ device }: Step) => Boolean(device?.endsWith('(sycl)'));
  const isOurs = ({ call, ofOperator }: Step) => Boolean(call ?? ofOperator);
  const isNamed = ({ buffers }: Step) => buffers.some(({ name }) => !isPlace(name));
  const ownNames = [fromSycl, isOurs, isNamed].every((of) => of(a) === of(b));
  return a.kernel === b.kernel && ownNames;
}

/** In the terms of `other`, where only that one's type is known. */
function typedAs(own: TraceScalar, other: TraceScalar): TraceScalar {
  const bytes = !own.dtype && own.opaque !== undefined && Buffer.from(own.value, 'hex');
  const dtype = other.dtype;
  return bytes && dtype && bytesOf(dtype) === bytes.length
    ? { name: own.name, value: scalarText(dtype, bytes), dtype }
    : own;
}

/** A port may hold in a double what the original holds in a float. */
export function isSameScalar(a: TraceScalar, b: TraceScalar): boolean {
  const narrows = [a, b].some(({ dtype }) => dtype === 'f32');
  return (
    a.value === b.value ||
    (narrows && Math.fround(Number(a.value)) === Math.fround(Number(b.value)))
  );
}

export function pairScalars(a: Step, b: Step): Pair<TraceScalar>[] {
  if (
    isSameKernel(a, b) &&
    a.scalars.every(({ name }) => b.scalars.some((one) => one.name === name))
  )
    return byName(a.scalars, b.scalars);
  const typed = (left: TraceScalar, right: TraceScalar) =>
    [typedAs(left, right), typedAs(right, left)] as const;
  const pairs = bestPairs(a.scalars, b.scalars, (left, right) => {
    const [x, y] = typed(left, right);
    if (isSameScalar(x, y)) return 3 + Number(shareName(x, y));
    const sameName = shareName(x, y) || (x.name === y.name && isSameKernel(a, b));
    return sameName ? 2 : Number(Boolean(x.dtype) && x.dtype === y.dtype);
  });
  return pairs.map(([left, right]) => (left && right ? [...typed(left, right)] : [left, right]));
}

export class BufferPairer {
  /** The contents, and the addresses, that earlier launches left as pairs. */
  readonly #flows = new Set<string>();
  readonly #addresses = new Set<string>();

  constructor(readonly traces: [Trace, Trace]) {}

  /** The share of their first elements that are within 1%. */
  #likeness(a: Content | null, b: Content | null, bytes: number, dtype: Dtype | null): number {
    if (a && a.hash === b?.hash) return 1;
    if (a?.at == null || b?.at == null) return 0;
    const length = Math.min(bytes, SAMPLE_BYTES) & ~7;
    const [x, y] = [a.at, b.at].map((at, i) =>
      decode(dtype ?? 'f32', this.traces[i]!.read(at, length)),
    );
    const near = x!.filter((value, i) => Math.abs(value - y![i]!) <= 0.01 * Math.abs(value));
    return (0.9 * near.length) / (x!.length || 1);
  }

  #score(a: TraceBuffer, b: TraceBuffer): number {
    const flows = this.#flows.has(`${a.before?.hash} ${b.before?.hash}`);
    const [sized, named] = [a.bytes === b.bytes, shareName(a, b)];
    if (!sized && !named && !flows) return 0;
    const like = (phase: 'before' | 'after') =>
      this.#likeness(a[phase], b[phase], Math.min(a.bytes, b.bytes), a.dtype ?? b.dtype);
    // Two fresh buffers are alike whatever they are for.
    const before = isWritten(a) && !a.read ? 0.5 : 1;
    return (
      before * (WEIGHT.flow * Number(flows) + WEIGHT.contents * like('before')) +
      WEIGHT.contents * like('after') +
      WEIGHT.size * Number(sized) +
      WEIGHT.name * Number(named) +
      WEIGHT.address * Number(this.#addresses.has(`${a.address} ${b.address}`)) +
      WEIGHT.role * Number(isWritten(a) === isWritten(b))
    );
  }

  #choose(a: Step, b: Step): Pair<TraceBuffer>[] {
    // CodePin's logs share their names, unless the kernel was renamed too.
    if (this.traces[0].source === 'codepin')
      return bestPairs(a.buffers, b.buffers, (left, right) =>
        left.name === right.name
          ? 2
          : Number(a.kernel !== b.kernel && (left.address === null) === (right.address === null)),
      );
    const byMeaning = (left: TraceBuffer[], right: TraceBuffer[]) =>
      bestPairs(left, right, (x, y) => this.#score(x, y));
    if (!isSameKernel(a, b) && !(a.call && b.call)) return byMeaning(a.buffers, b.buffers);

    // Within one kernel, arguments that have changed places are a fault in its inputs.
    const named = byName(a.buffers, b.buffers);
    const agrees = ([x, y]: Pair<TraceBuffer>) => x?.after?.hash === y?.after?.hash;
    if (a.buffers.every(({ name }) => isPlace(name)) && !named.every(agrees)) {
      const moved = byMeaning(a.buffers, b.buffers);
      const retyped = named.some(([x, y]) => x?.dtype !== y?.dtype || x?.read !== y?.read);
      const isPlain = a.buffers.every(({ name, variable }) => !name.includes('+') && !variable);
      if (isPlain && (retyped || moved.every(agrees))) return moved;
    }
    const lone = (side: 0 | 1) => named.flatMap((pair) => (pair[1 - side] ? [] : pair[side]!));
    return [...named.filter(([x, y]) => x && y), ...byMeaning(lone(0), lone(1))];
  }

  pair(a: Step, b: Step): Pair<TraceBuffer>[] {
    const pairs = this.#choose(a, b);
    for (const [left, right] of pairs) {
      if (!left || !right) continue;
      this.#flows.add(`${left.after?.hash} ${right.after?.hash}`);
      this.#addresses.add(`${left.address} ${right.address}`);
    }
    return pairs;
  }
}
