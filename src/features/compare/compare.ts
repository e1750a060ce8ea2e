import type { Candidate } from '../../core/candidate.ts';
import { capabilitiesOf, deviceTitle } from '../../core/capabilities.ts';
import { unique } from '../../core/collections.ts';
import { fail, type Problem } from '../../core/errors.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import { readArtifact } from '../../formats/documents.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { changedStandards, operatorAt } from '../../runtime/revision.ts';
import { openOperator, type Runner } from '../../runtime/runner.ts';
import { type Run, runOf } from '../../runtime/worker/protocol.ts';
import { shortPath } from '../../system/paths.ts';
import { BENCH_JOBS, measureOptions } from '../bench/bench.ts';
import type { CandidateResult, MeasureOptions } from '../bench/measure.ts';
import { round } from '../bench/statistics.ts';
import { LONG_TURNS } from '../bench/timer.ts';
import { ratioOf, sustainedUs } from '../bench/timings.ts';
import { faultsOf } from '../check/faults.ts';
import { CHECK_JOBS } from '../check/trials.ts';
import type { Input } from './command.ts';
import {
  type CompareData,
  type ComparedRow,
  decide,
  overall,
  resourcesOf,
  type Side,
} from './comparison.ts';
import { prepareEntry } from './ledger.ts';
import { pairsOf } from './pairs.ts';
import { compareSaved, savedBenchSchema } from './saved.ts';
import { renderComparison } from './text.ts';

/** In percent. Turns taken on a GPU resolve far less than separate runs, or a shared CPU, can. */
const THRESHOLDS = { gpu: 1, cpu: 5, saved: 3 };

type Measured = Pick<CandidateResult, 'faults' | 'timings' | 'kernels'>;

const NOTHING_CHANGED = 'both sides are the same code, so nothing was timed';

const faultsAlone = (runner: Runner, run: Run) =>
  runner.worker
    .call(CHECK_JOBS.check, { ...run, seed: runner.seed })
    .then(({ faults }) => faults, faultsOf);

/** Races the two. After a crash or a hang, it finds out whose it was. */
async function raceBoth(runner: Runner, runs: Run[], options: MeasureOptions): Promise<Measured[]> {
  try {
    const sampling = { ...options.sampling, long: { ...LONG_TURNS, details: false } };
    return (await runner.worker.call(BENCH_JOBS.measure, { runs, ...options, sampling, peers: [] }))
      .candidates;
  } catch (error) {
    const fault = faultsOf(error)[0]!;
    const baseline = await faultsAlone(runner, runs[1]!);
    const candidate = baseline.length ? await faultsAlone(runner, runs[0]!) : [fault];
    return [candidate, baseline].map((faults) => ({ faults, timings: null, kernels: [] }));
  }
}

/** Races one pair. It adds to `flags` what the race shows of a changed standard. */
async function racePair(
  runner: Runner,
  runs: Run[],
  options: MeasureOptions,
  flags: string[] | null,
): Promise<[Measured, Measured]> {
  const [ours, theirs] = (await raceBoth(runner, runs, options)) as [Measured, Measured];
  // A changed reference fails the old kernel too, and must not make a wrong answer look like a fix.
  if (
    flags &&
    theirs.faults.length &&
    !ours.faults.length &&
    !(await faultsAlone(runner, runs[1]!)).length
  )
    flags.push('the old kernel passes its own reference and fails the new one');
  return [ours, theirs];
}

const sideOf = (label: string, { variant, knobs }: Candidate, measured: Measured): Side => ({
  label,
  variant,
  knobs,
  faults: measured.faults,
  medianUs: measured.timings && round(sustainedUs(measured.timings), 5),
  ...resourcesOf(measured),
});

const UNTIMED: Measured = { faults: [], timings: null, kernels: [] };

async function compareLive(
  input: Input<'compare'> & { against: string },
  context: Context,
): Promise<{ data: CompareData; folder: string }> {
  using runner = await openOperator(input, context, 'dispatched');
  const { operator, info } = runner;
  const isVariant = Object.hasOwn(operator.variants, input.against);
  const past = isVariant ? null : await operatorAt(operator, input.against);
  const rival = past?.operator ?? operator;
  const threshold =
    (input.threshold ?? THRESHOLDS[capabilitiesOf(info).gpuTimes ? 'gpu' : 'cpu']) / 100;
  const options = measureOptions(input, runner, operator);
  const [label, oldLabel] = past
    ? ['working tree', `${input.against} (${past.commit.slice(0, 8)})`]
    : ['candidate', 'baseline'];
  const flags = past
    ? runner.shapes.flatMap((shape) => changedStandards(operator, rival, shape))
    : [];
  const results: ComparedRow[] = [];
  const dataNow = (): CompareData => ({
    operator: operator.name,
    device: deviceTitle(info),
    verdict: overall(results),
    basis: 'time',
    threshold,
    flags: unique(flags),
    results,
  });
  for (const { shape, choice, old, same } of await pairsOf(runner, input, past?.operator ?? null)) {
    if (results.length)
      context.checkpoint?.(dataNow(), { name: operator.name, folder: operator.directory });
    const brief = briefShape(operator, shape);
    context.progress(`compare ${choice.variant} ${formatPairs(brief)}`);
    const runs = [runOf(operator, shape, choice), runOf(rival, old.shape, old.choice)];
    // Under a changed standard, even an unchanged kernel may now fail.
    const skipped = same && !flags.length;
    const [ours, theirs] = skipped
      ? [UNTIMED, UNTIMED]
      : await racePair(runner, runs, options, past && flags);
    const speedup = ours.timings && theirs.timings && ratioOf(theirs.timings, ours.timings);
    const row = decide(
      brief,
      sideOf(label, choice, ours),
      sideOf(oldLabel, old.choice, theirs),
      speedup,
      threshold,
    );
    if (skipped) row.reason = NOTHING_CHANGED;
    if (flags.length && row.verdict === 'keep') {
      row.verdict = 'inconclusive';
      row.reason +=
        ', but by a different standard: review that change, commit it, and compare again';
    }
    results.push(row);
  }
  for (const flag of flags) context.warn(`Since ${input.against}, ${flag}.`);
  return { data: dataNow(), folder: operator.directory };
}

export async function compare(
  input: Input<'compare'>,
  context: Context,
): Promise<Outcome<CompareData>> {
  const { operator: first, other, against } = input;
  if (Boolean(other) === Boolean(against)) {
    fail(
      'usage',
      'compare needs either --against, or two saved runs.',
      'Run `kw compare OP --against HEAD`, or `kw compare BEFORE.json AFTER.json`.',
    );
  }
  const record = prepareEntry(input);
  const read = (path: string) => readArtifact(path, 'bench', savedBenchSchema);
  const { data, folder } = against
    ? await compareLive({ ...input, against }, context)
    : {
        folder: process.cwd(),
        data: compareSaved(
          read(first),
          read(other!),
          [shortPath(first), shortPath(other!)],
          (input.threshold ?? THRESHOLDS.saved) / 100,
          context.warn,
        ),
      };
  const untimed = data.results.every(({ reason }) => reason === NOTHING_CHANGED);
  if (untimed)
    context.warn(
      `No kernel differs from ${against}${record ? ', so the ledger has no new entry' : ''}. To time one all the same, name it with --variant.`,
    );
  const worse = data.results.find(({ verdict }) => verdict === 'revert');
  const verdict: Problem | undefined = worse && {
    code: worse.candidate.faults.length ? 'check-failed' : 'regression',
    message: `Revert ${worse.candidate.variant}: at ${formatPairs(worse.shape)}, ${worse.reason}.`,
    fix: 'Undo the change, or profile it to see why.',
  };
  return {
    data,
    text: () => renderComparison(data),
    verdict,
    artifact: { name: data.operator, folder },
    saved: (path) => (untimed ? undefined : record?.(data, path)),
  };
}
