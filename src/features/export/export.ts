import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { formatBytes } from '../../core/numbers.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import { tierNamed } from '../../core/tiers.ts';
import type { Context } from '../../runtime/command.ts';
import { planOperator } from '../../runtime/planning.ts';
import { onlyOne } from '../../runtime/runner.ts';
import { isFile, listFolder, saveFile } from '../../system/files.ts';
import { identifier } from './c-text.ts';
import type { Input } from './command.ts';
import { projectOf } from './project.ts';
import { testDataBytes } from './self-test.ts';

const MOST_TEST_BYTES = 32e6;

export async function exportProject(input: Input<'export'>, context: Context) {
  const { out } = input;
  if (isFile(out) || (listFolder(out).length && !input.force))
    fail(
      'usage',
      `${out} exists and is not an empty folder.`,
      'Name a new folder, or write over its files with --force.',
    );
  if (input.tier) tierNamed(input.tier);
  const { operator, target, planned } = await planOperator(input, context, 'h100');
  const { shape, choice } = onlyOne('export', operator, target, planned);
  const name = input.name ?? `kw_${identifier(operator.name)}`;
  if (identifier(name) !== name)
    fail(
      'usage',
      `"${name}" cannot be a prefix in C.`,
      'Use letters, digits and _, and no keyword.',
    );
  const testBytes = testDataBytes(operator, shape);
  const withTest = Boolean(input.largeTest) || testBytes <= MOST_TEST_BYTES;
  if (!withTest)
    context.warn(
      `There is no self-test, since its data would take ${formatBytes(testBytes)}. --large-test writes it.`,
    );
  if (input.spec && choice.source !== 'user')
    context.warn(`No rule of ${input.spec.join(' or ')} is used for this shape and tier.`);
  const files = projectOf(operator, choice, shape, target, { name, withTest });
  for (const [path, content] of Object.entries(files)) saveFile(join(out, path), content);
  const { variant, knobs } = choice;
  const data = {
    operator: operator.name,
    shape: briefShape(operator, shape),
    variant,
    knobs,
    chosenBy: choice.source,
    reason: choice.reason,
    arch: target.arch,
    out,
    library: name,
    files: Object.keys(files).sort(),
  };
  const text = () =>
    `wrote ${out}: ${variant} for ${target.tier ?? target.arch}, as ${name}_run in include/${name}.h\n${formatPairs(knobs) || 'no knobs'}, chosen by ${choice.source}: ${choice.reason}\nIn that folder: cmake -B build && cmake --build build${withTest ? ' && build/self_test' : ''}`;
  return { data, text };
}
