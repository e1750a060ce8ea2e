import { dirname, resolve } from 'node:path';
import type { Recipe } from '../core/candidate.ts';
import { groupBy, mapValues, remember, type Scope, unique } from '../core/collections.ts';
import { bytesOf } from '../core/dtypes.ts';
import { fail } from '../core/errors.ts';
import type { Launch, Plan } from '../core/plan.ts';
import { sizeOf, type TensorType } from '../core/tensors.ts';
import { entryOf, type PackedArguments, packArguments } from './arguments.ts';
import type { Address, Backend, HostEntries, Module } from './backend.ts';
import type { Build, BuildRequest, BuiltKernel } from './compile/build.ts';
import { functionNamed } from './compile/diagnostics.ts';
import { addressOf, alignedBuffer } from './native.ts';
import { textureDescriptors } from './textures.ts';

/** Where each tensor and each piece of scratch space lies. */
export type Addresses = Readonly<Record<string, Address>>;

/** One launch of a recipe, compiled, with its arguments checked and packed. */
export interface CompiledLaunch<M extends { build: Build } = { build: Build }> {
  launch: Launch;
  request: BuildRequest;
  module: M;
  /** The kernel's index in the module. */
  index: number;
  kernel: BuiltKernel;
  packed: PackedArguments;
}

export const typesOf = (recipe: Recipe): Record<string, TensorType> => ({
  ...recipe.tensors,
  ...recipe.plan.scratch,
});

/** The names of a kernel's parameters, where its source can be read for them. */
export function parameterNames(request: BuildRequest, kernel: string): string[] {
  return functionNamed(request, kernel)?.parameters.map(({ name }) => name) ?? [];
}

export const refusePython = (name: string): never =>
  fail(
    'unsupported',
    `${name} is a Python function, and has no launches to compile.`,
    'Choose a CUDA variant with --variant.',
  );

/** One request for each source file and set of defines, with the launches that it serves. */
export function unitsOfRecipe(recipe: Recipe): { request: BuildRequest; launches: Launch[] }[] {
  const { defines, includeDirs, flags, undefine, extraSources, host, plan, python } = recipe;
  if (python) refusePython(python.name);
  const sourceOf = ({ source }: Launch) => resolve(dirname(recipe.source), source ?? recipe.source);
  const unitOf = (launch: Launch) => sourceOf(launch) + JSON.stringify(launch.defines ?? {});
  return [...groupBy(plan.launches, unitOf).values()].map((launches) => ({
    launches,
    request: {
      source: sourceOf(launches[0]!),
      defines: { ...defines, ...launches[0]!.defines },
      includeDirs,
      flags,
      undefine,
      extraSources,
      host,
      entries: unique(launches.map(entryKey)).map((key) => JSON.parse(key)),
    },
  }));
}

const entryKey = (launch: Launch) => JSON.stringify(entryOf(launch));

/** Builds each of a recipe's source files once, for the kernels that the plan launches. */
export function compileRecipe<M extends { build: Build }>(
  recipe: Recipe,
  load: (request: BuildRequest) => M,
): CompiledLaunch<M>[] {
  const { host, plan } = recipe;
  const compiled = new Map<Launch, CompiledLaunch<M>>();
  for (const { request, launches } of unitsOfRecipe(recipe)) {
    const distinct = unique(launches.map(entryKey));
    const module = load(request);
    for (const launch of launches) {
      const index = distinct.indexOf(entryKey(launch));
      const kernel = module.build.kernels[index]!;
      const names = () => parameterNames(request, launch.kernel);
      const packed = packArguments(launch, kernel.signature, typesOf(recipe), names, host);
      compiled.set(launch, { launch, request, module, index, kernel, packed });
    }
  }
  return plan.launches.map((launch) => compiled.get(launch)!);
}

/** Arguments are packed once. A later call rewrites only the addresses that have changed. */
export function bindLaunch(
  backend: Backend,
  compiled: Omit<CompiledLaunch<Module>, 'request' | 'kernel'>,
  types: Record<string, TensorType>,
  first: boolean,
) {
  const { launch, module, index, packed } = compiled;
  const tableAt = Math.ceil(packed.bytes.length / 8) * 8;
  const block = alignedBuffer(tableAt + 8 * packed.offsets.length + 8);
  const base = addressOf(block);
  const store = (at: number, address: number) => {
    block.writeUInt32LE(address % 2 ** 32, at);
    block.writeUInt32LE(Math.floor(address / 2 ** 32), at + 4);
  };
  block.set(packed.bytes);
  for (const [i, offset] of packed.offsets.entries()) store(tableAt + 8 * i, base + offset);
  for (const at of packed.streams) block.writeBigUInt64LE(module.host!.stream, at);
  for (const { at, valueAt } of packed.values) store(at, base + valueAt);

  const patches = [
    ...packed.pointers.map(({ at, tensor, byteOffset }) => ({
      tensor,
      current: -1,
      apply: (address: Address) => store(at, address + byteOffset),
    })),
    ...packed.textures.map(({ at, spec }) => {
      const made = new Map<Address, bigint>();
      const create = (address: Address) =>
        backend.createTexture(...textureDescriptors(spec, types[spec.tensor]!.dtype, address));
      return {
        tensor: spec.tensor,
        current: -1,
        apply: (address: Address) =>
          block.writeBigUInt64LE(
            remember(made, address, () => create(address)),
            at,
          ),
      };
    }),
    ...packed.maps.map(({ at, map }) => {
      const { dtype } = types[map.tensor]!;
      const write = backend.tensorMapper(map, dtype, base + at);
      const skip = (map.offset ?? 0) * bytesOf(dtype);
      return {
        tensor: map.tensor,
        current: -1,
        apply: (address: Address) => write(address + skip),
      };
    }),
  ];
  const cleared = (launch.clear ?? []).map((name) => ({ name, bytes: sizeOf(types[name]!) }));
  const overlap = Boolean(launch.overlap) && !first && cleared.length === 0;
  const enqueue = module.launcher(index, { ...launch, overlap }, block.subarray(tableAt), block);
  return (addresses: Addresses) => {
    for (const patch of patches) {
      const address = addresses[patch.tensor]!;
      if (address === patch.current) continue;
      patch.apply(address);
      patch.current = address;
    }
    for (const { name, bytes } of cleared) backend.fill(addresses[name]!, 0, bytes);
    enqueue();
  };
}

export interface ProgramOptions {
  /** Whether the first launch may overlap whatever ran before the plan, if it declares that it can. */
  chained?: boolean;
  /** Builds it for `Backend.analyse`. */
  analysed?: boolean;
}

/** A recipe loaded on a device, ready to run on any memory of the right sizes. */
export class Program {
  readonly launches: CompiledLaunch[];
  /** Set where the recipe is one call of a host launcher. */
  readonly host: HostEntries | undefined;
  /** Enqueues one launch each. */
  readonly steps: ((addresses: Addresses) => void)[];

  constructor(
    readonly backend: Backend,
    readonly recipe: Recipe,
    { chained = false, analysed = false }: ProgramOptions = {},
  ) {
    const launches = compileRecipe(recipe, (request) =>
      backend.load(analysed ? { ...request, analysed } : request),
    );
    this.host = launches[0]!.module.host;
    this.launches = launches;
    this.steps = launches.map((compiled, i) =>
      bindLaunch(backend, compiled, typesOf(recipe), i === 0 && !chained),
    );
  }

  get builds(): Build[] {
    return unique(this.launches.map(({ module }) => module.build));
  }

  run(addresses: Addresses): void {
    for (const step of this.steps) step(addresses);
  }
}

/** Allocates a plan's scratch space, for as long as `scope` lasts. */
export function allocateScratch(
  backend: Backend,
  scratch: Plan['scratch'],
  scope: Scope,
): Addresses {
  return mapValues(scratch, (spec) => {
    const { address, bytes } = scope.use(backend.allocate(sizeOf(spec)));
    if (spec.zeroed) backend.fill(address, 0, bytes);
    return address;
  });
}
