/** Shows that what was timed in Python's process is the work, all of it, done anew each time. */
import type { Fault } from '../../core/faults.ts';
import { mixSeed } from '../../core/numbers.ts';
import { sizeOf } from '../../core/tensors.ts';
import type { Addresses } from '../../devices/program.ts';
import type { PythonRounds } from '../../runtime/python/rounds.ts';
import type { Oracle } from '../../runtime/reference.ts';
import { check } from '../check/checker.ts';

/** New inputs may take this much longer than ones just seen, in all of so many tries. */
const [MOST_RATIO, NOISE_US, TRIES] = [2, 200, 5];

/** Checks the timed rounds themselves on new inputs, and runs them on those again. */
function checkRounds(oracle: Oracle, rounds: PythonRounds, seed: number) {
  const { executor, tensors } = oracle.task;
  const set = seed % rounds.sets.length;
  const copy = (to: Addresses, from: Addresses) => {
    for (const [name, spec] of Object.entries(tensors))
      executor.backend.copy(to[name]!, from[name]!, sizeOf(spec));
  };
  const audits: ReturnType<PythonRounds['audit']>[] = [];
  const run = (addresses: Addresses) => {
    copy(rounds.sets[set]!, addresses);
    audits.push(rounds.audit(set));
    copy(addresses, rounds.sets[set]!);
  };
  const { faults } = check(
    oracle,
    { run, scratch: {}, deterministic: false },
    { seed, rounds: 1, repeats: 1 },
  );
  return { faults, audits };
}

export function auditFaults(oracle: Oracle, rounds: PythonRounds, seed: number): Fault[] {
  const { executor, tensors } = oracle.task;
  const fault = (message: string): Fault[] => [{ kind: 'false-timing', message }];
  executor.watch(() => rounds.requireHonestClock(), rounds.sets.length + 1);
  // A longer graph would update such a tensor several times.
  if (Object.values(tensors).some(({ role }) => role === 'inout'))
    rounds.prepare(rounds.sets.length);
  for (let attempt = 1; ; attempt++) {
    const { faults, audits } = checkRounds(oracle, rounds, mixSeed(seed, 0xa0d17, attempt));
    const [late] = audits.flatMap((audit) => audit.late);
    if (late)
      return fault(`${late} changes after the call has ended. Finish the work before returning.`);
    if (faults.length)
      return fault(
        `What was timed is not the work: on new inputs, ${faults[0]!.message} Keep no results between calls, and join other streams and threads before returning.`,
      );
    const [fresh, seen] = audits.map(({ us }) => us) as [number, number];
    if (rounds.captured || fresh < MOST_RATIO * seen + NOISE_US) return [];
    if (attempt === TRIES)
      return fault(
        `New inputs take ${(fresh / seen).toFixed(1)} times as long as ones that it has seen. Keep no results between calls.`,
      );
  }
}
