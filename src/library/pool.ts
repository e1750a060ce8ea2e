import { remember } from '../core/collections.ts';
import { hasCode } from '../core/errors.ts';
import { roundUp } from '../core/numbers.ts';
import type { Backend, Memory } from '../devices/backend.ts';

/** Sizes round up by at most an eighth, so that nearby ones share blocks. */
const sizeClass = (bytes: number) =>
  roundUp(bytes, Math.max(512, 2 ** (Math.floor(Math.log2(bytes)) - 3)));

/**
 * Keeps freed blocks for reuse: the driver's allocation costs 100 µs and waits for the GPU. Reuse
 * is safe without waiting, because a device has one stream.
 */
export class Pool implements Disposable {
  readonly #free = new Map<number, Memory[]>();
  readonly #all = new Set<Memory>();

  constructor(readonly backend: Backend) {}

  take(bytes: number): Memory {
    const size = sizeClass(bytes);
    return this.#free.get(size)?.pop() ?? this.#allocate(size);
  }

  give(memory: Memory): void {
    remember(this.#free, memory.bytes, () => []).push(memory);
  }

  #allocate(size: number): Memory {
    let memory: Memory;
    try {
      memory = this.backend.allocate(size);
    } catch (error) {
      if (!hasCode(error, 'out-of-memory') || !this.trim()) throw error;
      memory = this.backend.allocate(size);
    }
    this.#all.add(memory);
    return memory;
  }

  /** Returns the unused blocks to the device. Says whether there were any. */
  trim(): boolean {
    const unused = [...this.#free.values()].flat();
    this.#free.clear();
    for (const memory of unused) {
      this.#all.delete(memory);
      memory[Symbol.dispose]();
    }
    return unused.length > 0;
  }

  [Symbol.dispose](): void {
    for (const memory of this.#all) memory[Symbol.dispose]();
    this.#all.clear();
    this.#free.clear();
  }
}
