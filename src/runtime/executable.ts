/** An executable is a variant or a peer, made ready for one shape on one device. Features take these. */

import { type Candidate, type Recipe, recipeOf, variantNamed } from '../core/candidate.ts';
import type { Scope } from '../core/collections.ts';
import { sum } from '../core/numbers.ts';
import type { Operator, Shape } from '../core/operator.ts';
import type { Plan } from '../core/plan.ts';
import { sizeOf, tensorSpecs } from '../core/tensors.ts';
import type { Habit, LaunchNotice } from '../devices/backend.ts';
import type { Resources } from '../devices/compile/build.ts';
import {
  type Addresses,
  allocateScratch,
  Program,
  type ProgramOptions,
  refusePython,
} from '../devices/program.ts';
import { readText, sha256 } from '../system/files.ts';
import type { Executor } from './executor.ts';
import { PythonVariant } from './python/variant.ts';
import { only, type Task } from './reference.ts';
import { fillInput, type Inputs } from './tensors/inputs.ts';

export interface Executable {
  /** Enqueues one run. */
  run(addresses: Addresses): void;
  scratch: Plan['scratch'];
  deterministic: boolean;
  /** What its last run did beside launching. Only a launcher does anything. */
  habits?(): Habit[];
  /** Set where it runs in a process of its own, so that no graph or profiler mark of ours can hold it. */
  python?: PythonVariant;
}

/** What was built for a candidate. */
export interface BuildFacts {
  compiler: string;
  /** SHA-256 by path. */
  sources: Record<string, string>;
  kernels: (LaunchNotice & { resources: Resources | null })[];
  scratchBytes: number;
}

export interface LoadedCandidate extends Executable {
  recipe: Recipe;
  /** A Python variant has none, and refuses. */
  readonly program: Program;
  /** A launcher's kernels are those of its first run. */
  facts(): BuildFacts;
}

export function taskOf(executor: Executor, operator: Operator, shape: Shape): Task {
  const tensors = only(tensorSpecs(operator, shape), ({ role }) => role !== 'scratch');
  return { executor, operator, shape, tensors };
}

export function loadCandidate(
  { executor, operator, shape }: Task,
  candidate: Candidate,
  options?: ProgramOptions,
): LoadedCandidate {
  const { backend } = executor;
  const recipe = recipeOf(operator, candidate, shape, backend.target);
  const deterministic = variantNamed(operator, candidate.variant).deterministic ?? true;
  const { scratch } = recipe.plan;
  const scratchBytes = sum(Object.values(scratch).map(sizeOf));
  if (recipe.python) {
    const python = new PythonVariant(executor, recipe);
    const { version } = python.python;
    const sources = { [recipe.source]: sha256(readText(recipe.source)) };
    return {
      recipe,
      get program() {
        return refusePython(recipe.python!.name);
      },
      python,
      run: (addresses) => python.run(addresses),
      scratch,
      deterministic,
      facts: () => ({ compiler: version, sources, kernels: [], scratchBytes }),
    };
  }
  const program = new Program(backend, recipe, options);
  const { host, builds } = program;
  let kernels = host
    ? undefined
    : program.launches.map(
        ({ launch: { kernel, grid, block, sharedBytes = 0 }, kernel: { resources } }) => ({
          kernel,
          grid: [...grid],
          block: [...block],
          sharedBytes,
          resources,
        }),
      );
  return {
    recipe,
    program,
    run(addresses) {
      if (kernels) return program.run(addresses);
      kernels = [];
      host!.observe(
        (launch, after) =>
          after || kernels!.push({ ...launch, resources: host!.resourcesOf(launch.kernel) }),
        () => program.run(addresses),
      );
    },
    habits: host?.habits,
    scratch,
    deterministic,
    facts: () => ({
      compiler: builds[0]!.compiler,
      sources: Object.assign({}, ...builds.map(({ sources }) => sources)),
      kernels: kernels ?? [],
      scratchBytes,
    }),
  };
}

/** Gives the scratch space that has an `init` its contents. */
export function fillScratch(
  task: Inputs,
  scratch: Plan['scratch'],
  addresses: Addresses,
  seed = 1,
): void {
  for (const [name, spec] of Object.entries(scratch)) {
    if (spec.init)
      fillInput(
        { ...task, tensors: { ...task.tensors, [name]: { ...spec, role: 'scratch' } } },
        name,
        addresses[name]!,
        seed,
      );
  }
}

/** An executable's scratch space, ready for a run, for as long as `scope` lasts. */
export function scratchFor(task: Task, { scratch }: Executable, scope: Scope): Addresses {
  const addresses = allocateScratch(task.executor.backend, scratch, scope);
  fillScratch(task, scratch, addresses);
  return addresses;
}
