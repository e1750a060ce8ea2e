import type { MeasureOptions } from '../bench/measure.ts';
import { type BenchData, type BenchRow, benchRow, emptyRow, METHOD } from '../bench/rows.ts';
import { faultOf } from '../check/faults.ts';
import { hasCode, type Problem, pick } from '../core/errors.ts';
import type { Operator } from '../core/operator.ts';
import { briefShape, formatPairs } from '../core/shape.ts';
import { renderBench } from '../render/bench.ts';
import { runOf } from '../worker/protocol.ts';
import { checkVerdict } from './check.ts';
import type { Context, InputOf, Outcome } from './command.ts';
import type { Input } from './definitions.ts';
import type { PEERS, TIMING } from './parameters.ts';
import { openOperator, type Planned, prebuild, type Workshop } from './workshop.ts';

/** A peer this far from the reference computes something else. */
const FOREIGN_PEER_ERROR = 0.1;

export function measureOptions(
  input: InputOf<typeof TIMING & typeof PEERS>,
  workshop: Workshop,
  operator: Operator,
): MeasureOptions {
  const declared = operator.peers ?? {};
  const native = Object.keys(declared).filter(
    (name) => 'cublas' in declared[name]! && workshop.info.kind === 'cuda',
  );
  const peers =
    input.peer?.flatMap((names) => names.split(',')).filter((name) => name !== 'none') ?? native;
  for (const name of peers) pick(declared, name, `peer of ${operator.name}`);
  return {
    seed: workshop.seed,
    cache: input.cache ?? 'cold',
    peers: [...new Set(peers)],
    overlap: input.overlap,
    pace: { warmupRounds: input.warmup, rounds: input.repeat },
  };
}

export async function benchPlanned(
  workshop: Workshop,
  operator: Operator,
  { shape, choice }: Planned,
  options: MeasureOptions,
  context: Context,
): Promise<BenchRow> {
  const brief = briefShape(operator, shape);
  if (choice.kind === 'blocked') return emptyRow(choice, brief, 'skip', choice.reason);
  context.progress(`bench ${operator.name} ${choice.variant} ${formatPairs(brief)}`);
  try {
    const measurement = await workshop.worker.call('measure', {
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
    return benchRow(choice, brief, workshop.info, measurement);
  } catch (error) {
    if (hasCode(error, 'unsupported')) return emptyRow(choice, brief, 'skip', error.message);
    return { ...emptyRow(choice, brief, 'fail'), faults: [faultOf(error)] };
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
  using workshop = await openOperator(input, context, 'dispatched');
  const { operator, planned, info, seed } = workshop;
  const options = measureOptions(input, workshop, operator);
  // Compiling must be over before timing starts: on the cpu device they would share the cores.
  await Promise.all(prebuild(workshop, operator, planned));
  const results: BenchRow[] = [];
  for (const item of planned)
    results.push(await benchPlanned(workshop, operator, item, options, context));
  const data = {
    operator: operator.name,
    device: info,
    method: METHOD,
    cache: options.cache,
    seed,
    results,
  };
  return {
    data,
    text: () => renderBench(data),
    verdict: benchVerdict(results),
    artifact: { name: operator.name, folder: operator.directory },
  };
}
