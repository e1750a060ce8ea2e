/** Finds the shape at which an operator takes the tensors that a caller has. `tensors` is probed, since it is only a function. */
import { type Dtype, isDtype } from '../../../core/dtypes.ts';
import { fail } from '../../../core/errors.ts';
import type { Operator, Shape, TensorSpecs } from '../../../core/operator.ts';
import { resolveShape, shapeDefaults } from '../../../core/shape.ts';
import { logicalShape } from '../../../core/strides.ts';
import { isInput, tensorSpecs } from '../../../core/tensors.ts';

export type Given = Record<string, { dtype: Dtype; shape: number[] }>;
type Axis = [tensor: string, axis: number];

/** PyTorch has no tf32, and hardly any unsigned types: their bits come in signed ones. */
export const holds = (given: Dtype, wanted: Dtype): boolean =>
  given === wanted ||
  (given === 'f32' && wanted === 'tf32') ||
  (/^i(16|32|64)/.test(given) && wanted === given.replace('i', 'u'));

/** Undefined where the declaration cannot take the shape. It is not validated: a probe need not be a whole problem. */
function specsAt(operator: Operator, keys: Partial<Shape>): TensorSpecs | undefined {
  try {
    return operator.tensors({
      ...shapeDefaults(operator),
      ...operator.derive?.(keys),
      ...keys,
    } as Shape);
  } catch {
    return undefined;
  }
}

/** How far the tensors are from the given ones, in all but their extents. */
function misfits(specs: TensorSpecs | undefined, given: Given): number {
  if (!specs) return Number.POSITIVE_INFINITY;
  const absent = Object.keys(specs).filter((name) => isInput(specs[name]!) && !given[name]);
  const wrong = Object.entries(given).map(([name, { dtype, shape }]) =>
    specs[name]
      ? Number(!holds(dtype, specs[name].dtype)) + Number(shape.length !== specs[name].shape.length)
      : 3,
  );
  return wrong.reduce((sum, count) => sum + count, absent.length);
}

/** Dtypes, flags that add tensors, and counts that add axes. */
function settleKinds(operator: Operator, given: Given, keys: Partial<Shape>): Partial<Shape> {
  let best = keys;
  for (const [key, value] of Object.entries(shapeDefaults(operator))) {
    if (key in keys) continue;
    const others = isDtype(value)
      ? Object.values(given).map(({ dtype }) => dtype)
      : typeof value === 'boolean'
        ? [!value]
        : value === 1
          ? [2]
          : [];
    for (const other of others) {
      const tried = { ...best, [key]: other };
      if (misfits(specsAt(operator, tried), given) < misfits(specsAt(operator, best), given))
        best = tried;
    }
  }
  return best;
}

/** For each axis that moves with the key: its step for each 1, or NaN where that is not constant. */
function slopesOf(operator: Operator, shape: Partial<Shape>, key: string): Map<string, number> {
  const value = shape[key] as number;
  const [start, ...moved] = [0, 1, 7].map((by) =>
    specsAt(operator, { ...shape, [key]: value + by }),
  );
  const slopes = new Map<string, number>();
  for (const [name, spec] of Object.entries(start ?? {})) {
    for (const [axis, extent] of spec.shape.entries()) {
      const [near, far] = moved.map((specs) => (specs?.[name]?.shape[axis] ?? Number.NaN) - extent);
      if (near || far) slopes.set(`${axis} ${name}`, far === 7 * near! ? near! : Number.NaN);
    }
  }
  return slopes;
}

const axisOf = (text: string): Axis => [
  text.slice(text.indexOf(' ') + 1),
  Number.parseInt(text, 10),
];

export interface Inferred {
  shape: Shape;
  /** The keys that sizes gave, each with the axis that gave it. */
  sizes: Record<string, Axis>;
}

function solve(operator: Operator, given: Given, keys: Partial<Shape>): Inferred {
  const kinds = settleKinds(operator, given, keys);
  const defaults = shapeDefaults(operator);
  const open = Object.keys(defaults).filter(
    (key) =>
      typeof defaults[key] === 'number' &&
      !(key in keys) &&
      (key in kinds || !(key in (operator.optional ?? {}))),
  );
  // Above 1 throughout, so that no axis comes or goes with a probe.
  const trial = {
    ...kinds,
    ...Object.fromEntries(
      open.map((key) => [key, Math.max(2, (kinds[key] ?? defaults[key]) as number)]),
    ),
  };
  const sizes: Inferred['sizes'] = {};
  for (let found = true; found; ) {
    found = false;
    for (const key of open.filter((own) => !sizes[own])) {
      const others = open
        .filter((own) => own !== key && !sizes[own])
        .map((own) => slopesOf(operator, trial, own));
      const [place, slope] =
        [...slopesOf(operator, trial, key)].find(
          ([own, step]) =>
            step && given[axisOf(own)[0]] && !others.some((slopes) => slopes.has(own)),
        ) ?? [];
      if (!place) continue;
      const [name, axis] = axisOf(place);
      const steps =
        (given[name]!.shape[axis]! - specsAt(operator, trial)![name]!.shape[axis]!) / slope!;
      if (!Number.isInteger(steps)) continue;
      trial[key] = (trial[key] as number) + steps;
      sizes[key] = [name, axis];
      found = true;
    }
  }
  const solved = Object.fromEntries(Object.keys(sizes).map((key) => [key, trial[key]]));
  return { shape: resolveShape(operator, { ...kinds, ...solved }), sizes };
}

export function inferShape(operator: Operator, given: Given, keys: Partial<Shape>): Inferred {
  const refuse = (problem: string, fix: string): never =>
    fail('bad-argument', `${operator.name}: ${problem}.`, fix);
  const empty = Object.keys(given).find((name) => given[name]!.shape.includes(0));
  if (empty) refuse(`${empty} is empty`, 'Sizes start at 1.');
  const strangers = Object.keys(keys).filter((key) => !(key in shapeDefaults(operator)));
  if (strangers.length) resolveShape(operator, keys);
  const inferred = solve(operator, given, keys);
  const specs = tensorSpecs(operator, inferred.shape);
  const names = Object.keys(specs).filter((name) => specs[name]!.role !== 'scratch');
  const unknown = Object.keys(given).find((name) => !names.includes(name));
  if (unknown) refuse(`there is no tensor ${unknown}`, `Its tensors are ${names.join(', ')}.`);
  for (const name of names) {
    const [spec, own] = [specs[name]!, given[name]];
    if (!own && isInput(spec)) refuse(`${name} is missing`, `Pass ${name}=.`);
    if (!own) continue;
    if (!holds(own.dtype, spec.dtype))
      refuse(`${name} must hold ${spec.dtype}, not ${own.dtype}`, `Convert ${name} first.`);
    if (String(own.shape) === String(logicalShape(spec))) continue;
    const unsolved = Object.keys(inferred.shape).filter(
      (key) => !(key in keys) && !inferred.sizes[key],
    );
    refuse(
      `${name} must have the size [${logicalShape(spec).join(', ')}], not [${own.shape.join(', ')}]`,
      `Check it against the other tensors${unsolved.length ? `, or pass by keyword what sizes do not give: ${unsolved.join(', ')}` : ''}.`,
    );
  }
  return inferred;
}

/** For each axis of an output, the given axis that it always equals. With these, PyTorch can keep sizes symbolic. */
export function followedAxes(
  operator: Operator,
  { shape, sizes }: Inferred,
  given: Given,
  output: string,
): (Axis | number | null)[] {
  const slopes = Object.keys(sizes).map((key) => slopesOf(operator, shape, key));
  const specs = specsAt(operator, shape)!;
  return specs[output]!.shape.map((extent, axis) => {
    const own = slopes.map((one) => one.get(`${axis} ${output}`) ?? 0);
    if (own.every((slope) => slope === 0)) return extent;
    const all = Object.entries(given).flatMap(([name, tensor]) =>
      tensor.shape.map((_, i): Axis => [name, i]),
    );
    const follows = ([name, i]: Axis) =>
      given[name]!.shape[i] === extent &&
      slopes.every((one, key) => (one.get(`${i} ${name}`) ?? 0) === own[key]);
    return all.find(follows) ?? null;
  });
}

/** Every tensor that any of the declared shapes, or any one flag, brings in. */
export function tensorNames(operator: Operator): { inputs: string[]; outputs: string[] } {
  const flags = Object.entries(shapeDefaults(operator)).flatMap(([key, value]) =>
    typeof value === 'boolean' ? [{ [key]: !value }] : [],
  );
  const all = [...operator.shapes, ...(operator.checkShapes ?? []), ...flags].flatMap((keys) =>
    Object.entries(specsAt(operator, keys) ?? {}),
  );
  const having = (...roles: string[]) => [
    ...new Set(all.filter(([, { role }]) => roles.includes(role)).map(([name]) => name)),
  ];
  return { inputs: having('in'), outputs: having('out', 'inout') };
}
