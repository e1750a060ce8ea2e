/** Recipes as C++: their sources, units that launch the kernels, and host code that chooses among those by size. */

import { basename, dirname, join, relative, sep } from 'node:path';
import type { Recipe } from '../../core/candidate.ts';
import { groupBy, remember, unique } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { roundUp, sum } from '../../core/numbers.ts';
import { sizeOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { type Build, type BuildRequest, includePath } from '../../devices/compile/build.ts';
import { includeIfThere } from '../../devices/compile/prepare.ts';
import { defineLines } from '../../devices/compile/probe.ts';
import { foreignIncludes, readSources } from '../../devices/compile/sources.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { compileRecipe } from '../../devices/program.ts';
import { findKernels } from '../../formats/cuda/functions.ts';
import { INCLUDE_DIR, isInside } from '../../system/paths.ts';
import { numberLiteral } from './c-text.ts';
import { fold, type Segment } from './fold.ts';
import { hostCode } from './host-code.ts';
import { HOLE, type Places, stepOf } from './step.ts';

export type Files = Record<string, string | Uint8Array>;

/** A recipe, with the values of the keys that are given at run time. */
export interface Sized {
  sizes: number[];
  recipe: Recipe;
}

export interface Launcher {
  files: Files;
  /** The files to compile. */
  units: string[];
  includeDirs: string[];
  scratchBytes: number;
  segments: Segment[];
  /** C++11 that defines `int enqueue(void* const* buffers, const long long* sizes, void* stream)`. The scratch space is the last buffer. */
  code: string;
}

interface Step {
  name: string;
  text: string;
  request: BuildRequest;
  /** Null for those that differ between its uses. */
  numbers: (number | null)[];
}

const SCRATCH_ALIGNMENT = 1024;

/** Copies sources under `folder`, in the places that keep their relative includes working. */
function copySources(requests: BuildRequest[], folder: string) {
  const texts = new Map(
    requests.flatMap((request) => [...readSources(request.source, includePath(request))]),
  );
  const own = [...texts.keys()].filter((path) => !isInside(INCLUDE_DIR, path));
  let root = dirname(requests[0]!.source);
  while (!own.every((path) => isInside(root, path)) && root !== dirname(root)) root = dirname(root);
  const placeOf = (path: string) =>
    (isInside(INCLUDE_DIR, path)
      ? join('kernels/include', relative(INCLUDE_DIR, path))
      : join(folder, relative(root, path))
    )
      .split(sep)
      .join('/');
  const files = Object.fromEntries([...texts].map(([path, text]) => [placeOf(path), text]));
  return {
    files,
    placeOf,
    includeDirs: unique(requests.flatMap(({ includeDirs }) => includeDirs))
      .filter((path) => isInside(root, path))
      .map(placeOf),
  };
}

const scratchOf = ({ plan }: Recipe, zeroed: boolean) =>
  Object.entries(plan.scratch)
    .filter(([, spec]) => Boolean(spec.zeroed) === zeroed)
    .map(([name, spec]) => ({ name, spec, bytes: roundUp(sizeOf(spec), SCRATCH_ALIGNMENT) }));

const mostScratch = (recipes: Sized[], zeroed: boolean) =>
  recipes.reduce(
    (most, { recipe }) => Math.max(most, sum(scratchOf(recipe, zeroed).map(({ bytes }) => bytes))),
    0,
  );

/** What must stay zero comes first, so that no size's garbage lands in another's counters. */
function placesOf(recipe: Recipe, zeroedBytes: number): Places {
  const tensors = Object.entries(recipe.tensors);
  const places: Places = Object.fromEntries(
    tensors.map(([name, spec], buffer) => [name, { ...spec, buffer, offset: 0 }]),
  );
  for (const zeroed of [true, false]) {
    let offset = zeroed ? 0 : zeroedBytes;
    for (const { name, spec, bytes } of scratchOf(recipe, zeroed)) {
      places[name] = { ...spec, buffer: tensors.length, offset };
      offset += bytes;
    }
  }
  return places;
}

/** Where a source is built several times, each build has a namespace to itself, and its system headers stay outside. */
function unitText(steps: Step[], path: string, space: string, isolated: boolean): string {
  const { request } = steps[0]!;
  const texts = readSources(request.source, includePath(request));
  const system = unique(foreignIncludes(texts, includePath(request)).map(({ name }) => name));
  const unmangled = [...texts.values()].flatMap((text) =>
    /extern\s*"C"/.test(text) ? findKernels(text) : [],
  );
  const functions = steps.map(({ name, text, numbers }) => {
    let [at, varying] = [0, 0];
    const body = text.replaceAll(HOLE, () => {
      const fixed = numbers[at++]!;
      return fixed === null ? `kw_numbers[${varying++}]` : numberLiteral(fixed);
    });
    return `extern "C" int ${name}(void* const* kw_buffers, const double* kw_numbers, void* kw_stream) {\n${body}}\n`;
  });
  return [
    "// One source file's kernels, with their knobs fixed, and a function that launches each.",
    '#include <cmath>\n\n#include "support.cuh"\n',
    ...(isolated ? system.map(includeIfThere) : []),
    ...defineLines(request.defines),
    `#define main ${space}_unused_main`,
    ...(isolated
      ? [
          ...unique(unmangled.map(({ name }) => `#define ${name} ${space}_${name}`)),
          `namespace ${space} {`,
        ]
      : []),
    `#include "../${path}"\n`,
    ...functions,
    ...(isolated ? ['}\n'] : []),
  ].join('\n');
}

/** `prefix` starts the names of the generated functions; `folder` holds the copied sources. */
export function launcherOf(
  recipes: Sized[],
  target: Target,
  prefix: string,
  folder: string,
): Launcher {
  const builds = new Map<string, { build: Build }>();
  const steps = new Map<string, Step>();
  const zeroedBytes = mostScratch(recipes, true);
  const unitOf = ({ source, defines }: BuildRequest) => JSON.stringify([source, defines]);
  const uses = recipes.map(({ recipe }) => {
    if (recipe.host)
      fail(
        'usage',
        'A launcher variant is a C++ function already, and cannot be exported.',
        'Link its source, or export a variant that has a plan.',
      );
    const places = placesOf(recipe, zeroedBytes);
    const build = (request: BuildRequest) =>
      remember(builds, JSON.stringify(request), () => ({
        build: buildCubin(request, target.capability),
      }));
    return compileRecipe(recipe, build).map((compiled, i) => {
      const { launch, request } = compiled;
      const overlaps = Boolean(launch.overlap) && i > 0 && !launch.clear && target.capability >= 90;
      const { text, numbers } = stepOf(compiled, overlaps, places);
      const step = remember(steps, unitOf(request) + text, () => ({
        name: `${prefix}_step_${steps.size}`,
        text,
        request,
        numbers,
      }));
      step.numbers = step.numbers.map((value, at) =>
        Object.is(value, numbers[at]) ? value : null,
      );
      return { step, numbers };
    });
  });

  const forms = new Map<string, { index: number; steps: Step[] }>();
  const segments = fold(
    uses.map((own, i) => ({
      sizes: recipes[i]!.sizes,
      form: remember(forms, own.map(({ step }) => step.name).join(), () => ({
        index: forms.size,
        steps: own.map(({ step }) => step),
      })).index,
      numbers: own.flatMap(({ step, numbers }) =>
        numbers.filter((_, at) => step.numbers[at] === null),
      ),
    })),
  );

  const groups = [...groupBy(steps.values(), ({ request }) => unitOf(request)).values()];
  const { files, placeOf, includeDirs } = copySources(
    groups.map(([step]) => step!.request),
    folder,
  );
  const isolated = unique(groups.map(([step]) => JSON.stringify(step!.request.defines))).length > 1;
  const units = groups.map((own, i) => {
    const { source } = own[0]!.request;
    const path = `src/${prefix}_${i}_${basename(source)
      .replace(/\.\w+$/, '')
      .replace(/\W/g, '_')}.cu`;
    files[path] = unitText(own, placeOf(source), `${prefix}_${i}`, isolated);
    return path;
  });
  const calls = [...forms.values()].map((form) =>
    form.steps.map(({ name, numbers }) => ({
      name,
      varying: numbers.filter((value) => value === null).length,
    })),
  );
  return {
    files,
    units,
    includeDirs,
    scratchBytes: zeroedBytes + mostScratch(recipes, false),
    segments,
    code: hostCode(calls, segments),
  };
}
