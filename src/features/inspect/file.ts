/** Inspects a CUDA file that has no declaration. */
import { groupBy, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { product } from '../../core/numbers.ts';
import type { Target } from '../../core/tiers.ts';
import { type BuildRequest, includePath } from '../../devices/compile/build.ts';
import { functionsIn } from '../../devices/compile/diagnostics.ts';
import { switchesOff } from '../../devices/compile/prepare.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { findInstances } from '../../devices/cpu/instances.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { AMD } from '../../devices/hip/compiler.ts';
import { bareName, isTypeParameter, type SourceFunction } from '../../formats/cuda/functions.ts';
import { type Formula, HostCode } from '../../formats/cuda/geometry.ts';
import { launchesOf } from '../../formats/cuda/syntax.ts';
import { shortPath } from '../../system/paths.ts';
import { inspectForAmd } from './amd.ts';
import { factsOf, type InspectData } from './facts.ts';
import type { Emit } from './listing.ts';

/** Each instance takes the assembler some tenths of a second. */
const DEFAULT_INSTANCES = 4;
const ASSUMED_BLOCK = 256;
const LIBRARY_OF_KERNELS = /#\s*include\s*[<"](thrust\/|cub\/|cu(blas|dnn|fft|sparse))/;

export interface FileOptions {
  /** Only kernels whose full name contains one of these. */
  kernel?: string[];
  /** The most instances of one template. */
  limit?: number;
  emit?: Emit;
  tier?: string;
}

/** A template that the file never uses can still be built with floats and its defaults. */
function guessedInstance(found: SourceFunction | undefined): string[] {
  const values = found?.templateParameters.map(
    (parameter) => parameter.initial ?? (isTypeParameter(parameter) ? 'float' : undefined),
  );
  return values?.every(Boolean) ? [`${found!.name}<${values.join(', ')}>`] : [];
}

const numbersIn = (formulas: Formula[] | undefined) =>
  formulas?.every(({ value }) => value) ? formulas.map(({ value }) => value!) : undefined;

export async function inspectFile(
  given: Omit<BuildRequest, 'entries'>,
  target: Target,
  { kernel: wanted, limit = DEFAULT_INSTANCES, emit, tier }: FileOptions,
  warn: (text: string) => void,
): Promise<Pick<InspectData, 'kernels' | 'skipped' | 'wave64'>> {
  const texts = [...readSources(given.source, includePath({ ...given, entries: [] })).values()];
  const off = switchesOff(texts[0]!);
  if (off.length)
    warn(`The file turns its kernels off by defining ${off.join(', ')}, so that was ignored.`);
  const request = { ...given, undefine: [...(given.undefine ?? []), ...off], entries: [] };
  const declared = groupBy(functionsIn(request), ({ name }) => bareName(name));
  const found = findInstances(request, target.capability);
  if (!found.length && texts.some((text) => LIBRARY_OF_KERNELS.test(text))) {
    const note =
      "the file has no kernel of its own: it launches a library's. `kw run --profile` shows them on a GPU";
    return { kernels: [], skipped: [{ variant: shortPath(given.source), status: 'skip', note }] };
  }
  if (!found.length)
    fail(
      'bad-file',
      `${shortPath(given.source)} has no __global__ function.`,
      'Name the file that defines the kernel. If a macro turns it on, set that with -D.',
    );

  const skipped: InspectData['skipped'] = [];
  const skip = (variant: string, note: string) => skipped.push({ variant, status: 'skip', note });
  const names = [...groupBy(found, ({ name }) => name)].flatMap(([name, same]) => {
    const spelt =
      wanted?.filter((text) => bareName(text) === bareName(name) && text.endsWith('>')) ?? [];
    if (spelt.length) return spelt;
    if (same.length > 1 && same[0]!.instances[0] === name) {
      skip(name, 'it is overloaded, so its name does not pick one');
      return [];
    }
    const used = unique(same.flatMap(({ instances }) => instances));
    const all = used.length ? used : guessedInstance(declared.get(bareName(name))?.[0]);
    const matching = all.filter(
      (instance) => wanted?.some((text) => instance.includes(text)) ?? true,
    );
    if (!all.length)
      skip(
        name,
        `the file never launches this template. Name an instance: --kernel '${name}<...>'`,
      );
    else if (!used.length) warn(`The file never launches ${name}, so ${all[0]} is a guess.`);
    if (matching.length > limit)
      skip(
        name,
        `${matching.length - limit} more instances, which --limit N or --kernel TEXT choose`,
      );
    return matching.slice(0, limit);
  });
  if (!names.length) {
    fail(
      'not-found',
      `No kernel of ${shortPath(given.source)} can be built: ${skipped[0]?.note ?? 'none matches --kernel'}.`,
      `It has: ${found.map(({ name }) => name).join(', ')}.`,
    );
  }

  const host = await HostCode.read(texts.join('\n'));
  const launches = launchesOf(host.root);
  const launchOf = (kernel: { name: string; maxThreads?: number | null }) => {
    const site = launches.find((launch) => launch.kernel === bareName(kernel.name));
    const read = site && host.geometry(site);
    const block = numbersIn(read?.block) ?? (kernel.maxThreads ? [kernel.maxThreads] : undefined);
    const launch = {
      kernel: kernel.name,
      grid: numbersIn(read?.grid) ?? [],
      block: block ?? [ASSUMED_BLOCK],
      sharedBytes: read?.sharedBytes?.value,
    };
    const assumed = [
      !block && `a block of ${product(launch.block)} threads`,
      launch.sharedBytes === undefined && 'no dynamic shared memory',
    ].filter((text) => text !== false);
    return { launch, own: { variant: bareName(kernel.name), knobs: {}, shape: {}, assumed } };
  };
  const built = { ...request, entries: names.map((kernel) => ({ kernel, fields: [] })) };
  if (tier === AMD.tier) {
    const amd = inspectForAmd(
      built,
      names.map((name) => launchOf({ name })).map(({ launch, own }) => ({ ...launch, ...own })),
    );
    return { ...amd, skipped: [...skipped, ...amd.skipped] };
  }
  const build = buildCubin(built, target.capability);
  const kernels = build.kernels.map((kernel) => {
    const { launch, own } = launchOf(kernel);
    return { ...factsOf(launch, kernel, build, target, emit), ...own };
  });
  return { kernels, skipped };
}
