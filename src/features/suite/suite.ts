import { fail, hasCode, type Problem, pick } from '../../core/errors.ts';
import { faultLines } from '../../core/faults.ts';
import { sum } from '../../core/numbers.ts';
import { briefShape, resolveShape } from '../../core/shape.ts';
import { sizeOf, tensorSpecs } from '../../core/tensors.ts';
import type { DeviceInfo } from '../../devices/backend.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { dispatch, whyRefused } from '../../runtime/dispatch/dispatch.ts';
import { readShapeLines } from '../../runtime/dispatch/recorded-shapes.ts';
import type { Rule } from '../../runtime/dispatch/specs.ts';
import { openRunner, type Runner } from '../../runtime/runner.ts';
import { rulesOf } from '../../runtime/selection.ts';
import { RUNTIME_JOBS, runOf } from '../../runtime/worker/protocol.ts';
import { saveFile } from '../../system/files.ts';
import { benchPlanned, measureOptions } from '../bench/bench.ts';
import type { Input } from './command.ts';
import { blockedRow, type SuiteRow } from './rows.ts';
import { renderSuite, suiteCsv } from './text.ts';
import { gridOf, OPERATORS_OF, type Workload } from './workloads.ts';

function workloadsOf({
  file,
  preset = 'smoke',
  operators = OPERATORS_OF[preset] ?? Object.keys(BUILT_IN),
  batch,
  length,
  vocab,
  dtype,
}: Input<'suite'>): Workload[] {
  for (const name of operators) pick(BUILT_IN, name, 'operator');
  if (!file) return gridOf(operators, preset, { batch, length, vocab, dtype });
  const listed = readShapeLines(file).map(({ operator, shape }) => {
    const name =
      operator ??
      (operators.length === 1
        ? operators[0]!
        : fail('bad-file', `A line of ${file} names no operator.`, 'Start each with one.'));
    resolveShape(pick(BUILT_IN, name, 'operator'), shape);
    return { operator: name, shape };
  });
  const wanted = listed.filter(({ operator }) => operators.includes(operator));
  return wanted.length
    ? wanted
    : fail('bad-file', `${file} has no workload to run.`, 'Write one `operator k=v,...` a line.');
}

/** Each operator races those of the named peers that it has. */
function peersOf({ peer }: Input<'suite'>): string[] | undefined {
  const known = Object.assign({}, ...Object.values(BUILT_IN).map(({ peers }) => peers));
  const names = peer?.flatMap((own) => own.split(',')).filter((name) => name !== 'none');
  for (const name of names ?? []) pick(known, name, 'peer');
  return names;
}

/** Whatever becomes of one workload is recorded, and the suite goes on. */
async function runRow(
  runner: Runner,
  workload: Workload,
  rules: Rule[],
  input: Input<'suite'>,
  context: Context,
): Promise<SuiteRow> {
  const operator = BUILT_IN[workload.operator]!;
  const { info, target, noGpu } = runner;
  let row = blockedRow(operator.name, workload.shape, info);
  try {
    const shape = resolveShape(operator, workload.shape);
    const choice = dispatch(operator, shape, target, { rules, gpu: info.name });
    row.shape = briefShape(operator, shape);
    const lacksRequired = input.require && !Object.hasOwn(operator.variants, input.require);
    const refusal = lacksRequired
      ? `it has no variant ${input.require}`
      : whyRefused(operator, choice, input, noGpu);
    if (refusal || choice.kind === 'blocked') return { ...row, notes: refusal ?? choice.reason };
    row = { ...row, dispatch: choice.kind, chosenBy: choice.source };
    const peer = peersOf(input)?.filter((name) => Object.hasOwn(operator.peers ?? {}, name));
    const timed = await benchPlanned(
      runner,
      operator,
      { shape, choice },
      measureOptions({ ...input, peer }, runner, operator),
      context,
    );
    const { medianUs, p95Us, tokensPerS, tflops, gbPerS, status, variant, build } = timed;
    const peakBytes =
      build &&
      Math.max(
        // A small buffer may fit in a page that the driver already holds.
        sum(Object.values(tensorSpecs(operator, shape)).map(sizeOf)) + build.scratchBytes,
        status === 'ok'
          ? await runner.worker.call(RUNTIME_JOBS.memory, {
              run: runOf(operator, shape, choice),
              seed: runner.seed,
            })
          : 0,
      );
    const notes = [
      choice.kind === 'fallback' && choice.reason,
      ...choice.warnings,
      timed.note,
      ...faultLines(timed.faults),
    ]
      .filter(Boolean)
      .join(' ');
    return {
      ...row,
      medianUs,
      p95Us,
      tokensPerS,
      tflops,
      gbPerS,
      joules: timed.joules,
      peers: timed.peers.map(({ name, medianUs, ratio, ratioLow, ratioHigh }) => ({
        name,
        medianUs,
        ratio,
        ratioLow,
        ratioHigh,
      })),
      peakBytes,
      variant,
      status,
      notes,
    };
  } catch (error) {
    if (!hasCode(error, 'out-of-memory', 'bad-shape')) throw error;
    return {
      ...row,
      status: error.code === 'bad-shape' ? 'blocked' : 'out-of-memory',
      notes: error.message,
    };
  }
}

function verdictOf(rows: SuiteRow[], strict: boolean): Problem | null {
  const count = (...statuses: SuiteRow['status'][]) =>
    rows.filter(({ status }) => statuses.includes(status));
  const [failed, blocked] = [count('fail', 'invalid'), count('blocked')];
  if (failed.length)
    return {
      code: 'check-failed',
      message: `${failed.length} of ${rows.length} workloads failed.`,
      fix: "Each row's notes say why.",
    };
  if (!strict || !blocked.length) return null;
  return {
    code: 'strict-dispatch',
    message: `Strict dispatch blocked ${blocked.length} of ${rows.length} workloads; the first: ${blocked[0]!.notes}`,
    fix: 'Use shapes and a device that the variants support, or drop the requirement.',
  };
}

export async function suite(
  input: Input<'suite'>,
  context: Context,
): Promise<Outcome<{ device: DeviceInfo; results: SuiteRow[] }>> {
  using runner = await openRunner(input, context, async () => ({
    workloads: workloadsOf(input),
    rules: rulesOf(input, context),
  }));
  const results: SuiteRow[] = [];
  const data = { device: runner.info, results };
  const artifact = { name: input.preset ?? 'workloads', folder: process.cwd() };
  for (const workload of runner.workloads) {
    if (results.length) context.checkpoint?.(data, artifact);
    results.push(await runRow(runner, workload, runner.rules, input, context));
    if (input.csv && input.csv !== '-') saveFile(input.csv, suiteCsv(results));
  }
  const text = () => (input.csv === '-' ? suiteCsv(results).trimEnd() : renderSuite(data));
  return {
    data,
    text,
    verdict: verdictOf(results, Boolean(input.requireTuned || input.require)),
    artifact,
  };
}
