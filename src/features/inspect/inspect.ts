import { dirname, resolve } from 'node:path';
import { recipeOf } from '../../core/candidate.ts';
import { fail } from '../../core/errors.ts';
import type { Operator } from '../../core/operator.ts';
import { briefShape, resolveShape } from '../../core/shape.ts';
import { type Target, tierNamed } from '../../core/tiers.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { dispatch } from '../../runtime/dispatch/dispatch.ts';
import { overridesOf } from '../../runtime/load.ts';
import { planOperator, targetOf } from '../../runtime/planning.ts';
import { operatorAt, treeAt } from '../../runtime/revision.ts';
import { type Planned, requireRunnable } from '../../runtime/runner.ts';
import { isFile, requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { changesOf } from './changes.ts';
import type { Input } from './command.ts';
import { type InspectData, inspectCandidate, sourceOf } from './facts.ts';
import { renderInspect } from './text.ts';

type Found = Pick<InspectData, 'kernels' | 'skipped'>;

/** It loads a parser, which a plan does not need. */
const inspectFile: typeof import('./file.ts').inspectFile = async (...args) =>
  (await import('./file.ts')).inspectFile(...args);

async function inspectPlanned(
  operator: Operator,
  planned: Planned[],
  target: Target,
  input: Input<'inspect'>,
  warn: Context['warn'],
): Promise<Found> {
  const found: Found = { kernels: [], skipped: [] };
  for (const { shape, choice } of planned) {
    const { variant, knobs } = choice;
    if (choice.kind === 'blocked')
      found.skipped.push({ variant, status: 'skip', note: choice.reason });
    else if (operator.variants[variant]!.launcher) {
      const request = sourceOf(recipeOf(operator, choice, shape, target));
      const { kernels, skipped } = await inspectFile(request, target, input, warn);
      found.kernels.push(...kernels.map((facts) => ({ ...facts, variant, knobs })));
      found.skipped.push(...skipped);
    } else found.kernels.push(...inspectCandidate(operator, choice, shape, target, [], input.emit));
  }
  return found;
}

async function ofFile(input: Input<'inspect'>, context: Context): Promise<InspectData> {
  const request = { source: resolve(input.operator), ...overridesOf(input), flags: [] };
  const name = shortPath(request.source);
  requireFile(request.source);
  const { target } = targetOf(input, 'h100', context);
  const found = await inspectFile(request, target, input, context.warn);
  const data = { operator: name, tier: target.tier, arch: target.arch, ...found };
  const revision = input.against;
  if (!revision) return data;
  const { commit, pathThen } = treeAt(dirname(request.source), revision, (why) =>
    fail(
      'not-found',
      `Cannot compare ${name} with "${revision}": ${why}.`,
      'Name a commit of its repository.',
    ),
  );
  const source = pathThen(request.source);
  if (!isFile(source))
    fail(
      'not-found',
      `${name} does not exist at ${revision}.`,
      'Commit it first, or name a later revision.',
    );
  const old = await inspectFile(
    { ...request, source, includeDirs: request.includeDirs.map(pathThen) },
    target,
    { ...input, emit: undefined },
    () => {},
  );
  return { ...data, against: { revision, commit, changes: changesOf(old.kernels, found.kernels) } };
}

async function ofOperator(input: Input<'inspect'>, context: Context): Promise<InspectData> {
  const { operator, target, planned, selection } = await planOperator(input, context, 'h100');
  requireRunnable(operator, target, planned);
  const found = await inspectPlanned(operator, planned, target, input, context.warn);
  const data = { operator: operator.name, tier: target.tier, arch: target.arch, ...found };
  const revision = input.against;
  if (!revision) return data;
  const { operator: past, commit } = await operatorAt(operator, revision);
  const then = planned.flatMap(({ shape, choice: { variant, knobs } }) => {
    if (!Object.hasOwn(past.variants, variant)) return [];
    const old = resolveShape(past, briefShape(operator, shape));
    const asked = Object.entries(knobs).filter(
      ([knob]) =>
        knob in selection.knobsOf(variant) && knob in (past.variants[variant]!.knobs ?? {}),
    );
    const request = {
      variant,
      knobs: Object.fromEntries(asked),
      rules: selection.rules,
      unlisted: true,
    };
    return { shape: old, choice: dispatch(past, old, target, request) };
  });
  const old = await inspectPlanned(past, then, target, { ...input, emit: undefined }, () => {});
  return { ...data, against: { revision, commit, changes: changesOf(old.kernels, found.kernels) } };
}

export async function inspect(
  input: Input<'inspect'>,
  context: Context,
): Promise<Outcome<InspectData>> {
  if (input.tier) tierNamed(input.tier);
  // A file that has a declaration beside it stands for that.
  const isBare =
    /\.(cu|cuh|h|hpp|cpp)$/.test(input.operator) &&
    (input.kernel || !isFile(`${input.operator.replace(/\.cu$/, '')}.kernel.ts`));
  const data = await (isBare ? ofFile : ofOperator)(input, context);
  return { data, text: () => renderInspect(data) };
}
