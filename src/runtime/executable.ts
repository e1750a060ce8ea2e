/** An executable is a variant or a peer, made ready for one shape on one device. Features take these. */

import { type Candidate, recipeOf, variantNamed } from '../core/candidate.ts';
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
} from '../devices/program.ts';
import type { Executor } from './executor.ts';
import { only, type Task } from './reference.ts';
import { fillInput, type Inputs } from './tensors/inputs.ts';

export interface Executable {
  /** Enqueues one run. */
  run(addresses: Addresses): void;
  scratch: Plan['scratch'];
  deterministic: boolean;
  /** What its last run did beside launching. Only a launcher does anything. */
  habits?(): Habit[];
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
  program: Program;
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
  const program = new Program(
    backend,
    recipeOf(operator, candidate, shape, backend.target),
    options,
  );
  const { host, builds, recipe } = program;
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
    scratch: recipe.plan.scratch,
    deterministic: variantNamed(operator, candidate.variant).deterministic ?? true,
    facts: () => ({
      compiler: builds[0]!.compiler,
      sources: Object.assign({}, ...builds.map(({ sources }) => sources)),
      kernels: kernels ?? [],
      scratchBytes: sum(Object.values(recipe.plan.scratch).map(sizeOf)),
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
