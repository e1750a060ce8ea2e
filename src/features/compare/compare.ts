import { capabilitiesOf, deviceTitle } from '../../core/capabilities.ts';
import { unique } from '../../core/collections.ts';
import { fail, type Problem } from '../../core/errors.ts';
import { briefShape, formatPairs, resolveShape } from '../../core/shape.ts';
import { readArtifact } from '../../formats/documents.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { dispatch, failBlocked } from '../../runtime/dispatch/dispatch.ts';
import { openOperator, type Runner } from '../../runtime/runner.ts';
import { type Run, runOf } from '../../runtime/worker/protocol.ts';
import { shortPath } from '../../system/paths.ts';
import { BENCH_JOBS, measureOptions } from '../bench/bench.ts';
import type { CandidateResult } from '../bench/measure.ts';
import { median, pairedRatio, round } from '../bench/statistics.ts';
import { faultsOf } from '../check/faults.ts';
import { CHECK_JOBS } from '../check/trials.ts';
import type { Input } from './command.ts';
import {
  type CompareData,
  type ComparedRow,
  compareSaved,
  decide,
  overall,
  resourcesOf,
  type Side,
  savedBenchSchema,
} from './comparison.ts';
import { prepareEntry } from './ledger.ts';
import { changedStandards, operatorAt } from './revision.ts';
import { renderComparison } from './text.ts';

/** In percent. Interleaved rounds on a GPU resolve far less than separate runs, or a shared CPU, can. */
const THRESHOLDS = { interleaved: 1, cpu: 5, saved: 3 };

type Measured = Pick<CandidateResult, 'faults' | 'timings' | 'kernels'>;

/** Races the two. After a crash or a hang, it finds out whose it was. */
async function raceBoth(
  runner: Runner,
  runs: Run[],
  options: ReturnType<typeof measureOptions>,
): Promise<Measured[]> {
  try {
    return (await runner.worker.call(BENCH_JOBS.measure, { runs, ...options, peers: [] }))
      .candidates;
  } catch (error) {
    const alone = (run: Run) =>
      runner.worker.call(CHECK_JOBS.check, { ...run, seed: runner.seed }).then(
        ({ faults }) => faults,
        (own) => faultsOf(own),
      );
    const fault = faultsOf(error)[0]!;
    const baseline = await alone(runs[1]!);
    const candidate = baseline.length ? await alone(runs[0]!) : [fault];
    return [candidate, baseline].map((faults) => ({ faults, timings: null, kernels: [] }));
  }
}

async function compareLive(
  input: Input<'compare'> & { against: string },
  context: Context,
): Promise<{ data: CompareData; folder: string }> {
  if (input.variant === 'all')
    fail('usage', 'compare takes one variant.', 'Name it, or leave --variant out.');
  using runner = await openOperator(input, context, 'dispatched');
  const { operator, planned, target, info, selection } = runner;
  const isVariant = Object.hasOwn(operator.variants, input.against);
  const past = isVariant ? null : await operatorAt(operator, input.against);
  const rival = past?.operator ?? operator;
  const threshold =
    (input.threshold ?? THRESHOLDS[capabilitiesOf(info).gpuTimes ? 'interleaved' : 'cpu']) / 100;
  const options = measureOptions(input, runner, operator);
  const flags: string[] = [];
  const results: ComparedRow[] = [];
  for (const { shape, choice } of planned) {
    const oldShape = past ? resolveShape(rival, briefShape(operator, shape)) : shape;
    const variant = isVariant
      ? input.against
      : Object.hasOwn(rival.variants, choice.variant)
        ? choice.variant
        : undefined;
    const old = dispatch(rival, oldShape, target, {
      variant,
      rules: selection.rules,
      gpu: info.name,
    });
    for (const own of [choice, old])
      if (own.kind === 'blocked') failBlocked(operator, shape, target, own);
    if (past) flags.push(...changedStandards(operator, rival, shape));

    context.progress(`compare ${formatPairs(briefShape(operator, shape))}`);
    const runs = [runOf(operator, shape, choice), runOf(rival, oldShape, old)];
    const [ours, theirs] = (await raceBoth(runner, runs, options)) as [Measured, Measured];
    // A changed reference fails the old kernel too, and must not make a wrong answer look like a fix.
    if (past && theirs.faults.length && !ours.faults.length) {
      const own = await runner.worker
        .call(CHECK_JOBS.check, { ...runs[1]!, seed: runner.seed })
        .then(
          ({ faults }) => faults,
          (error) => faultsOf(error),
        );
      if (!own.length) flags.push('the old kernel passes its own reference and fails the new one');
    }
    const side = (
      label: string,
      { variant: name, knobs }: Run['candidate'],
      each: Measured,
    ): Side => ({
      label,
      variant: name,
      knobs,
      faults: each.faults,
      medianUs: each.timings && round(median(each.timings.samplesUs), 5),
      ...resourcesOf(each),
    });
    const speedup =
      ours.timings &&
      theirs.timings &&
      pairedRatio(theirs.timings.samplesUs, ours.timings.samplesUs);
    const labels = past
      ? ['working tree', `${input.against} (${past.commit.slice(0, 8)})`]
      : ['candidate', 'baseline'];
    const row = decide(
      briefShape(operator, shape),
      side(labels[0]!, choice, ours),
      side(labels[1]!, old, theirs),
      speedup,
      threshold,
    );
    const moved = flags.length > 0 && row.verdict === 'keep';
    results.push(
      moved
        ? {
            ...row,
            verdict: 'inconclusive',
            reason: `${row.reason}, but by a different standard: review that change, commit it, and compare again`,
          }
        : row,
    );
  }
  for (const flag of flags) context.warn(`Since ${input.against}, ${flag}.`);
  const data = {
    operator: operator.name,
    device: deviceTitle(info),
    verdict: overall(results),
    threshold,
    flags: unique(flags),
    results,
  };
  return { data, folder: operator.directory };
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
  const worse = data.results.find(({ verdict }) => verdict === 'revert');
  const verdict: Problem | undefined = worse && {
    code: worse.candidate.faults.length ? 'check-failed' : 'regression',
    message: `Revert: at ${formatPairs(worse.shape)}, ${worse.reason}.`,
    fix: 'Undo the change, or profile it to see why.',
  };
  return {
    data,
    text: () => renderComparison(data),
    verdict,
    artifact: { name: data.operator, folder },
    saved: (path) => record?.(data, path),
  };
}
