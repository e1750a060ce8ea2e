import { dirname, relative, resolve } from 'node:path';
import { groupBy, lazy, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { switchesAround, switchesOff } from '../../devices/compile/prepare.ts';
import { findInstances } from '../../devices/cpu/instances.ts';
import { asBuilt } from '../../devices/cpu/reading.ts';
import { bareName, findFunctions, type SourceFunction } from '../../formats/cuda/functions.ts';
import { HostCode } from '../../formats/cuda/geometry.ts';
import { macrosIn, withMacros } from '../../formats/cuda/macros.ts';
import { aliasesOf, launchesOf } from '../../formats/cuda/syntax.ts';
import { Tokens } from '../../formats/cuda/tokens.ts';
import type { Context } from '../../runtime/command.ts';
import { overridesOf } from '../../runtime/load.ts';
import { isFile, saveFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { Parameters, Undeclarable } from './parameters.ts';
import { CAPABILITY, readProject, whyUnbuilt } from './project.ts';
import { scaffold } from './scaffold.ts';
import { Usages } from './usage.ts';
import {
  definitionOf,
  type GuessedVariant,
  kernelVariant,
  launcherVariant,
  type Source,
} from './variants.ts';

const parameterList = ({ parameters }: SourceFunction) =>
  parameters
    .map(({ name, type }) => `${type.replace(/const|__restrict_*|\s/g, '')} ${name}`)
    .join();

const firstOfEach = (functions: SourceFunction[]) =>
  [...groupBy(functions, ({ name }) => name).values()].map(([first]) => first!);

/** Host functions that launch one of the kernels, the outermost first. One that aliases its pointers is only a demonstration. */
function launchersOf(source: Source, kernels: SourceFunction[]): SourceFunction[] {
  const { mentions } = source;
  const hosts = source.functions.filter(
    (own) => !own.isKernel && own.name !== 'main' && definitionOf(source, own),
  );
  const found = hosts.filter((own) => kernels.some((kernel) => mentions(own, kernel)));
  for (const inner of found)
    found.push(...hosts.filter((own) => !found.includes(own) && mentions(own, inner)));
  const aliases = (own: SourceFunction) =>
    launchesOf(definitionOf(source, own)!).some((launch) =>
      own.parameters.some(
        ({ name, type }) =>
          type.includes('*') && launch.arguments.filter(({ text }) => text === name).length > 1,
      ),
    );
  const outer = found.filter(
    (own) => !found.some((other) => other !== own && mentions(other, own)),
  );
  return unique([...outer, ...found]).filter((own) => !aliases(own));
}

export async function init({ file: given, ...flags }: Input<'init'>, context: Context) {
  if (flags.from !== undefined)
    return (await import('./lift.ts')).lift({ ...flags, from: flags.from, file: given }, context);
  if (given === undefined || flags.launch !== undefined)
    fail(
      'usage',
      'init needs a file, or a trace and a launch.',
      'Run `kw init FILE.cu` or `kw init --from TRACE --launch N`.',
    );
  const input = { ...flags, file: given };
  if (input.file.endsWith('.py')) return (await import('./triton.ts')).initTriton(input, context);
  const path = resolve(input.file);
  const overrides = overridesOf(input);
  const { includeDirs, extraSources, files } = readProject(path, overrides.includeDirs);
  const undefine = switchesOff([...files.values()][0]!);
  const request = {
    source: path,
    includeDirs,
    defines: overrides.defines,
    undefine,
    flags: input.compilerFlag ?? [],
    entries: [],
  };
  const texts = asBuilt(files, request, CAPABILITY);
  const functions = texts.flatMap(findFunctions).filter(({ body }) => body);
  const all = functions.filter(({ isKernel }) => isKernel);
  if (!all.length) {
    const [name] = [...files.values()].flatMap(switchesAround);
    fail(
      'bad-file',
      `${shortPath(path)} has no __global__ function.`,
      `Name the UTF-8 file that defines the kernel. ${name ? `If ${name} turns it on, add -D ${name}. ` : ''}One made by a macro must be declared by hand.`,
    );
  }
  const named = functions.filter(({ name }) =>
    input.kernel?.some((wanted) => name === wanted || name.endsWith(`::${wanted}`)),
  );
  if (input.kernel && named.length < input.kernel.length) {
    fail(
      'not-found',
      `${shortPath(path)} lacks a kernel among ${input.kernel.join(', ')}.`,
      `It has: ${all.map(({ name }) => name).join(', ')}.`,
    );
  }

  const text = texts.join('\n');
  const instances = lazy(() => findInstances(request, CAPABILITY));
  const macros = macrosIn(texts.map((own) => new Tokens(own)));
  const reach = new Map(functions.map((own) => [own, withMacros(own.body, macros)]));
  const mentions = (own: SourceFunction, { name }: SourceFunction) =>
    new RegExp(`\\b${bareName(name)}\\s*[<(;,)]`).test(reach.get(own)!);
  const source: Source = {
    host: await HostCode.read(text),
    functions,
    mentions,
    usages: new Usages(texts),
    instanceOf: (kernel) => instances().kernels.find(({ name }) => name === kernel)?.instances[0],
  };
  const aliases = aliasesOf(source.host.root);
  const obstacles: string[] = [];
  const declare = async (group: SourceFunction[]) => {
    const parameters = new Parameters(text, aliases);
    const variants: GuessedVariant[] = [];
    try {
      for (const own of group)
        variants.push(
          await (own.isKernel ? kernelVariant : launcherVariant)(source, own, parameters),
        );
      const tensors = [...parameters.tensors.values()];
      if (!tensors.length) throw new Undeclarable('no pointer to write through');
      if (tensors.every(({ role }) => role === 'in')) tensors.at(-1)!.role = 'inout';
      return { group, parameters, variants };
    } catch (error) {
      if (!(error instanceof Undeclarable)) throw error;
      obstacles.push(`${group[0]!.name} takes ${error.message}`);
      return undefined;
    }
  };
  // Functions with the same parameters are taken for versions of one operator.
  const choices = input.kernel ? [] : [...launchersOf(source, all), ...all];
  const alike = (first: SourceFunction) =>
    choices.filter(
      (own) => own.isKernel === first.isKernel && parameterList(own) === parameterList(first),
    );
  let declared: Awaited<ReturnType<typeof declare>>;
  const firsts = choices.filter((own) => alike(own)[0] === own);
  let unbuilt: { declared: typeof declared; why: string } | undefined;
  for (const group of (input.kernel ? [named] : firsts.map(alike)).map(firstOfEach)) {
    const own = await declare(group);
    const isTried = own && !input.kernel && !group[0]!.isKernel;
    const why = isTried && whyUnbuilt({ ...request, extraSources }, own.variants[0]!);
    if (why)
      unbuilt ??= {
        declared: own,
        why: `The launcher ${group[0]!.name} does not build on the cpu device: ${why}`,
      };
    else declared = own;
    if (declared) break;
  }
  declared ??= unbuilt?.declared;
  if (!declared) {
    fail(
      'bad-file',
      `Nothing in ${shortPath(path)} can be declared: ${unique(obstacles).join('; ')}.`,
      'Add a host function that takes plain pointers and sizes, or try the whole program with `kw run`.',
    );
  }
  if (unbuilt) context.warn(unbuilt.why);
  const { group, parameters, variants } = declared;
  const reached = [...group];
  for (const own of reached)
    reached.push(...functions.filter((other) => !reached.includes(other) && mentions(own, other)));
  const kernels = all.filter((kernel) => reached.includes(kernel));
  const others = all.filter((kernel) => !kernels.includes(kernel)).map(({ name }) => name);
  if (others.length && !input.kernel)
    context.warn(
      `Left out ${others.join(', ')}, whose parameters differ. --kernel NAME picks one, and a plan may launch several.`,
    );

  const stem = path.replace(/\.[^./\\]*$/, '');
  const file = `${stem}${input.kernel?.length === 1 && all.length > 1 ? `.${bareName(group[0]!.name)}` : ''}.kernel.ts`;
  if (isFile(file) && !input.force)
    fail('usage', `${shortPath(file)} exists already.`, 'Edit it, or replace it with --force.');
  const folders = includeDirs.map(
    (folder) => relative(dirname(path), folder).replaceAll('\\', '/') || '.',
  );
  saveFile(
    file,
    scaffold(path, parameters, variants, {
      includeDirs: folders,
      extraSources: group[0]!.isKernel
        ? []
        : extraSources.map((own) => relative(dirname(path), own).replaceAll('\\', '/')),
      defines: overrides.defines,
      undefine,
      flags: request.flags,
    }),
  );
  const data = {
    file: shortPath(file),
    kernels: kernels.map(({ name, line, parameters: own }) => ({ name, line, parameters: own })),
    launchers: group.filter(({ isKernel }) => !isKernel).map(({ name }) => name),
    leftOut: others,
  };
  const summary = () =>
    `wrote ${data.file} for ${group.map(({ name }) => name).join(', ')}\nWrite its reference and check its guesses, then run: kw check ${data.file}`;
  return { data, text: summary };
}
