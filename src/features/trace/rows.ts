/** Judges each aligned launch: does it match, is it a root of the divergence, or did it inherit one? */

import { isWritten } from '../../runtime/recording/basics.ts';
import type { Aligned, Step } from './align.ts';
import type { Comparison } from './contents.ts';
import {
  type ArgumentComparer,
  type BufferPair,
  differs,
  type Port,
  wasOverwritten,
} from './ports.ts';
import { type Version, Versions } from './versions.ts';

export interface Row extends Aligned {
  /** `warning`: an input differs, and no output does. */
  status: 'match' | 'warning' | 'root' | 'inherited';
  cause?: 'input' | 'kernel' | 'path';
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
  /** The row that is known to have spoilt it. */
  blame?: number;
}

const RANK = { read: 0, scalar: 1, maybeRead: 2, doubtful: 3 };
/** Finding a pattern takes a pass over the buffer, so only the first roots get one. */
const DESCRIBED_ROOTS = 20;

export class Judge {
  readonly rows: Row[] = [];
  readonly #versions = { a: new Versions(), b: new Versions() };
  /** The row that wrote each wrong pair of contents, to follow them through copies. */
  readonly #wrongContents = new Map<string, number>();
  #roots = 0;

  constructor(readonly comparer: ArgumentComparer) {}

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
    const index = this.rows.length;
    Object.assign(row, { status: 'root', cause: 'path' });
    if (this.rows.at(-1)?.cause === 'path') this.#inherit(row, index - 1);
    for (const buffer of step.buffers) {
      const { found, left } = this.#versions[row.a ? 'a' : 'b'].visit(buffer);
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

  #judgePair(row: Row, a: Step, b: Step): void {
    const scalars = this.comparer.scalars(a, b);
    row.inputs.push(...scalars.filter(({ doubtful }) => !doubtful));
    const suspects: Suspect[] = [
      ...scalars.map((port) => ({
        port,
        rank: port.doubtful ? RANK.doubtful : RANK.scalar,
        versions: [],
      })),
      ...this.comparer.buffers(a, b).flatMap((pair) => this.#addBuffer(row, pair) ?? []),
    ];
    this.#conclude(
      row,
      suspects.sort((x, y) => x.rank - y.rank),
    );
    const { culprit } = row;
    if (
      row.status === 'root' &&
      this.#roots++ < DESCRIBED_ROOTS &&
      culprit?.pattern &&
      !culprit.difference!.note
    )
      culprit.difference = { ...culprit.difference!, note: culprit.pattern() };
    // A pattern holds a bit for each element.
    for (const port of [...row.inputs, ...row.outputs]) port.pattern = undefined;
  }

  /** Moves the buffer's versions on, and adds its ports to the row. */
  #addBuffer(row: Row, pair: BufferPair): Suspect | undefined {
    const { a, b, input, output } = pair;
    const { name, read, before } = (a ?? b)!;
    const visits = [a && this.#versions.a.visit(a), b && this.#versions.b.visit(b)].filter(
      (visit) => !!visit,
    );
    const portOf = (label: string, { state, difference, pattern }: Comparison): Port => ({
      name,
      label,
      state,
      difference,
      pattern,
    });
    let suspect: Suspect | undefined;
    // An output's old contents are shown only where they are known to be read, or differ.
    if (input && (read || before?.logged || !output || input.state === 'differs')) {
      const port = portOf(visits[0]!.found.label, input);
      const versions = visits.map(({ found }) => found);
      const blame =
        versions.find((version) => version.blame !== undefined)?.blame ??
        this.#wrongContents.get(`${a?.before?.hash} ${b?.before?.hash}`);
      row.inputs.push(port);
      if (differs(port) && !wasOverwritten(pair))
        suspect = { port, versions, blame, rank: output && !read ? RANK.maybeRead : RANK.read };
    }
    if (!output) return suspect;
    const writer = visits.find(({ found, left }) => left !== found) ?? visits[0]!;
    row.outputs.push(portOf(writer.left.label + (writer === visits[0] ? '' : ' of B'), output));
    if (output.state === 'differs') {
      for (const { left } of visits) left.blame = this.rows.length;
      this.#wrongContents.set(`${a?.after?.hash} ${b?.after?.hash}`, this.rows.length);
    }
    return suspect;
  }

  #conclude(row: Row, suspects: Suspect[]): void {
    const index = this.rows.length;
    const wrong = row.outputs.find(differs);
    // With no record of the outputs, a differing input cannot be called harmless.
    const blind = [row.a!, row.b!].some(
      ({ buffers }) => buffers.length && buffers.every(({ after }) => !after),
    );
    const inherited = suspects.find(({ blame }) => blame !== undefined && blame < index);
    if (!wrong && !(blind && suspects.length)) {
      const harmless = row.inputs.find(differs);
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
