import { resolve } from 'node:path';
import { whyNot } from '../../core/candidate.ts';
import { fail } from '../../core/errors.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { formatPairs, parsePairs, resolveShape } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { enforce, whyIllegal } from '../../runtime/dispatch/dispatch.ts';
import { loadOperator } from '../../runtime/load.ts';
import type { Trace, TraceCall } from '../../runtime/recording/model.ts';
import { checkTraceOptions } from '../../runtime/recording/recorder.ts';
import { onlyOne, openRunner } from '../../runtime/runner.ts';
import { rulesOf, Selection } from '../../runtime/selection.ts';
import { runOf } from '../../runtime/worker/protocol.ts';
import { shortPath } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { diffOptions, diffOutcome } from './diff.ts';
import { type DiffData, diffTraces } from './divergence.ts';
import { openTrace } from './open.ts';
import { TRACE_JOBS, traceFolder } from './trace.ts';

function callOf({ launches, path }: Trace, index: number): TraceCall {
  if (index >= launches.length) {
    const fix = launches.length ? `Use 0 to ${launches.length - 1}.` : 'Record it again.';
    fail('not-found', `${shortPath(path)} has no launch ${index}.`, fix);
  }
  return (
    launches[index]!.call ??
    fail(
      'usage',
      `Launch ${index} of ${shortPath(path)} is another program's, and only Kernelwright's own can be replayed.`,
      `Lift it into a declaration with \`kw init --from ${shortPath(path)} --launch ${index}\`.`,
    )
  );
}

/** Whether the recorded variant and knobs still exist, and suit this device. */
function canRepeat(operator: Operator, call: TraceCall, shape: Shape, target: Target): boolean {
  const variant = Object.hasOwn(operator.variants, call.variant) && operator.variants[call.variant];
  return (
    !!variant &&
    !whyIllegal(call.variant, variant, call.knobs, true) &&
    !whyNot(operator, call, shape, target)
  );
}

export async function replay(input: Input<'replay'>, context: Context): Promise<Outcome<DiffData>> {
  const options = diffOptions(input);
  using recorded = await openTrace(input.trace);
  const call = callOf(recorded, input.launch);
  using runner = await openRunner(input, context, async () => ({
    operator: await loadOperator(input.operator ?? call.file ?? call.operator),
  }));
  const { operator, target, info, worker, noGpu } = runner;
  const shape = resolveShape(operator, call.shape);
  const repeats =
    (input.variant ?? call.variant) === call.variant && canRepeat(operator, call, shape, target);
  const knobs = { ...(repeats && call.knobs), ...parsePairs((input.knob ?? []).join(','), 'knob') };
  const asked = { variant: repeats ? call.variant : input.variant, knob: [formatPairs(knobs)] };
  const choices = new Selection(operator, asked, rulesOf(input, context), 'dispatched').choices(
    shape,
    target,
    context,
    info.name,
  );
  const { choice } = onlyOne(
    'replay',
    operator,
    target,
    choices.map((one) => ({ shape, choice: one })),
  );
  enforce(operator, shape, choice, input, noGpu);
  if (!repeats && !input.variant)
    context.warn(
      `The recorded ${call.variant} cannot run here as it was, so ${choice.variant} stands in.`,
    );

  const path = traceFolder(input, `${operator.name}-replay`);
  checkTraceOptions({ path });
  const run = runOf(operator, shape, choice);
  const only = await worker.call(TRACE_JOBS.replay, {
    run,
    trace: resolve(input.trace),
    launch: input.launch,
    path,
  });
  if (only.length > 1)
    context.warn(
      `The plan differs here, so its whole call was rerun: launches ${only.join(', ')}.`,
    );
  using replayed = await openTrace(path);
  const { data } = diffTraces(recorded, replayed, { ...options, only });
  return diffOutcome(
    data,
    operator.name,
    '`kw check` on that shape says which of the two is right.',
  );
}
