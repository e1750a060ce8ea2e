/** A plan as the Python package runs it: compiled and packed, so that Python only fills in addresses. */
import { resolve } from 'node:path';
import { type Recipe, recipeOf } from '../../../core/candidate.ts';
import { mapValues } from '../../../core/collections.ts';
import { bytesOf } from '../../../core/dtypes.ts';
import { fail } from '../../../core/errors.ts';
import { product } from '../../../core/numbers.ts';
import type { BackwardStep, Operator, Shape } from '../../../core/operator.ts';
import { xyz } from '../../../core/plan.ts';
import { logicalShape } from '../../../core/strides.ts';
import { callDeclared, isInput, isOutput, sizeOf } from '../../../core/tensors.ts';
import type { Target } from '../../../core/tiers.ts';
import { settingsOf } from '../../../devices/cpu/settings.ts';
import { runtimeLibrary } from '../../../devices/cpu/toolchain.ts';
import { encodeTensorMap } from '../../../devices/cuda/tensor-map.ts';
import { buildFor } from '../../../devices/open.ts';
import { type CompiledLaunch, compileRecipe, typesOf } from '../../../devices/program.ts';
import { BUILT_IN } from '../../../operators/built-in.ts';
import { type Choice, failBlocked } from '../../../runtime/dispatch/dispatch.ts';
import { loadOperator } from '../../../runtime/load.ts';
import { followedAxes, type Given, type Inferred, tensorNames } from './shapes.ts';

/** Of what passes between `kw` and the Python package, and of a frozen package's plans. */
export const PLAN_SCHEMA = 'kernelwright/torch-plans@1';

export const describeOperator = (operator: Operator) => ({
  schema: PLAN_SCHEMA,
  name: operator.name,
  ...tensorNames(operator),
});

function launchOf(
  { launch, module, kernel, packed }: CompiledLaunch,
  index: number,
  recipe: Recipe,
  target: Target,
) {
  const types = typesOf(recipe);
  if (packed.textures.length)
    fail(
      'unsupported',
      'A plan that makes textures cannot run in PyTorch.',
      'Choose another variant.',
    );
  if (target.arch === 'cpu' && (packed.maps.length || product(launch.cluster ?? []) > 1))
    fail(
      'unsupported',
      'CPU tensors cannot take a plan with TMA or clusters.',
      'Use CUDA tensors, or another variant.',
    );
  return {
    kernel: launch.kernel,
    binary: module.build.binary,
    symbol: kernel.symbol,
    grid: xyz(launch.grid),
    block: xyz(launch.block),
    cluster: xyz(launch.cluster),
    sharedBytes: launch.sharedBytes ?? 0,
    sharedLimit: target.sharedBytesPerBlock - (kernel.resources?.staticSharedBytes ?? 0),
    // What ran before the first launch is PyTorch's, and signals nothing.
    overlap: Boolean(launch.overlap) && index > 0 && !launch.clear && target.capability >= 90,
    clear: (launch.clear ?? []).map((name) => [name, sizeOf(types[name]!)]),
    bytes: Buffer.from(packed.bytes).toString('hex'),
    offsets: packed.offsets,
    pointers: packed.pointers.map(({ at, tensor, byteOffset }) => [at, tensor, byteOffset]),
    streams: packed.streams,
    values: packed.values.map(({ at, valueAt }) => [at, valueAt]),
    maps: packed.maps.map(({ at, map }) => ({
      at,
      tensor: map.tensor,
      offset: (map.offset ?? 0) * bytesOf(types[map.tensor]!.dtype),
      ...encodeTensorMap(map, types[map.tensor]!.dtype),
    })),
  };
}

/** The one step that a declaration's path stands for. */
async function stepByNames(
  path: string,
  { shape, sizes }: Inferred,
  { tensors }: Recipe,
): Promise<BackwardStep> {
  const other = await loadOperator(path);
  const { inputs, outputs } = tensorNames(other);
  const gradientOf = (name: string, among: string[]) =>
    among.find((own) => new RegExp(`^(d_?|grad_?)${own}$|^${own}_?grad$`, 'i').test(name));
  const ours = (wanted: typeof isInput) =>
    Object.keys(tensors).filter((name) => wanted(tensors[name]!));
  const sourceOf = (name: string) => {
    const output = gradientOf(name, ours(isOutput));
    if (name in tensors || output) return name in tensors ? name : `grad:${output}`;
    return fail(
      'bad-declaration',
      `The backward, ${other.name}, takes ${name}, which is neither a tensor of the forward nor a gradient.`,
      "Name it like the forward's, or dNAME, or make `backward` a function that gives the steps.",
    );
  };
  return {
    operator: path,
    shape: Object.fromEntries(
      Object.entries(shape).filter(
        ([key]) => !sizes[key] && key in { ...other.shapes[0], ...other.optional },
      ),
    ),
    inputs: Object.fromEntries(inputs.map((name) => [name, sourceOf(name)])),
    gradients: Object.fromEntries(
      outputs.flatMap((name) => {
        const input = gradientOf(name, ours(isInput));
        return input ? [[input, name]] : [];
      }),
    ),
  };
}

async function backwardOf(
  operator: Operator,
  inferred: Inferred,
  recipe: Recipe,
): Promise<readonly BackwardStep[] | null> {
  const { backward } = operator;
  if (typeof backward === 'string') return [await stepByNames(backward, inferred, recipe)];
  const steps = callDeclared(operator, 'backward', () => backward?.(inferred.shape));
  const placed = (name: string) =>
    Object.hasOwn(BUILT_IN, name) ? name : resolve(operator.directory, name);
  return steps?.map((step) => ({ ...step, operator: placed(step.operator) })) ?? null;
}

/** Without `compiles` it has no launches, which is enough for tracing. */
export async function planForTorch(
  operator: Operator,
  inferred: Inferred,
  given: Given,
  {
    choice,
    target,
    driverMajor,
    compiles,
  }: { choice: Choice; target: Target; driverMajor?: number; compiles: boolean },
) {
  const shape: Shape = inferred.shape;
  if (choice.kind === 'blocked') failBlocked(operator, shape, target, choice);
  const recipe = recipeOf(operator, choice, shape, target);
  const onCpu = target.arch === 'cpu';
  const compiled =
    compiles && !recipe.python
      ? compileRecipe(recipe, (request) => ({ build: buildFor(request, target, driverMajor) }))
      : [];
  return {
    arch: target.arch,
    smCount: target.smCount,
    shape,
    sizes: Object.keys(inferred.sizes),
    variant: choice.variant,
    knobs: choice.knobs,
    tensors: mapValues(recipe.tensors, (spec, name) => ({
      role: spec.role,
      dtype: spec.dtype,
      shape: logicalShape(spec),
      strides: spec.view?.strides ?? null,
      ...(isOutput(spec) && { follows: followedAxes(operator, inferred, given, name) }),
    })),
    scratch: mapValues(recipe.plan.scratch, (spec, name) => {
      if (spec.init && spec.init !== 'zeros')
        fail(
          'unsupported',
          `The scratch space ${name} has an init, which PyTorch cannot give it.`,
          'Declare it as an input.',
        );
      return { bytes: sizeOf(spec), zeroed: Boolean(spec.zeroed), cleared: spec.init === 'zeros' };
    }),
    backward: await backwardOf(operator, inferred, recipe),
    host: Boolean(recipe.host),
    python: recipe.python ? { file: recipe.source, ...recipe.python } : null,
    launches: compiled.map((one, i) => launchOf(one, i, recipe, target)),
    cpu:
      onCpu && compiled.length
        ? { library: runtimeLibrary(), settings: settingsOf(target, { parallel: true }) }
        : null,
  };
}

export type TorchPlan = Awaited<ReturnType<typeof planForTorch>>;
