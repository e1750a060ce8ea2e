import { join } from 'node:path';
import { fail } from '../../core/errors.ts';
import { briefShape } from '../../core/shape.ts';
import { tierNamed } from '../../core/tiers.ts';
import type { Context } from '../../runtime/command.ts';
import { planOperator } from '../../runtime/planning.ts';
import { onlyOne } from '../../runtime/runner.ts';
import { isFile, listFolder, saveFile } from '../../system/files.ts';
import type { Input } from './command.ts';
import { projectOf } from './project.ts';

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
  const { name, files } = projectOf(operator, choice, shape, target);
  for (const [path, content] of Object.entries(files)) saveFile(join(out, path), content);
  const { variant, knobs } = choice;
  const data = {
    operator: operator.name,
    shape: briefShape(operator, shape),
    variant,
    knobs,
    arch: target.arch,
    out,
    library: name,
    files: Object.keys(files).sort(),
  };
  const text = () =>
    `wrote ${out}: ${variant} for ${target.tier ?? target.arch}, as ${name}_run in include/${name}.h\nIn that folder: cmake -B build && cmake --build build && build/self_test`;
  return { data, text };
}
