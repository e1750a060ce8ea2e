/** Follows each buffer of one run through its versions: d_a:V0, d_a:V1, ... */
import { isWritten } from '../../runtime/recording/basics.ts';
import type { TraceBuffer } from '../../runtime/recording/model.ts';
import { isPlace } from './pairing.ts';

export interface Version {
  label: string;
  /** Set once it is known to be wrong: the row that wrote it, or that first went wrong by reading it. */
  blame?: number;
}

interface History {
  name: string;
  bytes: number;
  count: number;
  hash: string | undefined;
  current: Version;
}

export class Versions {
  readonly #byAddress = new Map<string, History>();
  readonly #names = new Map<string, number>();

  /** Buffers that have no names are numbered. */
  #newName(argument: string): string {
    const name = isPlace(argument) ? 'buffer' : argument;
    const uses = (this.#names.get(name) ?? 0) + 1;
    this.#names.set(name, uses);
    return name === 'buffer' ? `${name}${uses}` : uses > 1 ? `${name}#${uses}` : name;
  }

  #advance(history: History, hash: string | undefined): void {
    history.hash = hash;
    history.current = { label: `${history.name}:V${history.count++}` };
  }

  /** The versions that a launch finds and leaves. A change between launches, by a copy, is one too. */
  visit(buffer: TraceBuffer): { found: Version; left: Version } {
    const { address, bytes, before, after } = buffer;
    const name = buffer.variable ?? buffer.name;
    if (address === null) return { found: { label: name }, left: { label: name } };
    let history = this.#byAddress.get(address);
    // Memory of another size, or whose old contents are to be overwritten under another name, is a new buffer.
    if (
      history?.bytes !== bytes ||
      (buffer.read === false && history.name.split('#')[0] !== name)
    ) {
      history = { name: this.#newName(name), bytes, count: 0, hash: '', current: { label: name } };
      this.#byAddress.set(address, history);
    }
    if (history.count === 0 || (before && history.hash !== before.hash))
      this.#advance(history, before?.hash);
    const found = history.current;
    if (isWritten(buffer)) this.#advance(history, after!.hash);
    return { found, left: history.current };
  }
}
