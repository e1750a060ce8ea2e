import { join } from 'node:path';
import { groupBy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import { parseSweep, pointsOf } from '../../core/sweep.ts';
import { tierNamed } from '../../core/tiers.ts';
import { counted, lines } from '../../formats/text.ts';
import type { Context } from '../../runtime/command.ts';
import { planOperator } from '../../runtime/planning.ts';
import { onlyOne } from '../../runtime/runner.ts';
import { isFile, listFolder, saveFile } from '../../system/files.ts';
import { identifier } from './c-text.ts';
import type { Input } from './command.ts';
import { projectOf } from './project.ts';
import { shapesToTest } from './self-test.ts';
import { coverageOf } from './sizes.ts';
import { thin } from './thin.ts';
import { frozenPackage } from './torch/freeze.ts';

export async function exportProject(input: Input<'export'>, context: Context) {
  const { out, dynamic = [] } = input;
  if (isFile(out) || (listFolder(out).length && !input.force))
    fail(
      'usage',
      `${out} exists and is not an empty folder.`,
      'Name a new folder, or write over its files with --force.',
    );
  if (input.torch && dynamic.length)
    fail(
      'usage',
      '--torch freezes listed shapes, and --dynamic is for C.',
      'Sweep with --shape, or use kernelwright.load, which takes any shape.',
    );
  if (input.tier && !(input.torch && input.tier === 'cpu')) tierNamed(input.tier);
  const otherwise = input.torch && input.device === 'cpu' ? 'cpu' : 'h100';
  const { operator, target, gpu, selection, ...first } = await planOperator(
    input,
    context,
    otherwise,
  );
  const name = input.name ?? `kw_${identifier(operator.name)}`;
  if (identifier(name) !== name)
    fail(
      'usage',
      `"${name}" cannot be a prefix in C.`,
      'Use letters, digits and _, and no keyword.',
    );

  const given = input.shape?.flatMap((text) => pointsOf(parseSweep(text))) ?? [
    dynamic.length ? {} : first.planned[0]!.shape,
  ];
  const coverage = input.torch ? undefined : coverageOf(operator, given, dynamic);
  const warned = new Set<string>();
  const warn = (text: string) => warned.has(text) || (warned.add(text) && context.warn(text));
  const wanted = (coverage?.shapes ?? first.planned.map(({ shape }) => shape)).map((shape) => {
    const choices = selection.choices(shape, target, { ...context, warn }, gpu);
    return onlyOne(
      'export',
      operator,
      target,
      choices.map((choice) => ({ shape, choice })),
    );
  });
  const { builds = wanted.length } = input;
  const { planned, slowdown } = thin(operator, wanted, target, builds);
  if (slowdown > 1.02)
    context.warn(
      `With ${builds} builds of a variant, its estimate is up to ${Math.round(100 * (slowdown - 1))}% slower at some sizes than dispatch's own choice. --builds allows more.`,
    );
  const tested = coverage
    ? shapesToTest(operator, coverage.shapes, Boolean(input.largeTest), context)
    : [];
  if (input.spec && planned.every(({ choice }) => choice.source !== 'user'))
    context.warn(`No rule of ${input.spec.join(' or ')} is used for this shape and tier.`);
  const { files, segments } = coverage
    ? projectOf(operator, coverage, planned, target, { name, tested })
    : {
        files: await frozenPackage(name, operator, planned, target, selection.rules),
        segments: null,
      };
  for (const [path, content] of Object.entries(files)) saveFile(join(out, path), content);

  const choices = [
    ...groupBy(planned, ({ choice }) => choice.variant + formatPairs(choice.knobs)).values(),
  ].map((own) => {
    const { variant, knobs, source, reason } = own[0]!.choice;
    return { variant, knobs, chosenBy: source, reason, sizes: own.length };
  });
  const { sizes: _, ...commonest } = choices.reduce((a, b) => (b.sizes > a.sizes ? b : a));
  const data = {
    operator: operator.name,
    shape: briefShape(operator, planned[0]!.shape),
    ...commonest,
    arch: target.arch,
    out,
    library: name,
    /** The keys that the function takes. */
    keys: coverage?.keys ?? [],
    segments,
    choices,
    files: Object.keys(files).sort(),
  };
  const covered =
    planned.length > 1
      ? `, at ${counted(planned.length, 'size')}${segments ? ` in ${counted(segments, 'segment')}` : ''}`
      : '';
  const text = () =>
    lines(
      `wrote ${out} for ${target.tier ?? target.arch}${covered}: ${input.torch ? `${name}.run` : `${name}_run in include/${name}.h`}`,
      ...choices.map(
        (one) =>
          `${one.variant} ${formatPairs(one.knobs) || 'with no knobs'}${choices.length > 1 ? ` (${counted(one.sizes, 'size')})` : ''}, chosen by ${one.chosenBy}: ${one.reason}`,
      ),
      `In that folder: ${input.torch ? 'pip install .' : `cmake -B build && cmake --build build${tested.length ? ' && build/self_test' : ''}`}`,
    );
  return { data, text };
}
