/** Check, time, and check again: the whole of one benchmark, inside the worker. */

import type { Candidate } from '../../core/candidate.ts';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { Scope } from '../../core/collections.ts';
import { hasCode, type Problem, toProblem } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import { mixSeed } from '../../core/numbers.ts';
import { type Work, workOf } from '../../core/tensors.ts';
import type { Habit } from '../../devices/backend.ts';
import { type BuildFacts, loadCandidate, scratchFor } from '../../runtime/executable.ts';
import type { Oracle, ReferenceKind, Task } from '../../runtime/reference.ts';
import { check } from '../check/checker.ts';
import { auditFaults } from './audit.ts';
import { type Ceilings, ceilingsFor } from './ceilings.ts';
import { type CacheMode, InputSets } from './input-sets.ts';
import { distance, errorsAgainst, firstOutputs, preparePeer, type ReadyPeer } from './peers.ts';
import {
  CPU_SAMPLING,
  GPU_SAMPLING,
  type Sampling,
  type TimingResult,
  timeInTurns,
} from './timer.ts';
import type { Timings } from './timings.ts';

export interface MeasureOptions {
  seed: number;
  cache: CacheMode;
  peers: string[];
  sampling?: Partial<Sampling>;
  /** Lets our back-to-back launches overlap even where the peers' do not. */
  overlap?: boolean;
}

export interface CandidateResult extends BuildFacts {
  faults: Fault[];
  habits: Habit[];
  relativeError: number | null;
  /** null when a check failed: a wrong kernel gets no time. */
  timings: Timings | null;
}

export interface PeerResult {
  name: string;
  version: string | null;
  timings: Timings | null;
  relativeError: number | null;
  /** ‖ours − peer's‖ / ‖peer's‖ on the same inputs. */
  difference: number | null;
  unavailable: Problem | null;
}

export interface Measurement {
  candidates: CandidateResult[];
  peers: PeerResult[];
  work: Work;
  reference: ReferenceKind;
  ceilings: Ceilings | null;
  timing:
    | (Omit<TimingResult, 'timings'> & {
        cache: InputSets['cache'];
        sets: number;
        overlap: 'none' | 'as-peers' | 'requested';
      })
    | null;
}

/** Only a GPU has a power limit to take long turns for. */
export const samplingFor = (task: Task, changes?: Partial<Sampling>): Sampling =>
  capabilitiesOf(task.executor.backend.info).gpuTimes
    ? { ...GPU_SAMPLING, ...changes }
    : { ...CPU_SAMPLING, ...changes, long: null };

/** Races candidates and peers. Candidates may come from different declarations; all answer to `oracle`. */
export async function measure(
  oracle: Oracle,
  candidates: { task: Task; candidate: Candidate }[],
  options: MeasureOptions,
): Promise<Measurement> {
  const { task } = oracle;
  const { executor } = task;
  const work = workOf(task.operator, task.shape);
  const executables = candidates.map((each) => loadCandidate(each.task, each.candidate));
  const results = executables.map(
    (executable): CandidateResult => ({
      ...check(oracle, executable, { seed: options.seed, repeats: 1 }),
      ...executable.facts(),
      habits: executable.habits?.() ?? [],
      timings: null,
    }),
  );
  const measurement: Measurement = {
    candidates: results,
    peers: [],
    work,
    reference: oracle.kind,
    ceilings: null,
    timing: null,
  };
  if (results.some(({ faults }) => faults.length)) return measurement;
  measurement.ceilings = ceilingsFor(executor, work);

  {
    using scope = new Scope();
    const sets = scope.use(new InputSets(task, options.cache, options.seed));
    const ready = new Map<PeerResult, ReadyPeer>();
    for (const name of options.peers) {
      const peer: PeerResult = {
        name,
        version: null,
        timings: null,
        relativeError: null,
        difference: null,
        unavailable: null,
      };
      measurement.peers.push(peer);
      try {
        ready.set(peer, await preparePeer(name, sets, scope));
      } catch (error) {
        if (hasCode(error, 'kernel-fault')) throw error;
        peer.unavailable = toProblem(error);
      }
    }
    if (ready.size) {
      const [first] = executables;
      const scratch = scratchFor(task, first!, scope);
      const ours = firstOutputs(
        sets,
        (addresses) => first!.run({ ...addresses, ...scratch }),
        scope,
      );
      const [own, ...errors] = errorsAgainst(oracle, sets, [
        ours,
        ...[...ready.values()].map(({ outputs }) => outputs),
      ]);
      results[0]!.relativeError = own ?? null;
      for (const [i, [peer, { version, outputs }]] of [...ready].entries()) {
        Object.assign(peer, {
          version,
          relativeError: errors[i],
          difference: distance(sets, ours, outputs),
        });
      }
    }
    const asPeers = ready.size > 0 && [...ready.values()].every(({ overlaps }) => overlaps);
    const able =
      executables.some(({ recipe }) => recipe.plan.launches[0]?.overlap) &&
      executor.backend.target.capability >= 90;
    const overlap = !able ? 'none' : asPeers ? 'as-peers' : options.overlap ? 'requested' : 'none';
    const timed =
      overlap === 'none'
        ? executables
        : candidates.map((each) => loadCandidate(each.task, each.candidate, { chained: true }));
    const ours = timed.map((executable) => sets.timeable(executable, scope));
    const { timings, ...timing } = await timeInTurns(
      [...ours, ...ready.values()],
      sets.count,
      samplingFor(task, options.sampling),
      executor.backend,
    );
    for (const [i, result] of [...results, ...ready.keys()].entries()) result.timings = timings[i]!;
    measurement.timing = { ...timing, cache: sets.cache, sets: sets.all.length, overlap };
    for (const [i, { rounds }] of ours.entries()) {
      if (!rounds) continue;
      if (rounds.variant.sharesMemory && !rounds.captured)
        results[i]!.habits = ['does what no graph can hold'];
      results[i]!.faults = auditFaults(oracle, rounds, options.seed);
      if (results[i]!.faults.length) results[i]!.timings = null;
    }
  }

  for (const [i, executable] of executables.entries()) {
    if (results[i]!.faults.length) continue;
    const { faults } = check(oracle, executable, {
      seed: mixSeed(options.seed, 0xaf7e4),
      rounds: 1,
      repeats: 0,
    });
    if (!faults.length) continue;
    results[i]!.faults = faults.map((fault) => ({
      ...fault,
      message: `After timing: ${fault.message}`,
    }));
    results[i]!.timings = null;
  }
  return measurement;
}
