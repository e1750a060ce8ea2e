/** Compares the arguments of two launches that stand for each other. */

import { isWritten, tally } from '../../runtime/recording/basics.ts';
import type { Trace, TraceBuffer } from '../../runtime/recording/model.ts';
import type { Step } from './align.ts';
import { bareDifference, type Comparison, compareContents } from './contents.ts';
import type { Strictness } from './tolerances.ts';

/** An argument as a launch finds or leaves it. */
export interface Port extends Pick<Comparison, 'state' | 'difference' | 'pattern'> {
  name: string;
  /** Its version in A, or in B where only B has it. A scalar's is its name. */
  label: string;
}

export const differs = ({ state }: Port): boolean => state === 'differs';

/** One buffer of each run. Where only one run has it, the other is undefined. */
export interface BufferPair {
  a?: TraceBuffer;
  b?: TraceBuffer;
  /** Absent where what it held before does not matter. */
  input?: Comparison;
  /** Absent where neither run changed it. */
  output?: Comparison;
}

const UNSEEN = {
  struct: 'structs of unknown layout whose bytes differ, perhaps only in padding',
  untyped: 'buffers of unknown type, compared as bytes with no tolerance (--dtype names one)',
  unstored: 'buffers that differ in their bits, by an amount that the traces do not hold',
  stale: 'pointers in structs that only one run has, which may be stale padding',
};

/** By name. Those left over pair in order, if they are `alike`. */
function pairUp<T extends { name: string }>(
  a: T[],
  b: T[],
  alike: (a: T, b: T) => boolean,
): [T?, T?][] {
  const rest = [...b];
  const take = (index: number) => (index < 0 ? undefined : rest.splice(index, 1)[0]);
  const named = a.map((left) => take(rest.findIndex(({ name }) => name === left.name)));
  const pairs = a.map((left, i): [T?, T?] => [
    left,
    named[i] ?? take(rest.findIndex((right) => alike(left, right))),
  ]);
  return [...pairs, ...rest.map((right): [T?, T?] => [undefined, right])];
}

/** A buffer whose differences the launch mostly wrote over was uninitialised, and explains nothing. */
export function wasOverwritten({ a, input, output }: BufferPair): boolean {
  if (!output || a?.read) return false;
  const persisting = output.state === 'same' ? 0 : (output.persisting ?? Number.POSITIVE_INFINITY);
  return 2 * persisting < (input?.difference?.count ?? 1);
}

export class ArgumentComparer {
  readonly unseen = new Map<string, number>();
  /** Weights are compared once, however many launches read them. */
  readonly #readOnly = new Map<string, Comparison>();

  constructor(
    readonly traces: [Trace, Trace],
    readonly strictness: Strictness,
  ) {}

  /** The scalars that differ. */
  scalars(a: Step, b: Step): (Port & { opaque: boolean })[] {
    return pairUp(a.scalars, b.scalars, () => false).flatMap(([left, right]) => {
      const { name, opaque = false } = (left ?? right)!;
      // Another kernel has parameters of its own.
      const foreign = a.kernel !== b.kernel && (opaque || !left || !right);
      if (left?.value === right?.value || foreign) return [];
      if (opaque) tally(this.unseen, UNSEEN.struct);
      const worst = { at: '', a: left?.value ?? 'absent', b: right?.value ?? 'absent' };
      const difference = bareDifference(
        opaque
          ? { note: "the struct's bytes differ, which may be only its padding" }
          : { count: 1, of: 1, worst },
      );
      return { name, label: name, state: 'differs', difference, opaque };
    });
  }

  buffers(a: Step, b: Step): BufferPair[] {
    // An edit may rename a parameter. CodePin's logs share their names, unless the kernel was renamed too.
    const alike = (left: TraceBuffer, right: TraceBuffer) =>
      left.bytes === right.bytes &&
      (left.address === null) === (right.address === null) &&
      (a.kernel !== b.kernel || this.traces[0].source !== 'codepin');
    return pairUp(a.buffers, b.buffers, alike).flatMap(([left, right]) =>
      left && right ? this.#both(left, right) : this.#one(left, right),
    );
  }

  #both(a: TraceBuffer, b: TraceBuffer): BufferPair {
    const held = [
      { trace: this.traces[0], buffer: a },
      { trace: this.traces[1], buffer: b },
    ] as const;
    const written = isWritten(a) || isWritten(b);
    const key =
      !written &&
      a.before?.hash !== b.before?.hash &&
      `${a.before?.hash} ${b.before?.hash} ${a.dtype}`;
    const input =
      a.read === false || !a.before
        ? undefined
        : (key && this.#readOnly.get(key)) || compareContents(...held, 'before', this.strictness);
    if (key && input) this.#readOnly.set(key, { state: input.state, difference: input.difference });
    const output = written
      ? compareContents(...held, 'after', this.strictness, input?.marks)
      : undefined;
    if ([input, output].some((one) => one?.difference?.unit === 'bytes'))
      tally(this.unseen, UNSEEN.untyped);
    if (a.before && a.after && [input, output].some((one) => one?.state === 'unknown'))
      tally(this.unseen, UNSEEN.unstored);
    return { a, b, input, output };
  }

  /** What one run did not record cannot be said to match, so it counts against the launch. */
  #one(a: TraceBuffer | undefined, b: TraceBuffer | undefined): BufferPair[] {
    const own = (a ?? b)!;
    if (own.kind === 'guessed' && !isWritten(own)) {
      tally(this.unseen, UNSEEN.stale);
      return [];
    }
    const output: Comparison = {
      state: 'differs',
      difference: bareDifference({ note: `only ${a ? 'A' : 'B'} has it` }),
    };
    return [{ a, b, input: isWritten(own) ? undefined : output, output }];
  }
}
