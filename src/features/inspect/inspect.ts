import { dirname, resolve } from 'node:path';
import { recipeOf } from '../../core/candidate.ts';
import { fail } from '../../core/errors.ts';
import type { Operator } from '../../core/operator.ts';
import { briefShape, resolveShape } from '../../core/shape.ts';
import { type Target, tierNamed } from '../../core/tiers.ts';
import { AMD } from '../../devices/hip/compiler.ts';
import { unitsOfRecipe } from '../../devices/program.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { dispatch } from '../../runtime/dispatch/dispatch.ts';
import { overridesOf } from '../../runtime/load.ts';
import { planOperator, targetOf } from '../../runtime/planning.ts';
import { operatorAt, treeAt } from '../../runtime/revision.ts';
import { type Planned, requireRunnable } from '../../runtime/runner.ts';
import { isFile, requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { inspectForAmd } from './amd.ts';
import { changesOf } from './changes.ts';
import type { Input } from './command.ts';
import { type InspectData, inspectCandidate, sourceOf } from './facts.ts';
import { renderInspect } from './text.ts';

type Found = Pick<InspectData, 'kernels' | 'skipped' | 'wave64'>;

/** An AMD card has no plans of its own. It takes those of a T4, which need no tensor cores and as little shared memory. */
const plannedAs = (input: Input<'inspect'>) =>
  input.tier === AMD.tier ? { ...input, tier: 't4' } : input;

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
    const add = ({ kernels, skipped, wave64 }: Found) => {
      found.kernels.push(...kernels.map((facts) => ({ ...facts, variant, knobs })));
      found.skipped.push(...skipped);
      if (wave64)
        found.wave64 = [
          ...new Map(
            [...(found.wave64 ?? []), ...wave64].map((one) => [JSON.stringify(one), one]),
          ).values(),
        ];
    };
    if (choice.kind === 'blocked')
      found.skipped.push({ variant, status: 'skip', note: choice.reason });
    else if (operator.variants[variant]!.launcher) {
      const request = sourceOf(recipeOf(operator, choice, shape, target));
      add(await inspectFile(request, target, input, warn));
    } else if (input.tier === AMD.tier) {
      const own = { variant, knobs, shape: briefShape(operator, shape) };
      for (const { request, launches } of unitsOfRecipe(recipeOf(operator, choice, shape, target)))
        add(
          inspectForAmd(
            request,
            launches.map((launch) => ({ ...launch, ...own })),
          ),
        );
    } else found.kernels.push(...inspectCandidate(operator, choice, shape, target, [], input.emit));
  }
  return found;
}

async function ofFile(input: Input<'inspect'>, context: Context): Promise<InspectData> {
  const request = {
    source: resolve(input.operator),
    ...overridesOf(input),
    flags: input.compilerFlag ?? [],
  };
  const name = shortPath(request.source);
  requireFile(request.source);
  const { target } = targetOf(plannedAs(input), 'h100', context);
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
  const { operator, target, selection, ...all } = await planOperator(
    plannedAs(input),
    context,
    'h100',
  );
  const compiled = all.planned.filter(({ choice }) => !operator.variants[choice.variant]!.python);
  const planned = compiled.length ? compiled : all.planned;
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
  const isAmd = input.tier === AMD.tier;
  if (input.tier && !isAmd) tierNamed(input.tier);
  if (isAmd && input.emit) fail('usage', 'PTX and SASS are for NVIDIA tiers.', 'Leave out --emit.');
  // A file that has a declaration beside it stands for that.
  const isBare =
    /\.(cu|cuh|h|hpp|cpp)$/.test(input.operator) &&
    (input.kernel ||
      input.compilerFlag?.length ||
      !isFile(`${input.operator.replace(/\.cu$/, '')}.kernel.ts`));
  if (input.compilerFlag?.length && !isBare)
    fail(
      'usage',
      '--compiler-flag is for a CUDA file, not a declaration.',
      "Put the flag in the variant's `flags`.",
    );
  const found = await (isBare ? ofFile : ofOperator)(input, context);
  const data = isAmd ? { ...found, tier: AMD.tier, arch: AMD.arch } : found;
  return { data, text: () => renderInspect(data) };
}
