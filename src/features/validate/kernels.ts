/** The kernels that a validation runs. */

import { hasCode } from '../../core/errors.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { resolveShape } from '../../core/shape.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context } from '../../runtime/command.ts';
import type { Rule } from '../../runtime/dispatch/specs.ts';
import { openRunner, type Planned, type Runner } from '../../runtime/runner.ts';
import { rulesOf, Selection } from '../../runtime/selection.ts';
import { Builders } from '../../runtime/worker/builders.ts';
import { type Run, runOf } from '../../runtime/worker/protocol.ts';
import { analysisTargetOf, whyNotAnalysed } from '../check/trials.ts';
import { gridOf, type PRESETS } from '../suite/workloads.ts';

type Preset = keyof typeof PRESETS;

/** The operator's small and ragged shapes. The suites check the large ones. */
export const smallShapes = ({ cpuShapes = [], checkShapes = [] }: Operator): Partial<Shape>[] => [
  ...cpuShapes,
  ...checkShapes,
];

/** What the checks and the suites will run on the device, and what the checks will analyse. */
function runsOf(
  operator: Operator,
  presets: Preset[],
  runner: Runner & { rules: Rule[] },
  context: Context,
): { plain: Run[]; analysed: Run[] } {
  const plan = (shapes: Partial<Shape>[], variants: 'all' | 'dispatched') =>
    shapes.flatMap((given) => {
      const shape = resolveShape(operator, given);
      return new Selection(operator, {}, runner.rules, variants)
        .choices(shape, runner.target, context, runner.info.name)
        .flatMap((choice) => (choice.kind === 'blocked' ? [] : { shape, choice }));
    });
  const toRun = ({ shape, choice }: Planned) => runOf(operator, shape, choice);
  const checked = plan(smallShapes(operator), 'all');
  const timed = presets
    .flatMap((preset) => gridOf(Object.keys(BUILT_IN), preset, {}))
    .flatMap((workload) => (workload.operator === operator.name ? [workload.shape] : []));
  return {
    plain: [...checked, ...plan(timed, 'dispatched')].map(toRun),
    analysed: checked
      .filter(({ shape, choice }) => !whyNotAnalysed(runner, operator, shape, choice))
      .map(toRun),
  };
}

/** Fills the cache on all cores. One step has too few kernels to keep them busy. */
export async function compileAhead(
  device: string,
  presets: Preset[],
  context: Context,
): Promise<void> {
  context.progress('compile the operators');
  const quiet = { ...context, warn() {} };
  try {
    using runner = await openRunner({ device }, quiet, async () => ({ rules: rulesOf({}, quiet) }));
    const runs = Object.values(BUILT_IN).map((own) => runsOf(own, presets, runner, quiet));
    await Promise.allSettled(
      runs.flatMap(({ plain }) => plain).map((run) => runner.builders.build(run)),
    );
    runner.builders[Symbol.dispose]();
    using analysts = new Builders(analysisTargetOf(runner), { signal: context.signal });
    await Promise.allSettled(
      runs
        .flatMap(({ analysed }) => analysed)
        .map((run) => analysts.build({ ...run, analysed: true })),
    );
  } catch (error) {
    // The step that meets the same error reports it.
    if (hasCode(error, 'cancelled')) throw error;
  }
}
