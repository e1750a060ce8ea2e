/** The first, quick measurement of a candidate. It runs inside the worker. */

import type { Candidate } from '../../core/candidate.ts';
import { Scope } from '../../core/collections.ts';
import type { Fault } from '../../core/faults.ts';
import { loadCandidate } from '../../runtime/executable.ts';
import type { Oracle } from '../../runtime/reference.ts';
import { type CacheMode, InputSets } from '../bench/input-sets.ts';
import { samplingFor } from '../bench/measure.ts';
import { median } from '../bench/statistics.ts';
import { type Timeable, timeInTurns } from '../bench/timer.ts';
import { pairedRatio } from '../bench/timings.ts';
import { check } from '../check/checker.ts';

export interface ScreenOptions {
  seed: number;
  cache: CacheMode;
  /** Raced beside each candidate, so that scores taken at different clocks compare. */
  anchor: Candidate | null;
  /** A candidate whose first rounds are slower than this is dropped. */
  dropAboveUs: number | null;
}

export interface Screened {
  faults: Fault[];
  medianUs: number | null;
  /** The time over the anchor's. */
  relative: number | null;
  dropped: boolean;
}

const QUICK = { roundUs: 1000, warmupRounds: 1, rounds: 6, long: null };

const NO_SENSORS = { clocks: () => null };

/** Keeps one shape's input sets from candidate to candidate. */
export class Screener implements Disposable {
  readonly #sets: InputSets;

  constructor(
    readonly oracle: Oracle,
    { cache, seed }: ScreenOptions,
  ) {
    this.#sets = new InputSets(oracle.task, cache, seed);
  }

  async screen(
    candidate: Candidate,
    { seed, anchor, dropAboveUs }: ScreenOptions,
  ): Promise<Screened> {
    const { task } = this.oracle;
    const sets = this.#sets;
    const executable = loadCandidate(task, candidate);
    const { faults } = check(this.oracle, executable, { seed, rounds: 1, repeats: 1 });
    if (faults.length) return { faults, medianUs: null, relative: null, dropped: false };

    using scope = new Scope();
    const timeables: Timeable[] = [sets.timeable(executable, scope)];
    if (dropAboveUs !== null) {
      await timeables[0]!.prepare(sets.count);
      const us = Math.min(await timeables[0]!.time(), await timeables[0]!.time());
      // A short graph's time is mostly its launch, which says nothing about the kernel.
      if (us > dropAboveUs * sets.count + 20)
        return { faults, medianUs: us / sets.count, relative: null, dropped: true };
    }
    if (anchor) timeables.push(sets.timeable(loadCandidate(task, anchor), scope));
    const {
      timings: [own, other],
    } = await timeInTurns(timeables, sets.count, samplingFor(task, QUICK), NO_SENSORS);
    const relative = other ? pairedRatio(own!, other).value : null;
    return { faults, medianUs: median(own!.samplesUs), relative, dropped: false };
  }

  [Symbol.dispose](): void {
    this.#sets[Symbol.dispose]();
  }
}
