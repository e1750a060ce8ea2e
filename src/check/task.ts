import { type Candidate, recipeOf, variantNamed } from '../core/candidate.ts';
import type { Operator, Shape } from '../core/operator.ts';
import { tensorSpecs } from '../core/tensors.ts';
import { Program } from '../devices/program.ts';
import type { Subject } from './checker.ts';
import { only, type Task } from './reference.ts';
import type { Station } from './station.ts';

export function taskOf(station: Station, operator: Operator, shape: Shape): Task {
  const tensors = only(tensorSpecs(operator, shape), ({ role }) => role !== 'scratch');
  return { station, operator, shape, tensors };
}

export interface LoadedCandidate extends Subject {
  program: Program;
}

export function loadCandidate(
  { station, operator, shape }: Task,
  candidate: Candidate,
  chained = false,
): LoadedCandidate {
  const program = new Program(
    station.backend,
    recipeOf(operator, candidate, shape, station.backend.target),
    chained,
  );
  return {
    program,
    run: (addresses) => program.run(addresses),
    scratch: program.recipe.plan.scratch,
    deterministic: variantNamed(operator, candidate.variant).deterministic ?? true,
  };
}
