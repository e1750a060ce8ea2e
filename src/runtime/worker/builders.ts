import { availableParallelism } from 'node:os';
import type { Target } from '../../core/tiers.ts';
import { Worker } from './client.ts';
import { type OutputOf, RUNTIME_JOBS, type Run } from './protocol.ts';

export type BuiltLaunches = OutputOf<typeof RUNTIME_JOBS.build>;

/** Compiles candidates into the cache on all cores, first come first served. */
export class Builders implements Disposable {
  readonly size = Math.min(availableParallelism(), 32);
  readonly #all: Worker[] = [];
  readonly #idle: Worker[] = [];
  readonly #waiting: ((worker: Worker) => void)[] = [];

  constructor(
    readonly target: Target,
    readonly options: { driverMajor?: number; signal?: AbortSignal } = {},
  ) {}

  #take(): Worker | Promise<Worker> {
    const { signal } = this.options;
    if (!this.#idle.length && this.#all.length < this.size) {
      this.#all.push(new Worker({ signal }));
      return this.#all.at(-1)!;
    }
    return this.#idle.pop() ?? new Promise((resolve) => this.#waiting.push(resolve));
  }

  async build(run: Run & { analysed?: boolean }): Promise<BuiltLaunches> {
    const worker = await this.#take();
    try {
      return await worker.call(RUNTIME_JOBS.build, {
        ...run,
        target: this.target,
        driverMajor: this.options.driverMajor,
      });
    } finally {
      const next = this.#waiting.shift();
      if (next) next(worker);
      else this.#idle.push(worker);
    }
  }

  [Symbol.dispose](): void {
    this.#waiting.length = 0;
    for (const worker of this.#all) worker[Symbol.dispose]();
  }
}
