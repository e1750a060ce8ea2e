/** Makes one operator's launches part of another's plan. */
import { completeKnobs, rankedVariants, recipeOf, whyNot } from '../core/candidate.ts';
import { mapValues } from '../core/collections.ts';
import { product } from '../core/numbers.ts';
import type { Knobs, Operator, OperatorDefinition, Shape, TensorSpecs } from '../core/operator.ts';
import {
  type Argument,
  at,
  type Launch,
  type Plan,
  type PlanResult,
  type ScratchSpec,
  type TensorMapSpec,
  tensorMap,
} from '../core/plan.ts';
import { resolveShape } from '../core/shape.ts';
import type { Target } from '../core/tiers.ts';

/** For each of its tensors: one of ours, or that and an offset in elements. Others keep their names. */
export type Places = Record<string, string | [tensor: string, offset: number]>;

function moved(argument: Argument, placeOf: (name: string) => [string, number]): Argument {
  if (typeof argument === 'string') return at(...placeOf(argument));
  if (typeof argument !== 'object' || argument === null) return argument;
  if (Array.isArray(argument)) return argument.map((one) => moved(one, placeOf));
  if (!('$at' in argument || '$tensorMap' in argument))
    return mapValues(argument as Record<string, Argument>, (one) => moved(one, placeOf));
  const own = Object.values(argument)[0] as TensorMapSpec;
  const [tensor, start] = placeOf(own.tensor);
  const offset = start + (own.offset ?? 0);
  return '$at' in argument ? at(tensor, offset) : tensorMap({ ...own, tensor, offset });
}

/** A plan that is put together from parts. Parts run in turn, so they share scratch space of one name. */
export class Composition {
  readonly launches: Launch[] = [];
  readonly scratch: Record<string, ScratchSpec> = {};

  constructor(readonly target: Target) {}

  /** `source` and `defines` are those of the part's variant. `folder` is its operator's. */
  addPlan(
    result: PlanResult,
    folder: string,
    source: string,
    defines: Knobs,
    places: Places,
  ): void {
    const { launches, scratch = {} } = 'launches' in result ? result : { launches: result };
    const shared = (name: string) => `${name}_${scratch[name]!.dtype}`;
    const placeOf = (name: string): [string, number] => {
      const place = name in scratch ? shared(name) : (places[name] ?? name);
      return typeof place === 'string' ? [place, 0] : place;
    };
    for (const [name, spec] of Object.entries(scratch)) {
      const most = Math.max(product(spec.shape), this.scratch[shared(name)]?.shape[0] ?? 0);
      this.scratch[shared(name)] = { ...spec, shape: [most] };
    }
    for (const launch of launches) {
      this.launches.push({
        ...launch,
        source: `../${folder}/${launch.source ?? source}`,
        defines: { ...defines, ...launch.defines },
        args: launch.args.map((argument) => moved(argument, placeOf)),
        ...(launch.clear && { clear: launch.clear.map((name) => placeOf(name)[0]) }),
      });
    }
  }

  /** Adds the first variant of a built-in that is preferred here, with the knobs that it suggests. */
  add<S extends Shape>(
    definition: OperatorDefinition<S, TensorSpecs>,
    keys: Partial<S>,
    places: Places,
  ): void {
    const operator = definition as unknown as Operator;
    const shape = resolveShape(operator, keys as Partial<Shape>);
    for (const variant of rankedVariants(operator, shape, this.target)) {
      const candidate = { variant, knobs: completeKnobs(operator, variant, shape, this.target) };
      if (whyNot(operator, candidate, shape, this.target)) continue;
      const { plan, source, defines } = recipeOf(operator, candidate, shape, this.target);
      this.addPlan(plan, operator.name, source, defines, places);
      return;
    }
    throw new Error(`no variant of ${operator.name} can run its part`);
  }

  get plan(): Plan {
    return { launches: this.launches, scratch: this.scratch };
  }
}
