/** The kernels that a validation runs. */

import { hasCode } from '../../core/errors.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import { resolveShape } from '../../core/shape.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context } from '../../runtime/command.ts';
import { openRunner, prebuild } from '../../runtime/runner.ts';
import { rulesOf, Selection } from '../../runtime/selection.ts';
import { gridOf, type PRESETS } from '../suite/workloads.ts';

/** The operator's small and ragged shapes. The suites check the large ones. */
export const smallShapes = ({ cpuShapes = [], checkShapes = [] }: Operator): Partial<Shape>[] => [
  ...cpuShapes,
  ...checkShapes,
];

/** Fills the cache on all cores. One step has too few kernels to keep them busy. */
export async function compileAhead(
  device: string,
  presets: (keyof typeof PRESETS)[],
  context: Context,
): Promise<void> {
  context.progress('compile the operators');
  const workloads = presets.flatMap((preset) => gridOf(Object.keys(BUILT_IN), preset, {}));
  const quiet = { ...context, warn() {} };
  try {
    using runner = await openRunner({ device }, quiet, async () => ({ rules: rulesOf({}, quiet) }));
    const { rules, target, info } = runner;
    const builds = Object.entries(BUILT_IN).flatMap(([name, operator]) => {
      const plan = (shapes: Partial<Shape>[], variants: 'all' | 'dispatched') =>
        shapes.flatMap((given) => {
          const shape = resolveShape(operator, given);
          return new Selection(operator, {}, rules, variants)
            .choices(shape, target, quiet, info.name)
            .map((choice) => ({ shape, choice }));
        });
      const inSuites = workloads.flatMap((own) => (own.operator === name ? [own.shape] : []));
      return prebuild(runner, operator, [
        ...plan(smallShapes(operator), 'all'),
        ...plan(inSuites, 'dispatched'),
      ]);
    });
    await Promise.all(builds);
  } catch (error) {
    // The step that meets the same error reports it.
    if (hasCode(error, 'cancelled')) throw error;
  }
}
