/** What every command that runs kernels starts with: a worker on an open device. */

import { capabilitiesOf } from '../core/capabilities.ts';
import { Scope } from '../core/collections.ts';
import { fail } from '../core/errors.ts';
import type { Operator, Shape } from '../core/operator.ts';
import { resolveShape, standardShapes } from '../core/shape.ts';
import { type Target, tierNamed } from '../core/tiers.ts';
import type { DeviceInfo } from '../devices/backend.ts';
import { majorOf } from '../devices/cuda/driver.ts';
import type { Context, InputOf } from './command.ts';
import { type Choice, enforce, failBlocked } from './dispatch/dispatch.ts';
import { loadWith, overridesOf } from './load.ts';
import type { DEVICE, RUNNING, SHAPES_FROM } from './parameters.ts';
import { givenShapes, rulesOf, Selection } from './selection.ts';
import { shapesFrom } from './traced-shapes.ts';
import { Builders } from './worker/builders.ts';
import { Worker } from './worker/client.ts';
import { RUNTIME_JOBS, runOf } from './worker/protocol.ts';

export interface Runner extends Disposable {
  worker: Worker;
  info: DeviceInfo;
  target: Target;
  /** Why the cpu device stands in for a GPU, if it does. */
  noGpu: string | null;
  seed: number;
  builders: Builders;
}

/** Set by commands whose answer holds for a tier even where the cpu device only acts as it. */
interface Emulating {
  mayEmulate?: boolean;
}

export function requireTier(tier: string | undefined, info: DeviceInfo, mayEmulate = false): void {
  if (
    !tier ||
    tierNamed(tier).target.tier === info.tier ||
    (mayEmulate && capabilitiesOf(info).emulatesTiers)
  )
    return;
  fail(
    'no-device',
    `--tier asks for ${tier}, but the device is ${info.name}.`,
    'Run it on that GPU. `kw inspect` and `kw spec explain` take any tier without one, and so do `kw check` and `kw run` on the cpu device.',
  );
}

/** Opens the device while `prepare` reads the user's input, whose errors come first. */
export async function openRunner<T>(
  input: InputOf<typeof DEVICE> & Emulating,
  context: Context,
  prepare: () => Promise<T>,
): Promise<Runner & T> {
  using scope = new Scope();
  const { signal } = context;
  const { device, tier, timeout: timeoutSeconds } = input;
  const worker = scope.use(new Worker({ device, tier, timeoutSeconds, signal }));
  const opening = worker.call(RUNTIME_JOBS.open, undefined);
  opening.catch(() => {});
  const prepared = await prepare();
  if (tier) tierNamed(tier);
  const { info, target, fallback } = await opening;
  requireTier(input.tier, info, input.mayEmulate);
  if (fallback)
    context.warn(`Using the cpu device, whose times say nothing about a GPU: ${fallback}`);
  worker.timeoutSeconds = input.timeout ?? capabilitiesOf(info).timeoutSeconds;
  const driverMajor = majorOf(info.cudaVersion);
  const builders = scope.use(new Builders(target, { driverMajor, signal }));
  const held = scope.move();
  return {
    ...prepared,
    worker,
    info,
    target,
    noGpu: fallback,
    seed: input.seed ?? 1,
    builders,
    [Symbol.dispose]: () => held[Symbol.dispose](),
  };
}

const MOST_RUNS = 5000;

export interface Planned {
  shape: Shape;
  choice: Choice;
}

/** Loads the operator, opens the device, and dispatches each shape. */
export async function openOperator(
  input: InputOf<typeof RUNNING & typeof SHAPES_FROM> & Emulating,
  context: Context,
  byDefault: 'all' | 'dispatched',
  defaultShapes: (operator: Operator, target: Target) => Partial<Shape>[] = standardShapes,
) {
  const runner = await openRunner(input, context, async () => {
    const operator = await loadWith(input.operator, overridesOf(input));
    const selection = new Selection(operator, input, rulesOf(input, context), byDefault);
    const { shapes, traced } = await shapesFrom(input.shapesFrom, operator, context);
    const given = [...(givenShapes(operator, input.shape) ?? []), ...shapes];
    return { operator, selection, traced, given: given.length ? given : undefined };
  });
  try {
    const { operator, selection, given, target, info, noGpu } = runner;
    const shapes =
      given ?? defaultShapes(operator, target).map((shape) => resolveShape(operator, shape));
    const planned: Planned[] = shapes.flatMap((shape) => {
      const choices = selection.choices(shape, target, context, info.name);
      // Among all variants, strictness concerns the one that dispatch would run.
      const strict = input.requireTuned || input.require;
      const judged =
        selection.isAll && strict
          ? new Selection(operator, {}, selection.rules, 'dispatched').choices(
              shape,
              target,
              context,
            )
          : choices;
      enforce(operator, shape, judged[0]!, input, noGpu);
      return choices.map((choice) => ({ shape, choice }));
    });
    if (planned.length > MOST_RUNS)
      fail(
        'usage',
        `The shapes and knobs make ${planned.length} runs, and the limit is ${MOST_RUNS}.`,
        'Sweep fewer of them.',
      );
    return { ...runner, shapes, planned };
  } catch (error) {
    runner[Symbol.dispose]();
    throw error;
  }
}

/** Fails unless something can run. */
export function requireRunnable(operator: Operator, target: Target, planned: Planned[]): void {
  if (planned.every(({ choice }) => choice.kind === 'blocked'))
    failBlocked(operator, planned[0]!.shape, target, planned[0]!.choice);
}

/** For commands that take one shape and one variant, which must be able to run. */
export function onlyOne(
  command: string,
  operator: Operator,
  target: Target,
  planned: Planned[],
): Planned {
  if (planned.length > 1)
    fail('usage', `${command} takes one shape and one variant.`, 'Run it once for each.');
  requireRunnable(operator, target, planned);
  return planned[0]!;
}

const FEWEST_TO_PREBUILD = 4;

/**
 * Starts compiling on all cores, with `analysed` for the analysis too. Each promise settles when its
 * run is in the cache, or has failed.
 */
export function prebuild(
  { builders }: Runner,
  operator: Operator,
  planned: Planned[],
  analysed = false,
): (Promise<unknown> | undefined)[] {
  const runnable = planned.filter(({ choice }) => choice.kind !== 'blocked');
  const kinds = analysed ? [true, false] : [false];
  return planned.map((item) => {
    if (!runnable.includes(item) || (runnable.length < FEWEST_TO_PREBUILD && !analysed))
      return undefined;
    const run = runOf(operator, item.shape, item.choice);
    return Promise.allSettled(kinds.map((kind) => builders.build({ ...run, analysed: kind })));
  });
}
