/** What commands that plan and compile, but run nothing, start with. */

import { hasCode } from '../core/errors.ts';
import { resolveShape, standardShapes } from '../core/shape.ts';
import { CPU_TARGET, type Target, tierNamed } from '../core/tiers.ts';
import { describeGpu } from '../devices/cuda/describe.ts';
import { gpuIndexOf, namedDevice } from '../devices/open.ts';
import type { Context, InputOf } from './command.ts';
import { loadWith, overridesOf } from './load.ts';
import type { PLANNING } from './parameters.ts';
import { givenShapes, rulesOf, Selection } from './selection.ts';

/** The named tier, else the device. With neither, and no GPU: `otherwise`, a tier or `cpu`. */
export function targetOf(
  input: InputOf<typeof PLANNING>,
  otherwise: string,
  context: Context,
): { target: Target; gpu?: string } {
  const named = (name: string) => ({
    target: name === 'cpu' ? CPU_TARGET : tierNamed(name).target,
  });
  const device = namedDevice(input.device);
  if (input.tier) return named(input.tier);
  if (device === 'cpu' && otherwise === 'cpu') return named('cpu');
  try {
    if (device !== 'cpu') {
      const { target, info } = describeGpu(gpuIndexOf(device ?? 'cuda'));
      return { target, gpu: info.name };
    }
  } catch (error) {
    if (device || !hasCode(error, 'no-driver', 'no-device')) throw error;
  }
  context.warn(
    `There is no GPU to plan for, so this is for ${otherwise === 'cpu' ? 'the cpu device' : `the ${otherwise}`}. --tier names another.`,
  );
  return named(otherwise);
}

export async function planOperator(
  input: InputOf<typeof PLANNING>,
  context: Context,
  otherwise: 'cpu' | 'h100',
) {
  const operator = await loadWith(input.operator, overridesOf(input));
  const selection = new Selection(operator, input, rulesOf(input, context), 'dispatched');
  const given = givenShapes(operator, input.shape);
  const { target, gpu } = targetOf(input, input.tier === 'cpu' ? 'cpu' : otherwise, context);
  const shapes =
    given ??
    standardShapes(operator, target)
      .slice(0, 1)
      .map((shape) => resolveShape(operator, shape));
  const planned = shapes.flatMap((shape) =>
    selection.choices(shape, target, context, gpu).map((choice) => ({ shape, choice })),
  );
  return { operator, selection, target, gpu, planned };
}
