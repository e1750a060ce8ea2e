import { capabilitiesOf } from './capabilities.ts';
import { fail } from './errors.ts';
import type { OperatorDefinition, Shape, Value } from './operator.ts';
import type { Target } from './tiers.ts';

type ShapeRules = Pick<OperatorDefinition, 'name' | 'shapes' | 'optional' | 'derive' | 'validate'>;

const NUMBER = /^[-+]?(\d[\d_]*\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** Reads `4096`, `1e6`, `2^24`, `true` or a word. */
export function parseValue(text: string): Value {
  if (text === 'true' || text === 'false') return text === 'true';
  const power = /^(\d+)(?:\^|\*\*)(\d+)$/.exec(text);
  if (power) return Number(power[1]) ** Number(power[2]);
  return NUMBER.test(text) ? Number(text.replaceAll('_', '')) : text;
}

/** Reads `k=v,k=v`, as `--shape` and `--knob` take it. */
export function parsePairs(text: string, what = 'shape'): Shape {
  const code = what === 'shape' ? 'bad-shape' : 'usage';
  const pairs = new Map<string, Value>();
  for (const part of text.split(',').filter((piece) => piece.trim())) {
    const [, key, value] = /^\s*([A-Za-z_]\w*)\s*=\s*([^=\s]+)\s*$/.exec(part) ?? [];
    if (!key || !value) {
      const fix = 'Write key=value pairs with commas between them, and no commas inside numbers.';
      fail(code, `Cannot read "${part.trim()}" in the ${what} "${text}".`, fix);
    }
    if (pairs.has(key)) fail(code, `The ${what} "${text}" gives ${key} twice.`, 'Give it once.');
    pairs.set(key, parseValue(value));
  }
  return Object.fromEntries(pairs);
}

export const formatPairs = (pairs: Readonly<Shape>): string =>
  Object.entries(pairs)
    .map(([key, value]) => `${key}=${value}`)
    .join(',');

/** Every key of an operator's shapes, with its default. */
export const shapeDefaults = (operator: ShapeRules): Shape =>
  ({ ...operator.shapes[0], ...operator.optional, ...operator.shapes[0] }) as Shape;

/** The shape as it is shown and stored: optional keys at their defaults are left out. */
export function briefShape(operator: ShapeRules, shape: Shape): Shape {
  return Object.fromEntries(
    Object.entries(shape).filter(([key, value]) => operator.optional?.[key] !== value),
  );
}

/** Fills in omitted keys, and refuses unknown keys and impossible values. */
export function resolveShape(operator: ShapeRules, partial: Partial<Shape>): Shape {
  const defaults = shapeDefaults(operator);
  const refuse = (problem: string): never =>
    fail(
      'bad-shape',
      `Bad shape for ${operator.name}: ${problem}.`,
      `The keys are ${Object.keys(defaults).join(', ')}; for example --shape ${formatPairs(briefShape(operator, defaults))}.`,
    );
  const given: Shape = {};
  for (const [key, value] of Object.entries(partial)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(defaults, key)) refuse(`there is no key "${key}"`);
    const type = typeof defaults[key];
    given[key] = type === 'boolean' && (value === 0 || value === 1) ? value === 1 : value;
    if (typeof given[key] !== type || (type === 'number' && !Number.isFinite(value))) {
      const wanted = { boolean: 'true or false', number: 'a number' }[type as string] ?? 'a word';
      refuse(`${key} must be ${wanted}, not "${value}"`);
    }
  }
  const shape = { ...defaults, ...operator.derive?.(given), ...given } as Shape;
  const problem = operator.validate?.(shape);
  return problem ? refuse(problem) : shape;
}

/** The shapes to run when none are asked for. */
export function standardShapes(operator: OperatorDefinition, target: Target): Partial<Shape>[] {
  return [...((!capabilitiesOf(target).gpuTimes && operator.cpuShapes) || operator.shapes)];
}

/** For `validate`: names the first of these keys that is not a whole number from `least` up. */
export function wholeNumbers<S extends Shape>(
  shape: S,
  keys: readonly (keyof S & string)[],
  least = 1,
  most = 2 ** 31 - 1,
): string | undefined {
  const bad = keys.find((key) => {
    const value = shape[key] as number;
    return !Number.isInteger(value) || value < least || value > most;
  });
  return bad && `${bad} must be a whole number from ${least} to ${most}, not ${shape[bad]}`;
}

/** For `validate`: says so if the key's value is not among `allowed`. */
export function oneOf<S extends Shape>(
  shape: S,
  key: keyof S & string,
  allowed: readonly Value[],
): string | undefined {
  if (allowed.includes(shape[key]!)) return undefined;
  return `${key} must be one of ${allowed.join(', ')}, not "${shape[key]}"`;
}
