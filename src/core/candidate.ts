import { mapValues } from './collections.ts';
import { pick } from './errors.ts';
import { product } from './numbers.ts';
import type { Knobs, Operator, Shape, TensorSpecs, Variant } from './operator.ts';
import { type Launch, leavesOf, type Plan, type PlanResult, tensorsOf, xyz } from './plan.ts';
import {
  badDeclaration,
  callDeclared,
  checkFields,
  checkTensorType,
  tensorSpecs,
} from './tensors.ts';
import type { Target } from './tiers.ts';

/** One way to run a shape: a variant with a value for every knob. */
export interface Candidate {
  variant: string;
  knobs: Knobs;
}

/** Everything needed to compile and run a candidate on one shape. Plain data. */
export interface Recipe {
  source: string;
  defines: Knobs;
  includeDirs: readonly string[];
  flags: readonly string[];
  undefine?: readonly string[];
  extraSources?: readonly string[];
  /** Whether the plan is one call of a host launcher. */
  host?: boolean;
  /** Set where it is one call of a Python function in `source`, with these values by keyword. */
  python?: { name: string; values: Knobs };
  tensors: TensorSpecs;
  plan: Plan;
}

export const variantNamed = (operator: Operator, name: string): Variant =>
  pick(operator.variants, name, `variant of ${operator.name}`);

const asReason = (verdict: boolean | string | undefined, fallback: string): string | null =>
  typeof verdict === 'string' ? verdict : verdict === false ? fallback : null;

/** Why the variant cannot run this shape with any knobs; null if it can. */
export function whyUnsupported(operator: Operator, name: string, shape: Shape, target: Target) {
  const variant = variantNamed(operator, name);
  const field = `variants.${name}.supports`;
  const verdict = callDeclared(operator, field, () => variant.supports?.(shape, target));
  return asReason(verdict, 'does not support this shape or device');
}

/** Why the candidate cannot run this shape on the target; null if it can. */
export function whyNot(operator: Operator, candidate: Candidate, shape: Shape, target: Target) {
  const { variant: name, knobs } = candidate;
  const unsupported = whyUnsupported(operator, name, shape, target);
  if (unsupported) return unsupported;
  const verdict = callDeclared(operator, `variants.${name}.constraint`, () =>
    variantNamed(operator, name).constraint?.(knobs, shape, target),
  );
  return (
    asReason(verdict, 'its constraint rules these knobs out') ??
    beyondLimits(recipeOf(operator, candidate, shape, target).plan, target)
  );
}

/** The variants' names, in the order in which they are tried where no rule chooses. */
export function rankedVariants(operator: Operator, shape: Shape, target: Target): string[] {
  const rank = (name: string) => {
    const { baseline, preferred, python } = operator.variants[name]!;
    if (baseline) return 3;
    // Only CUDA can be inspected, exported or called from the library.
    if (python) return 2;
    if (!preferred) return 0;
    if (whyUnsupported(operator, name, shape, target)) return 1;
    return callDeclared(operator, `${name}.preferred`, () => preferred(shape, target)) ? 0 : 1;
  };
  return Object.keys(operator.variants).sort((a, b) => rank(a) - rank(b));
}

/** The variant's defaults, then its suggestion for the shape, then `given`. */
export function completeKnobs(
  operator: Operator,
  name: string,
  shape: Shape,
  target: Target,
  given: Knobs = {},
): Knobs {
  const variant = variantNamed(operator, name);
  const defaults = mapValues(variant.knobs ?? {}, (values) => values[0]!);
  if (whyUnsupported(operator, name, shape, target)) return { ...defaults, ...given };
  const field = `variants.${name}.suggest`;
  const suggested = callDeclared(operator, field, () => variant.suggest?.(shape, target, given));
  return { ...defaults, ...suggested, ...given };
}

/** The hardware limit that a plan breaks, if any. */
export function beyondLimits(plan: Pick<Plan, 'launches'>, target: Target): string | null {
  for (const { kernel, grid, block, cluster, sharedBytes = 0 } of plan.launches) {
    const [x, y, z] = xyz(grid);
    if (product(block) > 1024 || xyz(block)[2] > 64) {
      return `${kernel} asks for a block of [${block.join(', ')}]; the limit is 1024 threads, 64 along z`;
    }
    if (x >= 2 ** 31 || y > 65535 || z > 65535) {
      return `${kernel} asks for a grid of [${grid.join(', ')}]; y and z are limited to 65535`;
    }
    if (sharedBytes > target.sharedBytesPerBlock) {
      return `${kernel} needs ${sharedBytes} bytes of shared memory; ${target.arch} has ${target.sharedBytesPerBlock}`;
    }
    if (product(cluster ?? []) > 1 && target.capability < 90)
      return `${kernel} needs clusters (sm_90)`;
  }
  return null;
}

export const CPP_NAME = /^[\w:][\w:<>,\s*&()[\]+.-]*$/;

const LAUNCH_FIELDS = [
  'kernel',
  'grid',
  'block',
  'args',
  'sharedBytes',
  'cluster',
  'clear',
  'overlap',
  'source',
  'defines',
];

function checkLaunch(operator: Operator, field: string, launch: Launch, tensors: string[]): void {
  const refuse = (part: string, problem: string) => badDeclaration(operator, field + part, problem);
  if (typeof launch?.kernel !== 'string' || !CPP_NAME.test(launch.kernel)) {
    refuse('.kernel', 'must be the name of a kernel');
  }
  const unknown = Object.keys(launch).find((key) => !LAUNCH_FIELDS.includes(key));
  if (unknown) refuse(`.${unknown}`, `is not a field of a launch (${LAUNCH_FIELDS.join(', ')})`);
  for (const key of ['grid', 'block', 'cluster'] as const) {
    const dims = launch[key] ?? (key === 'cluster' ? [1] : []);
    const whole = Array.isArray(dims) && dims.every((size) => Number.isInteger(size) && size >= 1);
    if (!whole || dims.length < 1 || dims.length > 3) {
      refuse(
        `.${key}`,
        `must list one to three whole numbers from 1 up, not ${JSON.stringify(launch[key])}`,
      );
    }
  }
  const { sharedBytes = 0 } = launch;
  if (!Number.isInteger(sharedBytes) || sharedBytes < 0)
    refuse('.sharedBytes', 'must be a whole number');
  if (!Array.isArray(launch.args)) refuse('.args', 'must be a list');
  for (const [index, argument] of launch.args.entries()) {
    for (const { path, leaf } of leavesOf(argument)) {
      if (!/^(\.[A-Za-z_]\w*|\[\d+\])*$/.test(path))
        refuse(`.args[${index}]`, `has no C++ member ${path}`);
      if (leaf.kind === 'scalar' && !['number', 'bigint', 'boolean'].includes(typeof leaf.value)) {
        refuse(`.args[${index}]${path}`, `is ${typeof leaf.value}`);
      }
    }
  }
  const stranger = tensorsOf(launch).find((name) => !tensors.includes(name));
  if (stranger !== undefined) {
    refuse('.args', `names the tensor "${stranger}", but the tensors are ${tensors.join(', ')}`);
  }
}

/** Validates what a plan function returned. `field` names that function in errors. */
export function checkPlan(
  operator: Operator,
  field: string,
  result: PlanResult,
  tensors: TensorSpecs,
): Plan {
  const given = (Array.isArray(result) ? { launches: result } : (result ?? {})) as Partial<Plan>;
  const { launches, scratch = {} } = given;
  if (!Array.isArray(launches) || launches.length === 0) {
    badDeclaration(operator, field, 'must return a list of one or more launches');
  }
  checkFields(operator, `${field}()`, given, ['launches', 'scratch']);
  for (const [name, spec] of Object.entries(scratch)) {
    checkFields(operator, `${field}().scratch.${name}`, spec, ['dtype', 'shape', 'zeroed', 'init']);
    checkTensorType(operator, `${field}().scratch.${name}`, spec);
    if (name in tensors)
      badDeclaration(operator, `${field}().scratch.${name}`, 'is already a tensor');
  }
  const names = [...Object.keys(tensors), ...Object.keys(scratch)];
  for (const [index, launch] of launches.entries()) {
    checkLaunch(operator, `${field}()[${index}]`, launch, names);
  }
  return { launches, scratch };
}

/** Plans a candidate. Tensors declared with the role `scratch` move into the plan. */
export function recipeOf(
  operator: Operator,
  candidate: Candidate,
  shape: Shape,
  target: Target,
): Recipe {
  const variant = variantNamed(operator, candidate.variant);
  const field = `variants.${candidate.variant}`;
  const declared = tensorSpecs(operator, shape);
  const planner = `${field}.${variant.launcher ? 'args' : 'plan'}`;
  const result = callDeclared(operator, planner, () =>
    variant.plan(shape, candidate.knobs, target),
  );
  const defines = callDeclared(operator, `${field}.defines`, () =>
    variant.defines?.(shape, candidate.knobs, target),
  );
  return {
    source: variant.source,
    defines: { ...defines, ...operator.overrides?.defines, ...candidate.knobs },
    includeDirs: variant.includeDirs ?? [],
    flags: variant.flags ?? [],
    ...(variant.undefine && { undefine: variant.undefine }),
    ...(variant.extraSources && { extraSources: variant.extraSources }),
    ...(variant.launcher && { host: true }),
    ...(variant.python && {
      python: {
        name: variant.python.split(':').at(-1)!,
        values: { ...shape, ...defines, ...candidate.knobs },
      },
    }),
    ...separateScratch(declared, checkPlan(operator, planner, result, declared)),
  };
}

export function separateScratch(
  declared: TensorSpecs,
  plan: Plan,
): Pick<Recipe, 'tensors' | 'plan'> {
  const tensors: TensorSpecs = {};
  const scratch = { ...plan.scratch };
  for (const [name, spec] of Object.entries(declared)) {
    if (spec.role !== 'scratch') tensors[name] = spec;
    else {
      const { dtype, shape, init } = spec;
      scratch[name] = {
        dtype,
        shape,
        ...(init && init !== 'zeros' ? { init } : { zeroed: init === 'zeros' }),
      };
    }
  }
  return { tensors, plan: { launches: plan.launches, scratch } };
}
