import { mapValues } from '../core/collections.ts';
import type { Knobs } from '../core/operator.ts';
import type { Argument, Launch } from '../core/plan.ts';
import { entryOf, packArguments } from './arguments.ts';
import type { Backend, Module } from './backend.ts';
import { type Addresses, bindLaunch } from './program.ts';

/** Utility kernels of one file, loaded once and launched on untyped memory with changing arguments. */
export class KernelSet {
  readonly #module: Module;
  readonly #names: string[];

  /** `kernels` gives each kernel's arguments as far as its last struct, to show the struct's fields. */
  constructor(
    readonly backend: Backend,
    source: string,
    kernels: Record<string, Argument[]>,
    defines: Knobs = {},
  ) {
    this.#names = Object.keys(kernels);
    const entries = Object.entries(kernels).map(([kernel, args]) => entryOf({ kernel, args }));
    this.#module = backend.load({ source, defines, includeDirs: [], flags: [], entries });
  }

  get compiler(): string {
    return this.#module.build.compiler;
  }

  run(launch: Launch, addresses: Addresses): void {
    const module = this.#module;
    const index = this.#names.indexOf(launch.kernel);
    const { signature } = module.build.kernels[index]!;
    const untyped = (slot: (typeof signature.parameters)[number]) =>
      slot.kind.endsWith('pointer') ? { ...slot, dtype: null } : slot;
    const types = mapValues(addresses, () => ({ dtype: 'u8' as const, shape: [1] }));
    const packed = packArguments(
      launch,
      { ...signature, parameters: signature.parameters.map(untyped) },
      types,
      () => [],
    );
    bindLaunch(this.backend, { launch, module, index, packed }, types, true)(addresses);
  }
}
