/** Lifts one launch out of a program's trace into a declaration. */
import { dirname, relative, resolve } from 'node:path';
import { bytesOf, type Dtype, decode } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { readSources } from '../../devices/compile/sources.ts';
import {
  bareName,
  findKernels,
  isTypeParameter,
  type SourceFunction,
} from '../../formats/cuda/functions.ts';
import { elementOf, layoutOf, type Member } from '../../formats/cuda/layout.ts';
import { splitList } from '../../formats/cuda/tokens.ts';
import { shortName } from '../../formats/kernel-names.ts';
import { type StoredTensor, toSafetensors } from '../../formats/tensor-files.ts';
import type { Context } from '../../runtime/command.ts';
import { overridesOf } from '../../runtime/load.ts';
import { isWritten } from '../../runtime/recording/basics.ts';
import type { Trace, TraceLaunch } from '../../runtime/recording/model.ts';
import { isFile, saveFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import { openTrace } from '../trace/open.ts';
import { scalarText } from '../trace/program/arguments.ts';
import type { Input } from './command.ts';
import { buildingFields, quoted } from './scaffold.ts';
import { roleOf, Usages } from './usage.ts';

type Liftable = TraceLaunch & Required<Pick<TraceLaunch, 'raw'>>;
/** A value as the declaration writes it, or a struct or an array of those. */
type Tree = string | { [key: string]: Tree };

/** The first pointer into each buffer names it. */
type Pointers = Map<number, { name: string; dtype: Dtype }>;

function launchOf({ launches, path, source }: Trace, index: number | undefined): Liftable {
  const launch = launches[index ?? (launches.length === 1 ? 0 : -1)];
  if (!launch) {
    const message =
      index === undefined ? '--from needs --launch.' : `${shortPath(path)} has no launch ${index}.`;
    fail(
      index === undefined ? 'usage' : 'not-found',
      message,
      `Use --launch 0 to ${launches.length - 1}. \`kw diff\` numbers them.`,
    );
  }
  const refuse = (why: string, fix: string) =>
    fail('usage', `${shortName(launch.kernel)} cannot be lifted: ${why}.`, fix);
  if (launch.call) refuse('it has a declaration already', 'Rerun it with `kw replay`.');
  if (source === 'codepin')
    refuse('a CodePin log holds only samples', 'Record the program with `kw run --trace`.');
  if (!launch.raw)
    refuse(
      'the trace does not hold its raw arguments',
      'Choose a CUDA kernel of your own, outside a graph and without tensor maps, and record it with this release.',
    );
  if (launch.buffers.some(({ before, after }) => before?.at == null || after?.at == null))
    refuse(
      'the trace does not hold all its contents',
      'Record again with a larger --budget, or with --kernel.',
    );
  if (!launch.buffers.some(isWritten))
    refuse(
      'it changed no buffer, so there is nothing to hold it to',
      'Choose a launch that writes through one of its arguments.',
    );
  return launch as Liftable;
}

function treeText(tree: Tree): string {
  if (typeof tree === 'string') return tree;
  const entries = Object.entries(tree);
  return entries[0]?.[0] === '0'
    ? `[${entries.map(([, one]) => treeText(one)).join(', ')}]`
    : `{ ${entries.map(([key, one]) => `${key}: ${treeText(one)}`).join(', ')} }`;
}

function argumentsOf(
  { kernel, raw, buffers }: Liftable,
  own: SourceFunction,
  text: string,
  pointers: Pointers,
): string[] {
  const given = splitList(kernel.slice(kernel.indexOf('<') + 1, -1));
  const types = new Map(
    own.templateParameters.flatMap((one, i) =>
      isTypeParameter(one) ? [[one.name, given[i]!]] : [],
    ),
  );
  return own.parameters.map(({ name, type: written, extents }, index) => {
    const type =
      written.replace(/\w+/g, (word) => types.get(word) ?? word) + (extents.length ? '*' : '');
    const layout = layoutOf({ type, extents: [] }, text);
    const bytes = Buffer.from(raw.parameters[index]!, 'hex');
    // The cpu device does not see a parameter that has no name.
    if (!name) return type.includes('*') ? 'null' : '0';
    const refuse = (why: string): never =>
      fail(
        'unsupported',
        `${own.name} cannot be lifted: ${why}.`,
        'Declare it with `kw init FILE.cu`.',
      );
    if (layout?.bytes !== bytes.length)
      return refuse(`the layout of ${name}, a ${type}, is not known`);
    const valueText = ({ path, offset, dtype, ...member }: Member): string => {
      const value = bytes.subarray(offset, offset + member.bytes);
      if (dtype === 'bool') return String(Boolean(value[0]));
      if (dtype)
        return scalarText(dtype, value).replace(/^-?\d{16,}$/, dtype[0] === 'f' ? '$&' : '$&n');
      const [, , buffer, at] =
        raw.pointers.find(([i, byte]) => i === index && byte === offset) ?? [];
      if (buffer === undefined)
        return value.some(Boolean) ? refuse(`${name}${path} points outside device memory`) : 'null';
      if (/\*.*\*/.test(member.type)) refuse(`${name}${path} points to pointers`);
      const element = buffers[buffer]!.dtype ?? elementOf(member.type) ?? 'u8';
      if (!pointers.has(buffer))
        pointers.set(buffer, {
          name: (name + path).replace(/\W+/g, '_').replace(/_$/, ''),
          dtype: buffers[buffer]!.bytes % bytesOf(element) || element === 'bool' ? 'u8' : element,
        });
      const tensor = pointers.get(buffer)!;
      return at ? `at('${tensor.name}', ${at / bytesOf(tensor.dtype)})` : `'${tensor.name}'`;
    };
    const root: Tree = {};
    for (const member of layout.members) {
      const keys = `value${member.path}`.match(/\w+/g)!;
      let node = root;
      for (const key of keys.slice(0, -1)) {
        node[key] ??= {};
        node = node[key] as typeof root;
      }
      node[keys.at(-1)!] = valueText(member);
    }
    return treeText(root.value!);
  });
}

export async function lift(input: Input<'init'> & { from: string }, context: Context) {
  using trace = await openTrace(input.from);
  const launch = launchOf(trace, input.launch);
  const index = trace.launches.indexOf(launch);
  const name = bareName(launch.kernel);
  const source = input.file ? resolve(input.file) : launch.source;
  if (!source || (!input.file && !isFile(source)))
    fail(
      'not-found',
      `The source of ${name} is ${source ? `no longer at ${source}` : 'not in the trace'}.`,
      `Name it: kw init FILE.cu --from ${input.from} --launch ${index}.`,
    );
  const overrides = overridesOf(input);
  const includeDirs = [...overrides.includeDirs, ...(trace.building?.includeDirs ?? [])];
  const defines = { ...trace.building?.defines, ...overrides.defines };
  const text = [...readSources(source, includeDirs).values()].join('\n');
  const own =
    findKernels(text).find(
      (one) =>
        bareName(one.name) === name && one.parameters.length === launch.raw.parameters.length,
    ) ??
    fail(
      'not-found',
      `${shortPath(source)} has no kernel ${name} with ${launch.raw.parameters.length} parameters.`,
      'Name the file that the program was built from.',
    );

  const pointers: Pointers = new Map();
  const args = argumentsOf(launch, own, text, pointers);
  const usages = await new Usages([text]).in(own);
  const stem = `${name}-${index}`;
  const [inputs, outputs]: Record<string, StoredTensor>[] = [{}, {}];
  const tensors = [...pointers].map(([i, { name: tensor, dtype }]) => {
    const buffer = launch.buffers[i]!;
    const shape = buffer.shape ?? [buffer.bytes / bytesOf(dtype)];
    const [before, after] = [buffer.before!, buffer.after!].map(({ at }) =>
      trace.read(at!, buffer.bytes),
    );
    const [was, now] = [decode(dtype, before!), decode(dtype, after!)];
    // An output of which some was left as it was has to start as it did.
    const isFilled =
      usages.get(tensor)?.writes &&
      roleOf(tensor, false, usages.get(tensor)) === 'out' &&
      now.every((value, at) => !Object.is(value, was[at]));
    const role = !isWritten(buffer) ? 'in' : isFilled ? 'out' : 'inout';
    if (role !== 'out') inputs![tensor] = { dtype, shape, bytes: before! };
    if (role !== 'in') outputs![tensor] = { dtype, shape, bytes: after! };
    const more = [
      role !== 'out' && ', init: RECORDED',
      role !== 'in' && now.some(Number.isNaN) && ', allowNaN: true',
    ];
    return `    ${tensor}: { role: '${role}', dtype: '${dtype}', shape: [${shape.join(', ')}]${more.filter(Boolean).join('')} },`;
  });
  const variables = [
    ...text.matchAll(
      /^\s*(?:static\s+)?(?:(?:__device__|__constant__|__managed__)\s+)+[^(){};=]*?(\w+)\s*(?:\[[^;=]*)?;/gm,
    ),
  ].map(([, one]) => one!);
  const used = variables.filter((one) => new RegExp(`\\b${one}\\b`).test(own.body));
  if (used.length)
    context.warn(
      `${name} uses ${used.join(', ')}, which a trace does not hold: give each its value in the source.`,
    );

  const file = resolve(`${stem}.kernel.ts`);
  if (isFile(file) && !input.force)
    fail('usage', `${shortPath(file)} exists already.`, 'Edit it, or replace it with --force.');
  const near = (path: string) =>
    `./${relative(dirname(file), path).replaceAll('\\', '/')}`.replace('./../', '../');
  const fields = [
    `source: ${quoted(near(source))},`,
    ...buildingFields({
      includeDirs: includeDirs.map(near),
      defines,
      flags: input.compilerFlag ?? [],
    }),
    /\batomicAdd\b/.test(own.body) &&
      Object.values(outputs!).some(({ dtype }) => dtype.includes('f')) &&
      'deterministic: false,',
  ].flatMap((line) => (line ? `\n      ${line}` : []));
  saveFile(`${stem}.inputs.safetensors`, toSafetensors(inputs!));
  saveFile(`${stem}.outputs.safetensors`, toSafetensors(outputs!));
  saveFile(
    file,
    `import { ${args.some((one) => one.includes('at(')) ? 'at, ' : ''}defineOperator } from 'kernelwright';

const RECORDED = { file: './${stem}.inputs.safetensors' };

// One launch of a program, as it was recorded. The reference is what it gave then, right or wrong.
export default defineOperator({
  name: '${stem}',
  shapes: [{ launch: ${index} }],
  tensors: () => ({
${tensors.join('\n')}
  }),
  reference: { files: './${stem}.outputs.safetensors' },
  variants: {
    recorded: {${fields.join('')}
      plan: () => [
        {
          kernel: ${quoted(launch.kernel.replaceAll('(anonymous namespace)::', '').replaceAll('{anonymous}::', ''))},
          grid: [${launch.grid!.join(', ')}],
          block: [${launch.block!.join(', ')}],${launch.sharedBytes ? `\n          sharedBytes: ${launch.sharedBytes},` : ''}
          args: [${args.join(', ')}],
        },
      ],
    },
  },
});
`,
  );
  const data = {
    file: shortPath(file),
    kernels: [{ name: own.name, line: own.line, parameters: own.parameters }],
    launchers: [] as string[],
    leftOut: [] as string[],
  };
  return {
    data,
    text: () =>
      `wrote ${data.file} for launch ${index}, ${shortName(launch.kernel)}\nnext: kw check ${data.file}`,
  };
}
