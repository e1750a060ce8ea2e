import { type Candidate, recipeOf, variantNamed } from '../core/candidate.ts';
import { sum } from '../core/numbers.ts';
import type { Operator, Shape } from '../core/operator.ts';
import type { Plan } from '../core/plan.ts';
import { sizeOf, tensorSpecs } from '../core/tensors.ts';
import type { Resources } from '../devices/compile/build.ts';
import type { Addresses } from '../devices/program.ts';
import { Program } from '../devices/program.ts';
import type { Executor } from './executor.ts';
import { only, type Task } from './reference.ts';

/** Anything that fills a task's outputs: a plan, or a peer. */
export interface Executable {
  run(addresses: Addresses): void;
  scratch: Plan['scratch'];
  deterministic: boolean;
}

export function taskOf(executor: Executor, operator: Operator, shape: Shape): Task {
  const tensors = only(tensorSpecs(operator, shape), ({ role }) => role !== 'scratch');
  return { executor, operator, shape, tensors };
}

export interface LoadedCandidate extends Executable {
  program: Program;
}

export function loadCandidate(
  { executor, operator, shape }: Task,
  candidate: Candidate,
  chained = false,
): LoadedCandidate {
  const program = new Program(
    executor.backend,
    recipeOf(operator, candidate, shape, executor.backend.target),
    chained,
  );
  return {
    program,
    run: (addresses) => program.run(addresses),
    scratch: program.recipe.plan.scratch,
    deterministic: variantNamed(operator, candidate.variant).deterministic ?? true,
  };
}

/** What was built for a candidate. */
export interface BuildFacts {
  compiler: string;
  /** SHA-256 by path. */
  sources: Record<string, string>;
  kernels: {
    kernel: string;
    grid: number[];
    block: number[];
    sharedBytes: number;
    resources: Resources | null;
  }[];
  scratchBytes: number;
}

export function buildFacts(program: Program): BuildFacts {
  return {
    compiler: program.builds[0]!.compiler,
    sources: Object.assign({}, ...program.builds.map(({ sources }) => sources)),
    kernels: program.launches.map(({ launch, kernel }) => ({
      kernel: launch.kernel,
      grid: [...launch.grid],
      block: [...launch.block],
      sharedBytes: launch.sharedBytes ?? 0,
      resources: kernel.resources,
    })),
    scratchBytes: sum(Object.values(program.recipe.plan.scratch).map(sizeOf)),
  };
}
