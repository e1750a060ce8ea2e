/** Compares the arguments of two launches that stand for each other. */

import { isWritten, tally } from '../../runtime/recording/basics.ts';
import type { Trace, TraceBuffer } from '../../runtime/recording/model.ts';
import type { Step } from './align.ts';
import { bareDifference, type Comparison, compareContents } from './contents.ts';
import { BufferPairer, isSameKernel, isSameScalar, pairScalars } from './pairing.ts';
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
  lone: 'buffers that only one of two different kernels takes, and that it leaves unchanged',
  stale: 'pointers in structs that only one run has, which may be stale padding',
};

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
  readonly #pairer: BufferPairer;

  constructor(
    readonly traces: [Trace, Trace],
    readonly strictness: Strictness,
  ) {
    this.#pairer = new BufferPairer(traces);
  }

  /** The scalars that differ. A `doubtful` one counts only if nothing else explains a differing output. */
  scalars(a: Step, b: Step): (Port & { doubtful: boolean })[] {
    return pairScalars(a, b).flatMap(([left, right]) => {
      const { name, opaque = false } = (left ?? right)!;
      // Another kernel has parameters of its own.
      const foreign = !isSameKernel(a, b) && (opaque || !left || !right);
      if ((left && right && isSameScalar(left, right)) || foreign) return [];
      // Paired by type alone, they may have nothing to do with each other.
      const doubtful = opaque || (!!left && !!right && left.name !== right.name);
      if (opaque) tally(this.unseen, UNSEEN.struct);
      const worst = { at: '', a: left?.value ?? 'absent', b: right?.value ?? 'absent' };
      const difference = bareDifference(
        opaque
          ? { note: "the struct's bytes differ, which may be only its padding" }
          : { count: 1, of: 1, worst },
      );
      return { name, label: name, state: 'differs', difference, doubtful };
    });
  }

  buffers(a: Step, b: Step): BufferPair[] {
    const isPort = !isSameKernel(a, b) && this.traces.some(({ source }) => source === 'program');
    return this.#pairer
      .pair(a, b)
      .flatMap(([left, right]) =>
        left && right ? this.#both(left, right) : this.#one(left, right, isPort),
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
      (a.read === false && !b.read) || (b.read === false && !a.read) || !a.before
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
  #one(a: TraceBuffer | undefined, b: TraceBuffer | undefined, isPort: boolean): BufferPair[] {
    const own = (a ?? b)!;
    if ((own.kind === 'guessed' || isPort) && !isWritten(own)) {
      tally(this.unseen, own.kind === 'guessed' ? UNSEEN.stale : UNSEEN.lone);
      return [];
    }
    const output: Comparison = {
      state: 'differs',
      difference: bareDifference({ note: `only ${a ? 'A' : 'B'} has it` }),
    };
    return [{ a, b, input: isWritten(own) ? undefined : output, output }];
  }
}
