/** Writes a first declaration for a Triton file. */
import { basename, parse, resolve } from 'node:path';
import { unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { range } from '../../core/numbers.ts';
import type { Context } from '../../runtime/command.ts';
import { findPython, TORCH_FIX } from '../../runtime/python/python.ts';
import { isFile, requireFile, saveFile } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { lastLines, runProgram } from '../../system/programs.ts';
import type { Input } from './command.ts';
import { local } from './parameters.ts';
import { GUESS, pattern, quoted } from './scaffold.ts';

const HOLDS_INDICES = /(^|_)(ind(ex|ices)|idx|ids|labels?|targets?|lengths|offsets)$/i;

/** As triton_outline.py prints them. */
interface Host {
  name: string;
  tensors: Record<
    string,
    { role: string; axes: Record<number, string>; like?: string; dtype?: string | null }
  >;
  keys: string[];
  knobs: Record<string, unknown>;
  kernels: { name: string; line: number }[];
}

/** Each tensor's extents. One that the file does not size is taken to be like the first that it does. */
function shapesOf({ tensors, keys }: Host): Map<string, { extents: string[]; guessed: boolean }> {
  const named = (name: string) => {
    const axes = Object.entries(tensors[name]?.axes ?? {}).map(
      ([axis, key]) => [Number(axis), key] as const,
    );
    const rank = Math.max(0, ...axes.map(([axis]) => (axis < 0 ? 1 - axis : axis + 1)));
    return range(rank).map((axis) => {
      const key = axes.find(([own]) => own === axis || own === axis - rank)?.[1] ?? '';
      return /^([A-Za-z]\w*|\d+)$/.test(key) ? key : `size${axis}`;
    });
  };
  const usual = Object.keys(tensors)
    .map(named)
    .find(({ length }) => length) ?? [
    keys.find((key) => /^n|size|len/i.test(key) && !/block/i.test(key)) ?? 'n',
  ];
  return new Map(
    Object.entries(tensors).map(([name, { like }]) => {
      const own = named(like ?? name);
      return [name, { extents: own.length ? own : usual, guessed: !own.length }];
    }),
  );
}

export function initTriton(input: Input<'init'> & { file: string }, context: Context) {
  const path = resolve(input.file);
  requireFile(path);
  const { stdout, stderr } = runProgram(findPython(), [
    '-B',
    packageFile('src/features/init/triton_outline.py'),
    path,
  ]);
  if (!stdout)
    fail('no-tool', `Python could not read ${shortPath(path)}: ${lastLines(stderr, 2)}`, TORCH_FIX);
  const { error, kernels, hosts }: { error?: string; kernels: string[]; hosts: Host[] } =
    JSON.parse(stdout);
  if (error) fail('bad-file', `${shortPath(path)} is not valid Python: ${error}.`, 'Correct it.');
  const wanted = (host: Host) =>
    !input.kernel || [host, ...host.kernels].some(({ name }) => input.kernel!.includes(name));
  const host = hosts.find(
    (own) => wanted(own) && Object.values(own.tensors).some(({ role }) => role !== 'in'),
  );
  if (!host)
    fail(
      'bad-file',
      kernels.length
        ? `${shortPath(path)} has no function that launches ${(input.kernel ?? kernels).join(' or ')} on its arguments.`
        : `${shortPath(path)} has no @triton.jit kernel.`,
      'Add a function that takes tensors, and fills or returns the outputs. A KernelBench file needs no declaration: run `kw check` on it.',
    );
  const leftOut = hosts.filter((own) => own !== host).map(({ name }) => name);
  if (leftOut.length && !input.kernel)
    context.warn(`Left out ${leftOut.join(', ')}. --kernel NAME picks one.`);

  const shapes = shapesOf(host);
  const sizes = unique(
    [...shapes.values()].flatMap(({ extents }) => extents.filter((key) => !/^\d/.test(key))),
  );
  const keys = unique([...sizes, ...host.keys]);
  const first = (key: string) =>
    sizes.includes(key)
      ? sizes.length > 1
        ? 64
        : 1000
      : /eps/i.test(key)
        ? 1e-5
        : /block/i.test(key)
          ? 64
          : 1;
  const narrow = Object.values(host.tensors).find(({ dtype }) => dtype === 'f16')?.dtype;
  const tensors = Object.entries(host.tensors).map(([name, { role, dtype }]) => {
    const { extents, guessed } = shapes.get(name)!;
    return `    ${name}: { role: '${role}', dtype: '${dtype ?? (HOLDS_INDICES.test(name) ? 'i64' : (narrow ?? 'f32'))}', shape: [${extents.map(local).join(', ')}] },${guessed || !dtype ? GUESS : ''}`;
  });
  const knobs = Object.entries(host.knobs).map(
    ([name, value]) => `${name}: [${JSON.stringify(value)}]`,
  );
  const file = path.replace(/\.py$/, '.kernel.ts');
  if (isFile(file) && !input.force)
    fail('usage', `${shortPath(file)} exists already.`, 'Edit it, or replace it with --force.');
  saveFile(
    file,
    `import { defineOperator } from 'kernelwright';

// Write the reference, then check each line that is marked as a guess.
export default defineOperator({
  name: '${parse(path).name.replace(/[^\w-]+/g, '-')}',
  shapes: [{ ${keys.map((key) => `${key}: ${first(key)}`).join(', ')} }],${GUESS}
  tensors: (${pattern(sizes)}) => ({
${tensors.join('\n')}
  }),
  // Each tensor is a flat Float64Array. Fill the outputs. Or use PyTorch: { python: './file.py:function' }.
  reference: (${pattern(Object.keys(host.tensors))}, ${pattern(keys)}) => {
    throw new Error('the reference is not written yet');
  },
  strict: true,
  variants: {
    ${host.name}: { python: ${quoted(`./${basename(path)}:${host.name}`)}${knobs.length ? `, knobs: { ${knobs.join(', ')} }` : ''} },
  },
});
`,
  );
  const data = {
    file: shortPath(file),
    kernels: host.kernels.map((own) => ({ ...own, parameters: [] })),
    launchers: [host.name],
    leftOut,
  };
  return {
    data,
    text: () =>
      `wrote ${data.file} for ${host.name}\nWrite its reference and check its guesses, then run: kw check ${data.file}`,
  };
}
