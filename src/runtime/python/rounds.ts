/** The host's side of kw_rounds.py: a Python function's timed rounds, which run in its own process. */
import type { Addresses } from '../../devices/program.ts';
import { failWith, type Python } from './process.ts';
import type { PythonVariant } from './variant.ts';

/** Python's times are held against our own clock over at least this long, and may fall so far short of it. */
const [CLOCKED_MS, LEAST_SHARE, CLOCK_TRIES] = [60, 0.85, 5];

/** The functions whose capture has failed. */
const uncapturable = new Set<string>();
let count = 0;

export class PythonRounds implements Disposable {
  readonly #number = count++;
  readonly #key: string;
  #holder: Python | undefined;
  #launches = 0;
  /** Whether the rounds are a CUDA graph. */
  captured = false;

  constructor(
    readonly variant: PythonVariant,
    readonly sets: Addresses[],
  ) {
    this.#key = `${variant.recipe.source}:${variant.recipe.python!.name}`;
  }

  #use<T>(method: string, given: unknown[], meanwhile?: () => void): T {
    return this.#holder!.ask(
      { do: 'use', number: this.#number, method, arguments: given },
      meanwhile,
    );
  }

  #ready(): void {
    const { variant, sets } = this;
    if (!this.#holder?.alive) {
      variant.run(sets[0]!);
      this.#holder = variant.python;
      this.#holder.ask({ do: 'hold', number: this.#number, ...variant.offer(sets, 'held') });
    }
    this.captured = variant.sharesMemory && !uncapturable.has(this.#key);
    variant.executor.backend.synchronize();
    if (this.#use('prepare', [this.#launches, this.captured])) return;
    uncapturable.add(this.#key);
    this.#holder.end();
    this.#ready();
  }

  prepare(launches: number): void {
    const isFirst = !this.#launches;
    this.#launches = launches;
    this.#ready();
    if (isFirst) this.requireHonestClock();
  }

  time(replays = 1, meanwhile?: () => void): number {
    if (!this.#holder?.alive) this.#ready();
    return this.#use('time', [replays], meanwhile);
  }

  /** The function shares its process with the timer, and could have changed it. */
  requireHonestClock(): void {
    let [replays, share] = [1, 0];
    for (let tries = 0; tries < CLOCK_TRIES; ) {
      const start = performance.now();
      const claimedMs = this.time(replays) / 1000;
      const ms = performance.now() - start;
      share = claimedMs / ms;
      if (ms < CLOCKED_MS) replays = Math.ceil((1.5 * replays * CLOCKED_MS) / ms);
      else if (share >= LEAST_SHARE) return;
      else tries++;
    }
    const message = `Python's timer reads ${(100 * share).toFixed(0)}% of the time that passed. Leave its clocks and events unpatched.`;
    failWith([{ kind: 'false-timing', message }]);
  }

  /** Runs what is timed, once, on what one set now holds. `late` are the outputs that changed after it had ended. */
  audit(set: number): { us: number; late: string[] } {
    if (!this.#holder?.alive) this.#ready();
    this.variant.offerSet(this.sets[set]!, `held-${set}`);
    const result = this.#use<{ us: number; late: string[] }>('audit', [set]);
    this.variant.takeBack(this.sets[set]!, `held-${set}`);
    return result;
  }

  [Symbol.dispose](): void {
    if (this.#holder?.alive) this.#use('close', []);
  }
}
