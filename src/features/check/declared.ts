/** Checks a candidate on a shape that was declared or asked for. What shows here is a fault. */

import {
  beyondLimits,
  type Candidate,
  recipeOf,
  variantNamed,
  whyUnsupported,
} from '../../core/candidate.ts';
import { hasCode } from '../../core/errors.ts';
import type { Fault } from '../../core/faults.ts';
import type { Operator, Shape } from '../../core/operator.ts';
import type { Launch } from '../../core/plan.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import { sizeOf, tensorSpecs } from '../../core/tensors.ts';
import { type Target, tierNamed } from '../../core/tiers.ts';
import { functionNamed } from '../../devices/compile/diagnostics.ts';
import type { Planned } from '../../runtime/runner.ts';
import { runOf } from '../../runtime/worker/protocol.ts';
import { readText } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { faultsOf } from './faults.ts';
import { type CheckRow, emptyRow } from './rows.ts';
import { BUDGETS, isWithin } from './sizes.ts';
import { CHECK_JOBS, type Trials, timedOut } from './trials.ts';

/** No other GPU accepts more. */
const ROOMIEST = tierNamed('h100').target;
const SAMPLED = { blocks: 2, seconds: 4 };

export const failed = (row: CheckRow, faults: Fault[]): CheckRow =>
  faults.length ? { ...row, status: 'fail', faults: [...faults, ...row.faults] } : row;

/** Where the kernel first uses the axis of the grid that is too long, or else its first line. */
function lineAtFault({ file, line }: { file: string; line: number }, { grid }: Launch): number {
  const axis = grid.findIndex((size, i) => i > 0 && size > 65535);
  const body = readText(file)
    .split('\n')
    .slice(line - 1);
  return (
    line +
    Math.max(
      0,
      body.findIndex((text) => text.includes(`blockIdx.${'xyz'[axis]}`)),
    )
  );
}

/** A launch that no GPU accepts, although the declaration says that the candidate can run the shape. */
export function launchFaults(
  operator: Operator,
  candidate: Candidate,
  shape: Shape,
  target: Target,
): Fault[] {
  const { variant, knobs } = candidate;
  const allowed = variantNamed(operator, variant).constraint;
  if (
    whyUnsupported(operator, variant, shape, target) ||
    (allowed && allowed(knobs, shape, target) !== true)
  )
    return [];
  const recipe = recipeOf(operator, candidate, shape, target);
  return recipe.plan.launches.flatMap((launch): Fault[] => {
    const problem = beyondLimits({ launches: [launch] }, ROOMIEST);
    if (!problem) return [];
    const found = functionNamed({ ...recipe, entries: [] }, launch.kernel);
    const message = `${problem}, on every GPU. Change the launch, or rule the shape out in \`supports\`.`;
    return [
      {
        kind: 'launch',
        message,
        kernel: launch.kernel,
        ...(found && { file: shortPath(found.file), line: lineAtFault(found, launch) }),
      },
    ];
  });
}

async function checkValues(
  trials: Trials,
  row: CheckRow,
  { shape, choice }: Planned,
): Promise<CheckRow> {
  const { runner, operator } = trials;
  try {
    const run = { ...runOf(operator, shape, choice), seed: runner.seed };
    const { faults, relativeError, reference, build } = await runner.worker.call(
      CHECK_JOBS.check,
      run,
    );
    return failed(
      { ...row, status: 'pass', relativeError, reference, sources: build.sources },
      faults,
    );
  } catch (error) {
    if (hasCode(error, 'unsupported')) return { ...row, note: error.message };
    return failed(row, faultsOf(error));
  }
}

/** The analysis names a fault's line, and the outputs show its effect. Both views of one kind make one fault. */
function joined(seen: Fault[], shown: Fault[]): Fault[] {
  const faults = seen.map((fault) => ({ ...fault }));
  for (const fault of shown) {
    const cause = faults.slice(0, seen.length).find(({ kind }) => kind === fault.kind);
    if (!cause) faults.push(fault);
    else if (!cause.tensor && fault.tensor)
      Object.assign(cause, { tensor: fault.tensor, message: `${cause.message} ${fault.message}` });
  }
  return faults;
}

/** The analysis, where this device does it and the shape allows, and then the values. */
export async function checkShape(
  trials: Trials,
  planned: Planned,
): Promise<{ row: CheckRow; analysed: boolean }> {
  const { operator, runner } = trials;
  const { shape, choice } = planned;
  const row = emptyRow(operator, shape, choice);
  if (choice.kind === 'blocked') {
    const faults = launchFaults(operator, choice, shape, runner.target);
    return {
      row: faults.length ? failed(row, faults) : { ...row, note: choice.reason },
      analysed: false,
    };
  }
  const seen =
    isWithin(operator, shape, trials.onDevice ? BUDGETS.analysis : BUDGETS.long) &&
    (await trials.run(shape, choice, { analysed: true, values: false }));
  const analysed = Boolean(seen && !seen.refusal && !timedOut(seen));
  if (seen && analysed && seen.fatal && trials.onDevice)
    return { row: failed(row, seen.faults), analysed };
  const checked = await checkValues(trials, row, planned);
  if (!seen || !analysed) return { row: checked, analysed };
  return { row: failed({ ...checked, faults: [] }, joined(seen.faults, checked.faults)), analysed };
}

/**
 * For a shape too large to analyse whole: holds its plan against the launch limits and, where an
 * index could pass 32 bits or nothing smaller was declared, runs the first and last blocks.
 */
export async function checkEnds(
  trials: Trials,
  { shape, choice }: Planned,
): Promise<{ faults: Fault[]; sampled: boolean }> {
  const { operator, runner } = trials;
  if (choice.kind === 'blocked')
    return { faults: launchFaults(operator, choice, shape, runner.target), sampled: false };
  const huge = Object.values(tensorSpecs(operator, shape)).some((spec) => sizeOf(spec) >= 2 ** 31);
  if (!huge && operator.cpuShapes) return { faults: [], sampled: false };
  const options = { analysed: true, values: false, sampledBlocks: SAMPLED.blocks };
  const tried = await trials.run(shape, choice, options, SAMPLED.seconds);
  // Its inputs are mostly zeros, and other blocks have not run: a hang or a trap proves nothing.
  const faults = tried.faults.filter(({ kind }) =>
    ['out-of-bounds', 'misaligned', 'launch'].includes(kind),
  );
  return { faults, sampled: !tried.refusal && !tried.fatal };
}

export const shapeText = (operator: Operator, shape: Shape): string =>
  formatPairs(briefShape(operator, shape));
