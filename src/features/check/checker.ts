import { capabilitiesOf } from '../../core/capabilities.ts';
import type { Fault } from '../../core/faults.ts';
import { mixSeed } from '../../core/numbers.ts';
import { type isInput, isOutput } from '../../core/tensors.ts';
import type { Executable } from '../../runtime/executable.ts';
import { type Oracle, only, type Task } from '../../runtime/reference.ts';
import type { Comparison } from '../../runtime/tensors/harness.ts';
import { limitsOf } from '../../runtime/tensors/tolerance.ts';
import { readsGarbageFault, vacuousFault } from './faults.ts';
import { GuardedRun } from './guarded-run.ts';

export interface CheckOptions {
  seed: number;
  /** Sets of fresh inputs. Two are needed to catch an answer that was cached. */
  rounds?: number;
  /** Further runs on each set, which must give the same bits. */
  repeats?: number;
}

export interface Verdict {
  faults: Fault[];
  /** The largest ‖output − expected‖ / ‖expected‖ over outputs and rounds. */
  relativeError: number | null;
}

const isReadOnly: typeof isInput = ({ role }) => role === 'in';
const changedKeys = (a: Record<string, string>, b: Record<string, string>) =>
  Object.keys(a).filter((name) => a[name] !== b[name]);

function varyingFault(tensor: string, orderedThreads: boolean): Fault {
  const how = orderedThreads ? 'when threads run in the opposite order' : 'between runs';
  const message = `${tensor} changes ${how}, on the same inputs. Look for a missing barrier or state kept between launches; for floating-point atomics, declare the variant with deterministic: false.`;
  return { kind: 'nondeterministic', tensor, message };
}

/**
 * Tells a kernel that reads its output from one that is wrong, or leaves it unwritten. NaN passes
 * through arithmetic unchanged, and a finite number does not; and zeros may give the right answer.
 */
function garbageFaults(
  guarded: GuardedRun,
  oracle: Oracle,
  seed: number,
  found: Record<string, Comparison>,
): Fault[] {
  const untouched = Object.values(found).some(({ unwritten }) => unwritten);
  const garbage = untouched ? 'small' : 'zero';
  guarded.run(seed, garbage);
  const again = guarded.compare(oracle, seed, garbage);
  const reads = (name: string) =>
    untouched
      ? again.found[name]!.unwritten < found[name]!.unwritten &&
        again.found[name]!.wrong > found[name]!.wrong
      : found[name]!.wrong > 0 && !again.faults.length;
  return Object.keys(found).filter(reads).map(readsGarbageFault);
}

/** One set of inputs: run, verify, repeat. `previous` is the last round's checksums. */
function checkRound(
  guarded: GuardedRun,
  oracle: Oracle,
  seed: number,
  round: number,
  repeats: number,
  previous: Record<string, string>,
) {
  const { deterministic } = guarded.executable;
  const { orderedThreads } = capabilitiesOf(guarded.task.executor.backend.info);
  guarded.paintGuards(round);
  guarded.fill('in', seed);
  const inputs = guarded.checksums(isReadOnly);
  const trespasses = (): Fault[] => [
    ...guarded.overruns(),
    ...changedKeys(inputs, guarded.checksums(isReadOnly)).map((tensor): Fault => {
      const message = `The input ${tensor} was overwritten. If that is meant, give it the role inout.`;
      return { kind: 'input-modified', tensor, message };
    }),
  ];
  const reversed = round % 2 === 1;
  guarded.run(seed, 'nan', reversed);
  const outputs = guarded.checksums(isOutput);
  const faults = trespasses();
  // A kernel that went where it should not may have spoiled what the reference is about to read.
  if (faults.length) guarded.fill('in', seed);
  const { faults: mismatches, found } = guarded.compare(oracle, seed, 'nan');
  for (const fault of mismatches) {
    if (fault.kind !== 'wrong-value' || previous[fault.tensor!] !== outputs[fault.tensor!])
      continue;
    fault.message +=
      ' It is the answer to the previous inputs: the kernel keeps state between launches.';
  }
  const result = (more: Fault[] = []) => ({
    faults: [...faults, ...more, ...mismatches],
    found,
    outputs,
  });
  if (faults.length) return result();

  for (let repeat = 1; repeat <= repeats; repeat++) {
    const poison = mismatches.length || repeat % 2 === 0 ? 'nan' : 'otherNan';
    guarded.run(seed, poison, reversed !== (repeat % 2 === 1));
    const [varying] = changedKeys(outputs, guarded.checksums(isOutput));
    const late = trespasses();
    if (late.length) return result(late);
    if (!varying) continue;
    const again = mismatches.length ? [] : guarded.compare(oracle, seed, poison).faults;
    const skipped = again.some(({ kind }) => kind === 'unwritten');
    if (again.length || deterministic)
      return result(
        skipped || !deterministic ? again : [varyingFault(varying, orderedThreads), ...again],
      );
  }
  const stale = mismatches.length ? garbageFaults(guarded, oracle, seed, found) : [];
  if (stale.length) return { ...result(), faults: stale };
  if (!mismatches.length || !deterministic) return result();

  guarded.paintGuards(round + 1);
  guarded.run(seed, 'nan', reversed);
  const [tensor] = changedKeys(outputs, guarded.checksums(isOutput));
  const message = `${tensor} depends on memory outside the tensors: the kernel reads beyond the end of one.`;
  return result(tensor ? [{ kind: 'out-of-bounds', tensor, message }] : []);
}

/** Runs the executable on fresh inputs and says what is wrong with it. Crashes and hangs are thrown. */
export function check(oracle: Oracle, executable: Executable, options: CheckOptions): Verdict {
  const { task } = oracle;
  const { orderedThreads } = capabilitiesOf(task.executor.backend.info);
  const { rounds = 2, repeats = orderedThreads ? 1 : 3 } = options;
  using guarded = new GuardedRun(task, executable);
  const history: Record<string, Comparison>[] = [];
  let previous = {};
  let faults: Fault[] = [];
  for (let round = 0; round < rounds && !faults.length; round++) {
    const outcome = checkRound(
      guarded,
      oracle,
      mixSeed(options.seed, round),
      round,
      repeats,
      previous,
    );
    history.push(outcome.found);
    ({ faults, outputs: previous } = outcome);
  }
  if (!faults.length && rounds > 1) faults = vacuousFaults(task, history);
  const errors = history.flatMap((found) =>
    Object.values(found).flatMap(({ relativeError }) => relativeError ?? []),
  );
  return {
    faults,
    relativeError: errors.length ? Number(Math.max(...errors).toPrecision(3)) : null,
  };
}

/** Outputs for which no round could have told zeros, or a slightly wrong answer, from the right one. */
function vacuousFaults(
  { operator, shape, tensors }: Task,
  history: Record<string, Comparison>[],
): Fault[] {
  return Object.entries(only(tensors, isOutput)).flatMap(([name, spec]) => {
    const zerosPass = !history.some((found) => found[name]!.zerosWouldFail);
    const nudgePasses = !history.some((found) => found[name]!.nudgeWouldFail);
    const proven = zerosPass ? spec.mayBeZero : !nudgePasses;
    return proven ? [] : [vacuousFault(name, zerosPass, limitsOf(operator, shape, spec))];
  });
}
