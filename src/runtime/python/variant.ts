/** A Python function as an executable. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Recipe } from '../../core/candidate.ts';
import { mapValues } from '../../core/collections.ts';
import { isOutput, sizeOf } from '../../core/tensors.ts';
import { type Addresses, typesOf } from '../../devices/program.ts';
import type { Executor } from '../executor.ts';
import { failWith, type Python, pythonFor } from './process.ts';

/** A first call may compile an extension, or autotune. It has so many times the usual limit. */
const COMPILING_PATIENCE = 10;

export class PythonVariant {
  /** A GPU's tensors are shared. The cpu device's are copied through files. */
  readonly sharesMemory: boolean;

  constructor(
    readonly executor: Executor,
    readonly recipe: Recipe,
  ) {
    this.sharesMemory = Boolean(executor.backend.share);
  }

  get python(): Python {
    return pythonFor(this.recipe.source, this.recipe.python!.name, this.executor.backend.torchName);
  }

  #fileOf(tensor: string, label: string): string {
    return join(this.python.folder.path, `${label}-${tensor}.bin`);
  }

  /** What Python needs to call it on these sets. `label` keeps their files apart from others'. */
  offer(sets: Addresses[], label: string) {
    const { recipe } = this;
    return {
      values: recipe.python!.values,
      outputs: Object.keys(recipe.tensors).filter((tensor) => isOutput(recipe.tensors[tensor]!)),
      sets: sets.map((addresses, index) => this.offerSet(addresses, `${label}-${index}`)),
    };
  }

  offerSet(addresses: Addresses, label: string) {
    const { backend } = this.executor;
    backend.synchronize();
    return mapValues(typesOf(this.recipe), (type, tensor) => {
      const [address, bytes] = [addresses[tensor]!, sizeOf(type)];
      const spec = {
        dtype: type.dtype,
        shape: type.shape,
        view: this.recipe.tensors[tensor]?.view,
      };
      if (backend.share) return { ...spec, ...backend.share(address), bytes };
      const file = this.#fileOf(tensor, label);
      writeFileSync(file, backend.read(address, bytes));
      return { ...spec, file };
    });
  }

  takeBack(addresses: Addresses, label: string): void {
    for (const tensor of this.sharesMemory ? [] : Object.keys(typesOf(this.recipe)))
      this.executor.backend.write(addresses[tensor]!, readFileSync(this.#fileOf(tensor, label)));
  }

  /** Returns once the device has finished. */
  run(addresses: Addresses, profiled = false): void {
    const { python, recipe, executor } = this;
    const call = JSON.stringify(recipe.python!.values);
    const first = this.sharesMemory && !python.warm.has(call);
    const request = { do: 'run', first, profiled, ...this.offer([addresses], 'run') };
    const ask = () => python.ask<Record<string, string>>(request);
    const overruns = Object.entries(
      first ? executor.watch(ask, COMPILING_PATIENCE, 'The first call') : ask(),
    );
    python.warm.add(call);
    if (overruns.length)
      failWith(
        overruns.map(([tensor, where]) => ({
          kind: 'out-of-bounds',
          tensor,
          message: `Wrote ${where} of ${tensor}.`,
        })),
      );
    this.takeBack(addresses, 'run-0');
  }
}
