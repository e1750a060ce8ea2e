/** A recipe as CUDA C++: its sources, a unit that launches each one's kernels, and a function that runs them all. */

import { basename, dirname, join, relative, sep } from 'node:path';
import type { Recipe } from '../../core/candidate.ts';
import { groupBy, mapValues } from '../../core/collections.ts';
import { bytesOf, DTYPES, encode } from '../../core/dtypes.ts';
import { fail } from '../../core/errors.ts';
import { roundUp } from '../../core/numbers.ts';
import { type Leaf, leavesOf, xyz } from '../../core/plan.ts';
import { sizeOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { includePath } from '../../devices/compile/build.ts';
import { defineLines, type Slot } from '../../devices/compile/probe.ts';
import { readSources } from '../../devices/compile/sources.ts';
import { buildCubin } from '../../devices/cuda/compiler.ts';
import { encodeTensorMap } from '../../devices/cuda/tensor-map.ts';
import { type CompiledLaunch, compileRecipe, typesOf } from '../../devices/program.ts';
import { INCLUDE_DIR, isInside } from '../../system/paths.ts';
import { braces, numberLiteral } from './c-text.ts';

export type Files = Record<string, string | Uint8Array>;

export interface Launcher {
  files: Files;
  /** The files to compile. */
  units: string[];
  includeDirs: string[];
  scratchBytes: number;
  /** The body of a function of `tensors`, `scratch` and `stream`, and the declarations that it needs. */
  declarations: string;
  body: string;
}

const SCRATCH_ALIGNMENT = 1024;

/** Copies sources under `folder`, in the places that keep their relative includes working. */
function copySources(recipe: Recipe, compiled: CompiledLaunch[], folder: string) {
  const texts = new Map(
    compiled.flatMap(({ request }) => [...readSources(request.source, includePath(request))]),
  );
  const own = [...texts.keys()].filter((path) => !isInside(INCLUDE_DIR, path));
  let root = dirname(recipe.source);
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
    includeDirs: recipe.includeDirs.filter((path) => isInside(root, path)).map(placeOf),
  };
}

function assignment(field: string, leaf: Leaf, slot: Slot, recipe: Recipe): string[] {
  if (leaf.kind === 'texture')
    return fail(
      'usage',
      'A plan that makes textures cannot be exported.',
      'Create the texture in your own host code.',
    );
  const types = typesOf(recipe);
  const place = (tensor: string, offset = 0) =>
    `kw_buffers[${Object.keys(types).indexOf(tensor)}], ${offset * bytesOf(types[tensor]!.dtype)}`;
  if (leaf.kind === 'null') return [];
  if (leaf.kind === 'pointer')
    return [`kw_export::point(${field}, ${place(leaf.tensor, leaf.offset)});`];
  if (leaf.kind === 'tensorMap') {
    const { dataType, dims, strideBytes, box, swizzle, l2Promotion } = encodeTensorMap(
      leaf.map,
      types[leaf.map.tensor]!.dtype,
    );
    const layout = braces([
      dataType,
      dims.length,
      braces(dims),
      braces(strideBytes),
      braces(box),
      swizzle,
      l2Promotion,
    ]);
    return [
      `KW_TRY(kw_export::encode_map(&${field}, ${place(leaf.map.tensor, leaf.map.offset)}, ${layout}));`,
    ];
  }
  if (!slot.dtype || !DTYPES[slot.dtype].format)
    return [`kw_export::set(${field}, ${numberLiteral(leaf.value)});`];
  const [low = 0, high = 0] = encode(slot.dtype, [Number(leaf.value)]);
  return [`kw_export::set_bits(${field}, ${low + 256 * high});`];
}

function stepFunction(
  name: string,
  { launch, kernel }: CompiledLaunch,
  overlap: boolean,
  recipe: Recipe,
): string {
  const fields = kernel.signature.fields.values();
  const assignments = launch.args.flatMap((argument, i) =>
    leavesOf(argument).flatMap(({ path, leaf }) =>
      assignment(
        `std::get<${i}>(kw_arguments)${path}`,
        leaf,
        path ? fields.next().value! : kernel.signature.parameters[i]!,
        recipe,
      ),
    ),
  );
  const geometry = braces([
    ...[launch.grid, launch.block, launch.cluster].map((dims) => braces(xyz(dims))),
    launch.sharedBytes ?? 0,
    overlap,
  ]);
  return `cudaError_t ${name}(void* const* kw_buffers, cudaStream_t kw_stream) {
  const auto kw_kernel = &${launch.kernel};
  const kw_export::Geometry kw_geometry = ${geometry};
  KW_TRY(kw_export::prepare(kw_kernel, kw_geometry));
  auto kw_arguments = kw_export::arguments_of(kw_kernel);
${assignments.map((line) => `  ${line}\n`).join('')}  return kw_export::launch(kw_kernel, kw_arguments, kw_geometry, kw_stream);
}
`;
}

/** `prefix` starts the names of the generated functions; `folder` holds the copied sources. */
export function launcherOf(
  recipe: Recipe,
  target: Target,
  prefix: string,
  folder: string,
): Launcher {
  if (recipe.host)
    fail(
      'usage',
      'A launcher variant is a C++ function already, and cannot be exported.',
      'Link its source, or export a variant that has a plan.',
    );
  const compiled = compileRecipe(recipe, (request) => ({
    build: buildCubin(request, target.capability),
  }));
  const { files, placeOf, includeDirs } = copySources(recipe, compiled, folder);
  const stepName = (step: CompiledLaunch) => `${prefix}_step_${compiled.indexOf(step)}`;
  const overlaps = (step: CompiledLaunch) =>
    Boolean(step.launch.overlap) &&
    step !== compiled[0] &&
    !step.launch.clear &&
    target.capability >= 90;
  const units = [...groupBy(compiled, ({ request }) => request.source)].map(
    ([source, steps], i) => {
      const path = `src/${prefix}_${i}_${basename(source)
        .replace(/\.\w+$/, '')
        .replace(/\W/g, '_')}.cu`;
      files[path] = [
        "// One source file's kernels, with their knobs fixed, and a function that launches each.",
        '#include <cmath>\n\n#include "support.cuh"\n',
        ...defineLines(recipe.defines),
        `#define main ${prefix}_unused_main_${i}`,
        `#include "../${placeOf(source)}"\n`,
        ...steps.map((step) => stepFunction(stepName(step), step, overlaps(step), recipe)),
      ].join('\n');
      return path;
    },
  );

  let scratchBytes = 0;
  const offsets = mapValues(recipe.plan.scratch, (spec) => {
    scratchBytes += roundUp(sizeOf(spec), SCRATCH_ALIGNMENT);
    return scratchBytes - roundUp(sizeOf(spec), SCRATCH_ALIGNMENT);
  });
  const types = typesOf(recipe);
  const buffers = Object.keys(types).map((name, i) =>
    name in offsets ? `static_cast<char*>(scratch) + ${offsets[name]}` : `tensors[${i}]`,
  );
  const calls = compiled.flatMap((step) => [
    ...(step.launch.clear ?? []).map(
      (name) =>
        `cudaMemsetAsync(buffers[${Object.keys(types).indexOf(name)}], 0, ${sizeOf(types[name]!)}, stream)`,
    ),
    `${stepName(step)}(buffers, stream)`,
  ]);
  return {
    files,
    units,
    includeDirs,
    scratchBytes,
    declarations: compiled
      .map((step) => `cudaError_t ${stepName(step)}(void* const*, cudaStream_t);\n`)
      .join(''),
    body: `  void* const buffers[] = ${braces(buffers)};\n${calls.map((call) => `  if (const cudaError_t status = ${call}) return status;\n`).join('')}  return cudaSuccess;`,
  };
}
