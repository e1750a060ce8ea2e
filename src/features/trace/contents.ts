/** Compares what one buffer held in two runs, element by element. */
import { z } from 'zod';
import { bytesOf, type Dtype, decode, viewAs } from '../../core/dtypes.ts';
import { chunksOf } from '../../runtime/recording/basics.ts';
import type { Content, Statistics, Trace, TraceBuffer } from '../../runtime/recording/model.ts';
import { Summariser } from '../../runtime/recording/statistics.ts';
import { describePattern, formatIndex } from '../check/pattern.ts';
import { type Bounds, boundsFor, isClose, type Strictness, typicalSize } from './tolerances.ts';

export const differenceSchema = z.object({
  /** null where only hashes or statistics could be compared. */
  count: z.number().nullable(),
  of: z.number().nullable(),
  unit: z.enum(['elements', 'bytes']),
  /** Over the differing elements that are finite in both runs. */
  maxAbs: z.number().nullable(),
  maxRel: z.number().nullable(),
  worst: z.object({ at: z.string(), a: z.string(), b: z.string() }).nullable(),
  /** Where the differences lie, or what else differs. */
  note: z.string().nullable(),
});
export type Difference = z.infer<typeof differenceSchema>;

export interface Comparison {
  /** `close` is within the tolerance. `unknown` differs in its bits, by an amount that was not kept. */
  state: 'same' | 'close' | 'unknown' | 'differs';
  difference?: Difference;
  /** A bit for each element that differs. */
  marks?: Uint8Array;
  /** Says where the marks lie. It takes a pass over them. */
  pattern?(): string;
  /** How many elements differ, whether this launch wrote them or not, and were marked before it too. */
  persisting?: number;
}

export interface Held {
  trace: Trace;
  buffer: TraceBuffer;
}

type Phase = 'before' | 'after';

const MOST_PATTERN_ELEMENTS = 1 << 26;

export const bareDifference = (more: Partial<Difference>): Difference => ({
  count: null,
  of: null,
  unit: 'elements',
  maxAbs: null,
  maxRel: null,
  worst: null,
  note: null,
  ...more,
});

type Value = number | bigint | string;
const show = (value: Value) =>
  typeof value === 'number' && !Number.isInteger(value)
    ? String(Number(value.toPrecision(9)))
    : String(value);

/** Gathers the differing elements. */
class Findings {
  readonly marks: Uint8Array;
  count = 0;
  persisting = 0;
  #maxAbs = -1;
  #maxRel = -1;
  #worst: { index: number; a: Value; b: Value; gap: number } | undefined;

  constructor(
    readonly length: number,
    readonly earlier: Uint8Array | undefined,
  ) {
    this.marks = new Uint8Array(Math.ceil(length / 8));
  }

  add(index: number, a: Value, b: Value, written: boolean): void {
    const [byte, bit] = [Math.floor(index / 8), 1 << (index % 8)];
    if (this.earlier && this.earlier[byte]! & bit) this.persisting++;
    if (!written) return;
    this.marks[byte]! |= bit;
    this.count++;
    let gap = Math.abs(Number(a) - Number(b));
    if (Number.isFinite(gap)) {
      this.#maxAbs = Math.max(this.#maxAbs, gap);
      this.#maxRel = Math.max(
        this.#maxRel,
        gap / Math.max(Math.abs(Number(a)), Math.abs(Number(b))) || 0,
      );
    } else gap = Number.POSITIVE_INFINITY;
    if (!this.#worst || gap > this.#worst.gap) this.#worst = { index, a, b, gap };
  }

  finish(placeOf: (index: number) => string, more: Partial<Difference>): Comparison {
    const { count, marks, persisting } = this;
    if (!count && !more.note) return { state: 'close', persisting };
    const known = (value: number) => (value < 0 || more.unit === 'bytes' ? null : value);
    const worst = this.#worst;
    const difference = bareDifference({
      count,
      of: this.length,
      maxAbs: known(this.#maxAbs),
      maxRel: known(this.#maxRel),
      worst: worst ? { at: placeOf(worst.index), a: show(worst.a), b: show(worst.b) } : null,
      ...more,
    });
    return { state: 'differs', difference, marks, persisting };
  }
}

function compareLogged(
  a: Held,
  b: Held,
  phase: Phase,
  strictness: Strictness,
  earlier?: Uint8Array,
) {
  const [left, right] = [a.buffer[phase]!.logged!, b.buffer[phase]!.logged!];
  const found = new Findings(Math.min(left.values.length, right.values.length), earlier);
  const kept = ({ buffer: { before, after } }: Held, i: number) =>
    phase === 'after' &&
    before?.logged?.values.length === after!.logged!.values.length &&
    Object.is(before.logged!.values[i], after!.logged!.values[i]);
  for (let i = 0; i < found.length; i++) {
    const [x, y] = [left.values[i]!, right.values[i]!];
    if (x === y || Object.is(x, y)) continue;
    const bounds = boundsFor(strictness, left.dtypes[i] ?? null, true);
    if (!bounds || !isClose(Number(x), Number(y), bounds, 0))
      found.add(i, x, y, !kept(a, i) || !kept(b, i));
  }
  const [inA, inB] = [left.values.length, right.values.length];
  const note = inA === inB ? null : `A logged ${inA} values and B ${inB}`;
  return found.finish((i) => left.paths[i]!, { note });
}

function statisticsOf({ trace, buffer }: Held, content: Content): Statistics | undefined {
  if (content.at === null) return content.statistics;
  const summary = new Summariser(buffer.dtype);
  for (const [from, length] of chunksOf(buffer.bytes))
    summary.add(trace.read(content.at + from, length));
  return summary.finish();
}

/** For contents that differ in their bits, of which at least one was not stored. */
function compareSummaries(a: Held, b: Held, phase: Phase, bounds: Bounds | null): Comparison {
  const differs = (note: string): Comparison => ({
    state: 'differs',
    difference: bareDifference({ note }),
  });
  if (!bounds) return differs('the hashes differ; the contents were not stored');
  const [left, right] = [statisticsOf(a, a.buffer[phase]!), statisticsOf(b, b.buffer[phase]!)];
  if (!left || !right || !a.buffer.dtype) return { state: 'unknown' };
  const key = (['nonFinite', 'min', 'max', 'mean', 'meanMagnitude'] as const).find((key) =>
    key === 'nonFinite'
      ? left[key] !== right[key]
      : !isClose(left[key] ?? 0, right[key] ?? 0, bounds, left.meanMagnitude ?? 0),
  );
  return key
    ? differs(
        `${key} is ${show(left[key] ?? 'null')} in A and ${show(right[key] ?? 'null')} in B; the contents were not stored`,
      )
    : { state: 'unknown' };
}

/** Whether the word at `at` points near `base`, the buffer's own address. Addresses differ from run to run. */
function isAddress(data: Uint8Array, at: number, base: number): boolean {
  if (data[at + 7] !== 0 || data[at + 6] !== 0 || !data[at + 5]) return false;
  return Math.abs(data[at + 5]! * 2 ** 40 + data[at + 4]! * 2 ** 32 - base) < 2 ** 38;
}

function compareStored(
  a: Held,
  b: Held,
  phase: Phase,
  dtype: Dtype | null,
  bounds: Bounds | null,
  earlier?: Uint8Array,
) {
  const width = bytesOf(dtype ?? 'u8');
  const bytes = Math.min(a.buffer.bytes, b.buffer.bytes);
  const found = new Findings(Math.floor(bytes / width), earlier);
  const [baseA, baseB] = [Number(a.buffer.address), Number(b.buffer.address)];
  const bitsOf = (data: Uint8Array) => viewAs(`u${8 * width}` as Dtype, data);
  for (const [from, length] of chunksOf(bytes)) {
    const read = ({ trace }: Held, content: Content | null) =>
      content?.at == null ? undefined : trace.read(content.at + from, length);
    const [left, right] = [read(a, a.buffer[phase])!, read(b, b.buffer[phase])!];
    if (Buffer.compare(left, right) === 0) continue;
    const [bitsA, bitsB] = [bitsOf(left), bitsOf(right)];
    const [wasA, wasB] = [a, b].map((held) => {
      const data = phase === 'after' ? read(held, held.buffer.before) : undefined;
      return data && bitsOf(data);
    });
    const written = (i: number) => wasA?.[i] !== bitsA[i] || wasB?.[i] !== bitsB[i];
    const valuesOf = (data: Uint8Array) =>
      dtype === 'i64' || dtype === 'u64' ? viewAs(dtype, data) : decode(dtype ?? 'u8', data);
    const [x, y] = [valuesOf(left), valuesOf(right)];
    const scale = bounds?.scaleTol
      ? Math.min(typicalSize(x as Float64Array, written), typicalSize(y as Float64Array, written))
      : 0;
    for (let i = 0; i < x.length; i++) {
      if (bitsA[i] === bitsB[i]) continue;
      if (bounds && isClose(x[i] as number, y[i] as number, bounds, scale)) continue;
      if (!dtype && isAddress(left, i & ~7, baseA) && isAddress(right, i & ~7, baseB)) continue;
      found.add(from / width + i, x[i]!, y[i]!, written(i));
    }
  }
  const resized = a.buffer.bytes !== b.buffer.bytes;
  const shape = (!resized && a.buffer.shape) || [found.length];
  const comparison = found.finish((i) => formatIndex(i, shape), {
    unit: dtype ? 'elements' : 'bytes',
    note: resized ? `it has ${a.buffer.bytes} bytes in A and ${b.buffer.bytes} in B` : null,
  });
  if (!found.count || found.length > MOST_PATTERN_ELEMENTS) return comparison;
  const pattern = () => describePattern(found.marks, shape);
  return {
    ...comparison,
    pattern: dtype ? pattern : () => pattern().replaceAll('element', 'byte'),
  };
}

/**
 * After a launch, only elements that it changed in either run count: the rest are its inputs' affair.
 * `earlier` are the marks from before it.
 */
export function compareContents(
  a: Held,
  b: Held,
  phase: Phase,
  strictness: Strictness,
  earlier?: Uint8Array,
): Comparison {
  const [left, right] = [a.buffer[phase], b.buffer[phase]];
  if (!left || !right) return { state: 'unknown' };
  if (left.hash === right.hash) return { state: 'same' };
  if (left.logged) return compareLogged(a, b, phase, strictness, earlier);
  const [inA, inB] = [a.buffer.dtype, b.buffer.dtype];
  if (inA && inB && inA !== inB && !(inA.endsWith('f32') && inB.endsWith('f32')))
    return {
      state: 'differs',
      difference: bareDifference({ note: `it holds ${inA} in A and ${inB} in B` }),
    };
  const assumed = strictness.untyped && a.buffer.bytes % bytesOf(strictness.untyped) === 0;
  const dtype = inA ?? inB ?? (assumed ? strictness.untyped! : null);
  const bounds = boundsFor(strictness, dtype, false, a.buffer.tolerance);
  return left.at === null || right.at === null
    ? compareSummaries(a, b, phase, bounds)
    : compareStored(a, b, phase, dtype, bounds, earlier);
}
