import type { Address, Backend, Memory } from '../../devices/backend.ts';

export const GUARD_BYTES = 64 * 1024;

/** A buffer between two zones of known bytes, which show a write beyond either end. */
export class GuardedBuffer implements Disposable {
  readonly address: Address;
  readonly #memory: Memory;
  #paint = Buffer.alloc(0);

  constructor(
    readonly backend: Backend,
    readonly bytes: number,
    readonly guardBytes: number,
  ) {
    this.#memory = backend.allocate(bytes + 2 * guardBytes);
    this.address = this.#memory.address + guardBytes;
  }

  /** Fills both zones with a 16-bit pattern. */
  paint(pattern: number): void {
    this.#paint = Buffer.alloc(this.guardBytes, Uint8Array.of(pattern & 255, pattern >> 8));
    if (this.guardBytes) for (const zone of this.#zones()) this.backend.write(zone, this.#paint);
  }

  /** The changed bytes, as offsets from the buffer's start; null when both zones are whole. */
  damage(): { first: number; last: number } | null {
    for (const zone of this.guardBytes ? this.#zones() : []) {
      const now = this.backend.read(zone, this.guardBytes);
      if (this.#paint.equals(now)) continue;
      const changed = (byte: number, i: number) => byte !== this.#paint[i];
      return {
        first: zone - this.address + now.findIndex(changed),
        last: zone - this.address + now.findLastIndex(changed),
      };
    }
    return null;
  }

  #zones(): Address[] {
    return [this.address + this.bytes, this.#memory.address];
  }

  [Symbol.dispose](): void {
    this.#memory[Symbol.dispose]();
  }
}
