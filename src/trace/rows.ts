/** Judges each aligned launch: does it match, is it a root of the divergence, or did it inherit one? */
import { remember } from '../core/collections.ts';
import type { Aligned, Step } from './align.ts';
import { isWritten, tally } from './basics.ts';
import { bareDifference, type Comparison, compareContents, type Difference } from './contents.ts';
import type { Trace, TraceBuffer } from './model.ts';
import type { Strictness } from './tolerances.ts';
import { type Version, Versions } from './versions.ts';

export type Cause = 'input' | 'kernel' | 'path';

/** An argument as a launch finds or leaves it. */
export interface Port {
  name: string;
  /** Its version in A, or in B where only B has it. A scalar's is its name. */
  label: string;
  state: Comparison['state'];
  difference?: Difference;
}

export interface Row extends Aligned {
  /** `warning`: an input differs, and no output does. */
  status: 'match' | 'warning' | 'root' | 'inherited';
  cause?: Cause;
  /** The input or output that the cause concerns. */
  culprit?: Port;
  /** For an inherited error: the row that it came from, and the root behind that. */
  from?: number;
  root?: number;
  inputs: Port[];
  outputs: Port[];
}

/** A differing input that could explain a differing output. The lowest rank is the likeliest. */
interface Suspect {
  port: Port;
  rank: number;
  versions: Version[];
  blame?: number;
}

const RANK = { readOnly: 0, scalar: 1, overwritten: 2, opaque: 3 };
/** Finding a pattern takes a pass over the buffer, so only the first roots get one. */
const DESCRIBED_ROOTS = 20;

/** By name. Those left over pair in order, since a port or an edit may rename them. */
function pairArguments<T extends { name: string }>(a: T[], b: T[], alike: (a: T, b: T) => boolean) {
  const rest = [...b];
  const take = (index: number) => (index < 0 ? undefined : rest.splice(index, 1)[0]);
  const named = a.map((left) => take(rest.findIndex(({ name }) => name === left.name)));
  const pairs = a.map((left, i): [T?, T?] => [
    left,
    named[i] ?? take(rest.findIndex((right) => alike(left, right))),
  ]);
  return [...pairs, ...rest.map((right): [T?, T?] => [undefined, right])];
}

const onlyIn = (side: 'A' | 'B') => bareDifference({ note: `only ${side} has it` });

export class Judge {
  readonly rows: Row[] = [];
  readonly unseen = new Map<string, number>();
  readonly #versions = [new Versions(), new Versions()] as const;
  /** The row that wrote each wrong pair of contents, to follow them through copies. */
  readonly #wrongContents = new Map<string, number>();
  /** Weights are compared once, however many launches read them. */
  readonly #readOnly = new Map<string, Comparison>();
  #roots = 0;

  constructor(
    readonly a: Trace,
    readonly b: Trace,
    readonly strictness: Strictness,
  ) {}

  add(aligned: Aligned): void {
    const row: Row = { ...aligned, status: 'match', inputs: [], outputs: [] };
    if (row.a && row.b) this.#judgePair(row, row.a, row.b);
    else this.#judgeLone(row, (row.a ?? row.b)!);
    this.rows.push(row);
  }

  #inherit(row: Row, from: number): void {
    Object.assign(row, { status: 'inherited', from, root: this.rows[from]!.root ?? from });
  }

  /** A stretch of launches that only one run has is one root. */
  #judgeLone(row: Row, step: Step): void {
    const [index, previous] = [this.rows.length, this.rows.at(-1)];
    Object.assign(row, { status: 'root', cause: 'path' });
    if (previous?.cause === 'path') this.#inherit(row, index - 1);
    for (const buffer of step.buffers) {
      const { found, left } = this.#versions[row.a ? 0 : 1].visit(buffer);
      const port = ({ label }: Version): Port => ({
        name: buffer.name,
        label: row.a ? label : `${label} of B`,
        state: 'unknown',
      });
      if (buffer.read || !isWritten(buffer)) row.inputs.push(port(found));
      if (!isWritten(buffer)) continue;
      row.outputs.push(port(left));
      left.blame = index;
    }
  }

  #scalarSuspects(row: Row, a: Step, b: Step): Suspect[] {
    const sameKernel = a.kernel === b.kernel;
    return pairArguments(a.scalars, b.scalars, () => false).flatMap(([left, right]) => {
      const { name, opaque } = (left ?? right)!;
      // Another kernel has parameters of its own.
      if (left?.value === right?.value || (!sameKernel && (opaque || !left || !right))) return [];
      const worst = { at: '', a: left?.value ?? 'absent', b: right?.value ?? 'absent' };
      const difference = bareDifference(
        opaque
          ? { note: "the struct's bytes differ, which may be only its padding" }
          : { count: 1, of: 1, worst },
      );
      const port: Port = { name, label: name, state: 'differs', difference };
      if (opaque)
        tally(this.unseen, 'structs of unknown layout whose bytes differ, perhaps only in padding');
      else row.inputs.push(port);
      return { port, rank: opaque ? RANK.opaque : RANK.scalar, versions: [] };
    });
  }

  #compareInput(left: TraceBuffer, right: TraceBuffer, written: boolean): Comparison {
    const compare = () =>
      compareContents(
        { trace: this.a, buffer: left },
        { trace: this.b, buffer: right },
        'before',
        this.strictness,
      );
    if (written || left.before?.hash === right.before?.hash) return compare();
    if (this.#readOnly.size > 256) this.#readOnly.clear();
    return remember(
      this.#readOnly,
      `${left.before?.hash} ${right.before?.hash} ${left.dtype}`,
      compare,
    );
  }

  #judgePair(row: Row, a: Step, b: Step): void {
    const index = this.rows.length;
    const suspects = this.#scalarSuspects(row, a, b);
    const patterns = new Map<Port, Comparison['pattern']>();
    const portOf = (
      name: string,
      { label }: Version,
      { state, difference, pattern }: Comparison,
    ) => {
      const port: Port = { name, label, state, difference };
      patterns.set(port, pattern);
      return port;
    };
    const alike = (left: TraceBuffer, right: TraceBuffer) =>
      left.bytes === right.bytes &&
      (left.address === null) === (right.address === null) &&
      (a.kernel !== b.kernel || !(left.before ?? left.after)?.logged);

    for (const [left, right] of pairArguments(a.buffers, b.buffers, alike)) {
      const visits = [
        left && this.#versions[0].visit(left),
        right && this.#versions[1].visit(right),
      ].filter((visit) => !!visit);
      const [own, { found, left: leaves }] = [(left ?? right)!, visits[0]!];
      const written = [left, right].some((buffer) => buffer && isWritten(buffer));
      const versions = visits.map((visit) => visit.found);
      let [input, output]: Comparison[] = [];
      if (left && right) {
        input = own.read === false ? undefined : this.#compareInput(left, right, written);
        const held = [
          { trace: this.a, buffer: left },
          { trace: this.b, buffer: right },
        ] as const;
        if (written) output = compareContents(...held, 'after', this.strictness, input?.marks);
        if (!own.dtype && own.bytes && [input, output].some((c) => c?.difference?.unit === 'bytes'))
          tally(
            this.unseen,
            'buffers of unknown type, compared as bytes with no tolerance (--dtype names one)',
          );
        if ([input, output].some((c) => c?.state === 'unknown') && own.before && own.after)
          tally(
            this.unseen,
            'buffers that differ in their bits, by an amount that the traces do not hold',
          );
      } else if (own.kind === 'guessed' && !written) {
        tally(this.unseen, 'pointers in structs that only one run has, which may be stale padding');
        continue;
      } else {
        // What one run did not record cannot be said to match, so it counts against the launch.
        output = { state: 'differs', difference: onlyIn(left ? 'A' : 'B') };
        if (!written) input = output;
      }

      // A buffer whose differences the launch mostly wrote over was uninitialised, and explains nothing.
      const overwritten =
        written &&
        !own.read &&
        2 * (output?.persisting ?? (output?.state === 'same' ? 0 : Number.POSITIVE_INFINITY)) <
          (input?.difference?.count ?? 1);
      if (
        input &&
        own.before &&
        (own.read || own.before.logged || !written || input.state === 'differs')
      ) {
        const port = portOf(own.name, found, input);
        row.inputs.push(port);
        const blame =
          versions.find((version) => version.blame !== undefined)?.blame ??
          this.#wrongContents.get(`${left?.before?.hash} ${right?.before?.hash}`);
        if (input.state === 'differs' && !overwritten)
          suspects.push({
            port,
            versions,
            blame,
            rank: written && !own.read ? RANK.overwritten : RANK.readOnly,
          });
      }
      if (!output) continue;
      const changed = visits.find((visit) => visit.left !== visit.found)?.left ?? leaves;
      row.outputs.push(
        portOf(own.name, changed === leaves ? leaves : { label: `${changed.label} of B` }, output),
      );
      if (output.state !== 'differs') continue;
      for (const visit of visits) visit.left.blame = index;
      this.#wrongContents.set(`${left?.after?.hash} ${right?.after?.hash}`, index);
    }
    this.#conclude(
      row,
      suspects.sort((x, y) => x.rank - y.rank),
    );
    const { culprit } = row;
    const pattern =
      row.status === 'root' && this.#roots++ < DESCRIBED_ROOTS && patterns.get(culprit!);
    if (pattern)
      culprit!.difference = {
        ...culprit!.difference!,
        note: culprit!.difference!.note ?? pattern(),
      };
  }

  #conclude(row: Row, suspects: Suspect[]): void {
    const index = this.rows.length;
    const wrong = row.outputs.find(({ state }) => state === 'differs');
    // With no record of the outputs, a differing input cannot be called harmless.
    const blind = [row.a!, row.b!].some(
      ({ buffers }) => buffers.length && buffers.every(({ after }) => !after),
    );
    const inherited = suspects.find(({ blame }) => blame !== undefined && blame < index);
    if (!wrong && !(blind && suspects.length)) {
      const harmless = row.inputs.find(({ state }) => state === 'differs');
      if (harmless && !inherited) Object.assign(row, { status: 'warning', culprit: harmless });
      return;
    }
    const suspect = inherited ?? suspects[0];
    Object.assign(row, {
      status: 'root',
      cause: suspect ? 'input' : 'kernel',
      culprit: suspect?.port ?? wrong,
    });
    if (suspect && !row.inputs.includes(suspect.port)) row.inputs.push(suspect.port);
    if (inherited) this.#inherit(row, inherited.blame!);
    else for (const version of suspect?.versions ?? []) version.blame = index;
  }
}
