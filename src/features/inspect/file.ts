/** Inspects a CUDA file that has no declaration. */
import { groupBy, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { product, sum } from '../../core/numbers.ts';
import type { Target } from '../../core/tiers.ts';
import { type BuildRequest, includePath } from '../../devices/compile/build.ts';
import {
  failIfInProject,
  failMissingHeader,
  unknownAmong,
} from '../../devices/compile/missing-headers.ts';
import { switchesAround, switchesOff } from '../../devices/compile/prepare.ts';
import { Project } from '../../devices/compile/project.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { findInstances } from '../../devices/cpu/instances.ts';
import { AMD } from '../../devices/hip/compiler.ts';
import { bareName, entryName, findKernels } from '../../formats/cuda/functions.ts';
import { type Formula, HostCode } from '../../formats/cuda/geometry.ts';
import { launchesOf } from '../../formats/cuda/syntax.ts';
import { shortPath } from '../../system/paths.ts';
import { inspectForAmd } from './amd.ts';
import { buildFor, sparing } from './attempts.ts';
import { factsOf, type InspectData } from './facts.ts';
import type { Emit } from './listing.ts';

/** Each instance takes the assembler some tenths of a second. */
const DEFAULT_INSTANCES = 4;
/** A file as it is builds every instance that it launches. Beyond so many more, that is worth avoiding. */
const MOST_UNWANTED = 4;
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

const numbersIn = (formulas: Formula[] | undefined) =>
  formulas?.every(({ value }) => value) ? formulas.map(({ value }) => value!) : undefined;

const entriesOf = (names: string[]) => names.map((kernel) => ({ kernel, fields: [] }));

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
  const { kernels: found, leftOut } = findInstances(request, target.capability);
  if (!found.length) failIfInProject(leftOut, request);
  if (!found.length && texts.some((text) => LIBRARY_OF_KERNELS.test(text))) {
    const note =
      "the file has no kernel of its own: it launches a library's. `kw run --profile` shows them on a GPU";
    return { kernels: [], skipped: [{ variant: shortPath(given.source), status: 'skip', note }] };
  }
  if (!found.length) {
    const switches = unique(texts.flatMap(switchesAround));
    fail(
      'bad-file',
      `${shortPath(given.source)} has no __global__ function${switches.length ? `, unless a macro turns it on: ${switches.join(', ')}` : ''}.`,
      `Name the file that defines the kernel. If a macro turns it on, set that with -D${switches.length ? ` ${switches[0]}=1` : ''}.`,
    );
  }

  const host = await HostCode.read(texts.join('\n'));
  const launches = launchesOf(host.root);
  const skipped: InspectData['skipped'] = [];
  const skip = (variant: string, note: string) => skipped.push({ variant, status: 'skip', note });
  const guesses: string[] = [];
  // A header's templates are most often other files' kernels. They are guessed when nothing else is there to see.
  const defined = new Set(findKernels(texts[0]!).map(({ name }) => bareName(name)));
  const hasOwn = found.some(
    ({ name, instances }) => instances.length || defined.has(bareName(name)),
  );
  const mayGuess = (name: string) => wanted || !hasOwn || defined.has(bareName(name));
  const names = [...groupBy(found, ({ name }) => name)].flatMap(([name, same]) => {
    const spelt =
      wanted?.filter((text) => /[>)]$/.test(text) && entryName(text) === bareName(name)) ?? [];
    if (spelt.length) return spelt;
    const used = unique(same.flatMap(({ instances }) => instances));
    const all = used.length || !mayGuess(name) ? used : same.flatMap(({ guess }) => guess ?? []);
    if (!used.length) guesses.push(...all);
    const matching = all.filter(
      (instance) => wanted?.some((text) => instance.includes(text)) ?? true,
    );
    if (!all.length)
      skip(
        name,
        `the file never launches this template. Name an instance: --kernel '${name}<...>'`,
      );
    if (matching.length > limit)
      skip(
        name,
        `${matching.length - limit} more instances, which --limit N or --kernel TEXT choose`,
      );
    return matching.slice(0, limit);
  });
  if (!names.length) {
    failIfInProject(leftOut, request);
    const lacking = unknownAmong(leftOut);
    if (lacking && launches.length && !wanted)
      failMissingHeader(lacking, request, "Without it, the file's launches name no instance.");
    fail(
      'not-found',
      `No kernel of ${shortPath(given.source)} can be built: ${skipped[0]?.note ?? 'none matches --kernel'}.`,
      `It has: ${unique(found.map(({ name }) => name)).join(', ')}.`,
    );
  }

  for (const guess of guesses.filter((own) => names.includes(own)))
    warn(`The file never launches ${entryName(guess)}, so ${guess} is a guess.`);

  const launchOf = (kernel: { name: string; maxThreads?: number | null }) => {
    const site = launches.find((launch) => launch.kernel === entryName(kernel.name));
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
    return { launch, own: { variant: entryName(kernel.name), knobs: {}, shape: {}, assumed } };
  };
  if (tier === AMD.tier) {
    const plain = names.filter((name) => !name.endsWith(')'));
    for (const name of names.filter((own) => !plain.includes(own)))
      skip(name, 'it is overloaded, and hiprtc takes only a name');
    const amd = inspectForAmd(
      { ...request, entries: entriesOf(plain) },
      plain.map((name) => launchOf({ name })).map(({ launch, own }) => ({ ...launch, ...own })),
    );
    return { ...amd, skipped: [...skipped, ...amd.skipped] };
  }
  const unbuilt = sum(found.map(({ instances }) => instances.length)) - names.length;
  const factsFor = (own: string[]) => {
    const build = buildFor(
      { ...request, entries: entriesOf(own) },
      target,
      unbuilt > MOST_UNWANTED,
      warn,
    );
    return build.kernels.map((kernel) => {
      const { launch, own: rest } = launchOf(kernel);
      return { ...factsOf(launch, kernel, build, target, emit), ...rest };
    });
  };
  const kernels = sparing(names, guesses, factsFor, skip);
  const near = new Project(given.source).find(leftOut);
  if (near)
    warn(`This was built without ${near.header}, which -I ${shortPath(near.folder)} would find.`);
  return { kernels, skipped };
}
