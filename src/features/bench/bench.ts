import { capabilitiesOf } from '../../core/capabilities.ts';
import { unique } from '../../core/collections.ts';
import { hasCode, type Problem, pick } from '../../core/errors.ts';
import type { Operator } from '../../core/operator.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import { parseSweep, sweptKeys } from '../../core/sweep.ts';
import { lines } from '../../formats/text.ts';
import type { Context, InputOf, Outcome } from '../../runtime/command.ts';
import type { PEERS, TIMING } from '../../runtime/parameters.ts';
import { openOperator, type Planned, prebuild, type Runner } from '../../runtime/runner.ts';
import { jobsBeside, runOf } from '../../runtime/worker/protocol.ts';
import { checkVerdict } from '../check/check.ts';
import { faultsOf } from '../check/faults.ts';
import type { Input } from './command.ts';
import type { MeasureOptions } from './measure.ts';
import { type BenchData, type BenchRow, benchRow, emptyRow, METHOD } from './rows.ts';
import { renderSavings, savingsOf } from './savings.ts';
import { renderBench } from './text.ts';

export const BENCH_JOBS = jobsBeside<typeof import('./jobs.ts')>(import.meta.url);

/** A peer this far from the reference computes something else. */
const FOREIGN_PEER_ERROR = 0.1;

export function measureOptions(
  input: InputOf<typeof TIMING & typeof PEERS>,
  runner: Runner,
  operator: Operator,
): MeasureOptions {
  const declared = operator.peers ?? {};
  const native = Object.keys(declared).filter(
    (name) => 'cublas' in declared[name]! && capabilitiesOf(runner.info).vendorTools,
  );
  const peers =
    input.peer?.flatMap((names) => names.split(',')).filter((name) => name !== 'none') ?? native;
  for (const name of peers) pick(declared, name, `peer of ${operator.name}`);
  return {
    seed: runner.seed,
    cache: input.cache ?? 'cold',
    peers: [...new Set(peers)],
    overlap: input.overlap,
    sampling: { warmupRounds: input.warmup, rounds: input.repeat },
  };
}

export async function benchPlanned(
  runner: Runner,
  operator: Operator,
  { shape, choice }: Planned,
  options: MeasureOptions,
  context: Context,
): Promise<BenchRow> {
  const brief = briefShape(operator, shape);
  if (choice.kind === 'blocked') return emptyRow(choice, brief, 'skip', choice.reason);
  context.progress(`bench ${operator.name} ${choice.variant} ${formatPairs(brief)}`);
  try {
    const measurement = await runner.worker.call(BENCH_JOBS.measure, {
      runs: [runOf(operator, shape, choice)],
      ...options,
    });
    for (const { name, unavailable, relativeError } of measurement.peers) {
      if (unavailable)
        context.warn(`The peer ${name} is unavailable: ${unavailable.message} ${unavailable.fix}`);
      if ((relativeError ?? 0) > FOREIGN_PEER_ERROR) {
        context.warn(
          `The peer ${name} is far from the reference (relative error ${relativeError}): it may compute something else.`,
        );
      }
    }
    return benchRow(choice, brief, runner.info, measurement);
  } catch (error) {
    if (hasCode(error, 'unsupported')) return emptyRow(choice, brief, 'skip', error.message);
    return { ...emptyRow(choice, brief, 'fail'), faults: faultsOf(error) };
  }
}

export function benchVerdict(rows: BenchRow[]): Problem | null {
  const invalid = rows.find(({ status }) => status === 'invalid');
  const fix = 'The kernel skips work, or the declared cost is too high.';
  return (
    checkVerdict(rows) ??
    (invalid
      ? {
          code: 'invalid-timing',
          message: `The time of ${invalid.variant} is invalid: ${invalid.note}.`,
          fix,
        }
      : null)
  );
}

export async function bench(input: Input<'bench'>, context: Context): Promise<Outcome<BenchData>> {
  using runner = await openOperator(input, context, 'dispatched');
  const { operator, planned, info, seed, traced } = runner;
  const options = measureOptions(input, runner, operator);
  // Compiling must be over before timing starts: on the cpu device they would share the cores.
  await Promise.all(prebuild(runner, operator, planned));
  const results: BenchRow[] = [];
  const swept = unique([
    ...(input.shape ?? []).flatMap((text) => sweptKeys(parseSweep(text))),
    ...runner.selection.sweptKnobs,
  ]);
  const { name, directory: folder } = operator;
  const data: BenchData = {
    operator: name,
    device: info,
    method: METHOD,
    cache: options.cache,
    seed,
    swept,
    results,
  };
  for (const item of planned) {
    if (results.length) context.checkpoint?.(data, { name, folder });
    results.push(await benchPlanned(runner, operator, item, options, context));
  }
  if (traced) data.savings = savingsOf(traced, operator, info, results);
  return {
    data,
    text: () => lines(renderBench(data), data.savings && `\n${renderSavings(data.savings)}`),
    verdict: benchVerdict(results),
    artifact: { name, folder },
  };
}
