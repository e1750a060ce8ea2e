/** Check, time, and check again: the whole of one benchmark, inside the worker. */
import { check } from '../check/checker.ts';
import type { Fault } from '../check/faults.ts';
import type { Oracle, ReferenceKind, Task } from '../check/reference.ts';
import { loadCandidate } from '../check/task.ts';
import type { Candidate } from '../core/candidate.ts';
import { Scope } from '../core/collections.ts';
import { hasCode, type Problem, toProblem } from '../core/errors.ts';
import { mixSeed, sum } from '../core/numbers.ts';
import { sizeOf, type Work, workOf } from '../core/tensors.ts';
import type { Resources } from '../devices/compile/build.ts';
import { allocateScratch, type Program } from '../devices/program.ts';
import { type Ceilings, ceilingsFor } from './ceilings.ts';
import { type CacheMode, InputSets } from './input-sets.ts';
import { distance, errorsAgainst, firstOutputs, preparePeer, type ReadyPeer } from './peers.ts';
import { CPU_PACE, GPU_PACE, type Laps, type Pace, type RaceResult, race } from './race.ts';

export interface MeasureOptions {
  seed: number;
  cache: CacheMode;
  peers: string[];
  pace?: Partial<Pace>;
  /** Lets our back-to-back launches overlap even where the peers' do not. */
  overlap?: boolean;
}

/** What was built for a candidate. */
export interface BuildFacts {
  compiler: string;
  /** SHA-256 by path. */
  sources: Record<string, string>;
  kernels: {
    kernel: string;
    grid: number[];
    block: number[];
    sharedBytes: number;
    resources: Resources | null;
  }[];
  scratchBytes: number;
}

export interface EntrantResult extends BuildFacts {
  faults: Fault[];
  relativeError: number | null;
  /** null when a check failed: a wrong kernel gets no time. */
  laps: Laps | null;
}

export interface PeerResult {
  name: string;
  version: string | null;
  laps: Laps | null;
  relativeError: number | null;
  /** ‖ours − peer's‖ / ‖peer's‖ on the same inputs. */
  difference: number | null;
  unavailable: Problem | null;
}

export interface Measurement {
  entrants: EntrantResult[];
  peers: PeerResult[];
  work: Work;
  reference: ReferenceKind;
  ceilings: Ceilings | null;
  timing:
    | (Omit<RaceResult, 'laps'> & {
        cache: InputSets['cache'];
        sets: number;
        overlap: 'none' | 'as-peers' | 'requested';
      })
    | null;
}

export function buildFacts(program: Program): BuildFacts {
  return {
    compiler: program.builds[0]!.compiler,
    sources: Object.assign({}, ...program.builds.map(({ sources }) => sources)),
    kernels: program.launches.map(({ launch, kernel }) => ({
      kernel: launch.kernel,
      grid: [...launch.grid],
      block: [...launch.block],
      sharedBytes: launch.sharedBytes ?? 0,
      resources: kernel.resources,
    })),
    scratchBytes: sum(Object.values(program.recipe.plan.scratch).map(sizeOf)),
  };
}

export const paceFor = (task: Task, changes?: Partial<Pace>): Pace => ({
  ...(task.station.backend.info.kind === 'cpu' ? CPU_PACE : GPU_PACE),
  ...changes,
});

/** Races candidates and peers. Candidates may come from different declarations; all answer to `oracle`. */
export async function measure(
  oracle: Oracle,
  entrants: { task: Task; candidate: Candidate }[],
  options: MeasureOptions,
): Promise<Measurement> {
  const { task } = oracle;
  const { station } = task;
  const work = workOf(task.operator, task.shape);
  const subjects = entrants.map((entrant) => loadCandidate(entrant.task, entrant.candidate));
  const results = subjects.map(
    (subject): EntrantResult => ({
      ...buildFacts(subject.program),
      ...check(oracle, subject, { seed: options.seed, repeats: 1 }),
      laps: null,
    }),
  );
  const measurement: Measurement = {
    entrants: results,
    peers: [],
    work,
    reference: oracle.kind,
    ceilings: null,
    timing: null,
  };
  if (results.some(({ faults }) => faults.length)) return measurement;
  measurement.ceilings = ceilingsFor(station, work);

  {
    using scope = new Scope();
    const sets = scope.use(new InputSets(task, options.cache, options.seed));
    const ready = new Map<PeerResult, ReadyPeer>();
    for (const name of options.peers) {
      const peer: PeerResult = {
        name,
        version: null,
        laps: null,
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
      const [first] = subjects;
      const scratch = allocateScratch(station.backend, first!.scratch, scope);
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
      subjects.some(({ program }) => program.recipe.plan.launches[0]!.overlap) &&
      station.backend.target.capability >= 90;
    const overlap = !able ? 'none' : asPeers ? 'as-peers' : options.overlap ? 'requested' : 'none';
    const timed =
      overlap === 'none'
        ? subjects
        : entrants.map((entrant) => loadCandidate(entrant.task, entrant.candidate, true));
    const contenders = [
      ...timed.map((subject) => sets.contender(subject, scope)),
      ...ready.values(),
    ];
    const { laps, ...timing } = await race(
      contenders,
      sets.count,
      paceFor(task, options.pace),
      () => station.backend.clocks(),
    );
    for (const [i, result] of [...results, ...ready.keys()].entries()) result.laps = laps[i]!;
    measurement.timing = { ...timing, cache: sets.cache, sets: sets.count, overlap };
  }

  for (const [i, subject] of subjects.entries()) {
    const { faults } = check(oracle, subject, {
      seed: mixSeed(options.seed, 0xaf7e4),
      rounds: 1,
      repeats: 0,
    });
    if (!faults.length) continue;
    results[i]!.faults = faults.map((fault) => ({
      ...fault,
      message: `After timing: ${fault.message}`,
    }));
    results[i]!.laps = null;
  }
  return measurement;
}
