import { dirname, resolve } from 'node:path';
import { fail } from '../../core/errors.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { findKernels, type SourceFunction } from '../../formats/cuda/functions.ts';
import type { Context } from '../../runtime/command.ts';
import { isFile, saveFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { scaffold } from './scaffold.ts';

const parameterList = ({ parameters }: SourceFunction) => parameters.map(({ name }) => name).join();

export async function init(input: Input<'init'>, context: Context) {
  const source = resolve(input.file);
  const texts = [...readSources(source, [dirname(source)]).values()];
  const all = texts.flatMap(findKernels);
  if (!all.length)
    fail(
      'bad-file',
      `${shortPath(source)} has no __global__ function.`,
      'Name the UTF-8 file that defines the kernel. One made by a macro must be declared by hand.',
    );
  const named = all.filter(({ name }) =>
    input.kernel?.some((wanted) => name === wanted || name.endsWith(`::${wanted}`)),
  );
  if (input.kernel && named.length < input.kernel.length) {
    fail(
      'not-found',
      `${shortPath(source)} lacks a kernel among ${input.kernel.join(', ')}.`,
      `It has: ${all.map(({ name }) => name).join(', ')}.`,
    );
  }
  // Kernels with the same parameters are taken for versions of one operator.
  const kernels = input.kernel
    ? named
    : all.filter((kernel) => parameterList(kernel) === parameterList(all[0]!));
  const others = all.filter((kernel) => !kernels.includes(kernel)).map(({ name }) => name);
  if (others.length && !input.kernel)
    context.warn(
      `Left out ${others.join(', ')}, whose parameters differ. --kernel NAME picks one, and a plan may launch several.`,
    );

  const stem = source.replace(/\.[^./\\]*$/, '');
  const file = `${stem}${input.kernel?.length === 1 && all.length > 1 ? `.${kernels[0]!.name.split('::').at(-1)}` : ''}.kernel.ts`;
  if (isFile(file) && !input.force)
    fail('usage', `${shortPath(file)} exists already.`, 'Edit it, or replace it with --force.');
  saveFile(file, scaffold(source, texts.join('\n'), kernels));
  const data = {
    file: shortPath(file),
    kernels: kernels.map(({ name, line, parameters }) => ({ name, line, parameters })),
    leftOut: others,
  };
  const text = () =>
    `wrote ${data.file} for ${kernels.map(({ name }) => name).join(', ')}\nFill in its shapes and reference, then run: kw check ${data.file}`;
  return { data, text };
}
