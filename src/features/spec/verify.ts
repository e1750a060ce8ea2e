import { minBy } from '../../core/collections.ts';
import type { Operator, Value } from '../../core/operator.ts';
import { shapeDefaults } from '../../core/shape.ts';
import { TIERS } from '../../core/tiers.ts';
import { whyIllegal } from '../../runtime/dispatch/dispatch.ts';
import type { Condition } from '../../runtime/dispatch/spec-schema.ts';
import {
  holds,
  type ParsedSpec,
  type Rule,
  type SpecProblem,
} from '../../runtime/dispatch/specs.ts';
import { whyStale } from '../../runtime/dispatch/staleness.ts';

const HARDWARE_KEYS = ['operator', 'arch', 'tier', 'gpu'];

const valuesOf = (condition: Condition | undefined): Value[] | null =>
  Array.isArray(condition)
    ? condition
    : typeof condition === 'object' || condition === undefined
      ? null
      : [condition];

/** Whether everything that `inner` accepts, `outer` accepts too. */
function covers(outer: Condition, inner: Condition | undefined): boolean {
  if (inner !== undefined && typeof inner !== 'object') return holds(outer, inner);
  const values = valuesOf(inner);
  if (values) return values.every((value) => holds(outer, value));
  if (inner === undefined || valuesOf(outer)) return false;
  const [wide, narrow] = [outer, inner] as { min?: number; max?: number; multipleOf?: number }[];
  return (
    (wide!.min === undefined || narrow!.min! >= wide!.min) &&
    (wide!.max === undefined || narrow!.max! <= wide!.max) &&
    (wide!.multipleOf === undefined || narrow!.multipleOf! % wide!.multipleOf === 0)
  );
}

/** Tests rules against `later`. Every pair of rules meets here, so what can be is worked out once. */
function shadowTest(later: Rule): (earlier: Entered) => boolean {
  const arch = valuesOf(later.match.tier)?.map((tier) => TIERS[tier as string]?.target.arch ?? '');
  const implied: Rule['match'] = { ...(arch && { arch }), ...later.match };
  const shapeKeys = Object.keys(later.match).filter((key) => !HARDWARE_KEYS.includes(key));
  return ({ rule, conditions }) =>
    conditions.every(
      ({ key, condition }) => condition === implied[key] || covers(condition, implied[key]),
    ) &&
    (!rule.exact || (Boolean(later.exact) && shapeKeys.every((key) => key in rule.match)));
}

/** Its conditions come with the sizes first, since those tell most rules apart. */
function entered(rule: Rule) {
  const conditions = Object.entries(rule.match).map(([key, condition]) => ({ key, condition }));
  const rank = ({ condition }: (typeof conditions)[number]) =>
    Number(typeof condition === 'string');
  return { rule, conditions: conditions.sort((a, b) => rank(a) - rank(b)) };
}
type Entered = ReturnType<typeof entered>;

type Finding = [severity: SpecProblem['severity'], kind: string, path: string[], message: string];

function* hardwareFindings({ match }: Rule): Iterable<Finding> {
  for (const tier of valuesOf(match.tier) ?? []) {
    if (!Object.hasOwn(TIERS, String(tier)))
      yield [
        'error',
        'illegal-value',
        ['match', 'tier'],
        `unknown tier ${tier} (there are ${Object.keys(TIERS).join(', ')})`,
      ];
  }
  for (const arch of valuesOf(match.arch) ?? []) {
    if (!/^(cpu|sm_\d{2,3}a?)$/.test(String(arch)))
      yield [
        'error',
        'illegal-value',
        ['match', 'arch'],
        `arch must look like sm_90, or be cpu, not ${arch}`,
      ];
  }
  for (const [key, condition] of Object.entries(match)) {
    const { min, max } = condition as { min?: number; max?: number };
    if (min! > max!)
      yield ['error', 'illegal-value', ['match', key], `${key} can never match: min is above max`];
  }
}

function* operatorFindings(rule: Rule, operator: Operator): Iterable<Finding> {
  const defaults = shapeDefaults(operator);
  for (const [key, condition] of Object.entries(rule.match)) {
    if (HARDWARE_KEYS.includes(key)) continue;
    if (!Object.hasOwn(defaults, key)) {
      yield [
        'error',
        'unknown-key',
        ['match', key],
        `${operator.name} has no shape key ${key} (it has ${Object.keys(defaults).join(', ')})`,
      ];
      continue;
    }
    for (const value of valuesOf(condition) ?? [0]) {
      const problem =
        typeof value !== typeof defaults[key]
          ? `${key} is a ${typeof defaults[key]}`
          : typeof value === 'string'
            ? operator.validate?.({ ...defaults, [key]: value })
            : undefined;
      if (problem?.startsWith(`${key} `)) yield ['error', 'illegal-value', ['match', key], problem];
    }
  }
  if (!Object.hasOwn(operator.variants, rule.variant)) {
    yield [
      'error',
      'unknown-variant',
      ['variant'],
      `${operator.name} has no variant ${rule.variant} (it has ${Object.keys(operator.variants).join(', ')})`,
    ];
    return;
  }
  const variant = operator.variants[rule.variant]!;
  for (const [knob, value] of Object.entries(rule.knobs)) {
    const problem = whyIllegal(rule.variant, variant, { [knob]: value }, rule.tuned?.unlisted);
    if (problem)
      yield [
        'error',
        Object.hasOwn(variant.knobs ?? {}, knob) ? 'illegal-value' : 'unknown-knob',
        ['knobs', knob],
        problem,
      ];
  }
  for (const reason of whyStale(rule, variant))
    yield ['warning', 'stale', ['tuned'], `it is stale: ${reason}`];
}

/** Everything wrong with a spec. `before` are the rules of files that take precedence over it. */
export function verifySpec(
  { yaml, rules, problems }: ParsedSpec,
  operators: Operator[],
  before: Rule[],
): SpecProblem[] {
  const earlier = before.map(entered);
  const own = rules.flatMap((rule, index) => {
    const names = valuesOf(rule.match.operator);
    const findings = [...hardwareFindings(rule)];
    for (const name of names ?? []) {
      const operator = operators.find((known) => known.name === name);
      if (operator) findings.push(...operatorFindings(rule, operator));
      else
        findings.push([
          'error',
          'unknown-operator',
          ['match', 'operator'],
          `unknown operator ${name} (for your own, add --operator FILE)`,
        ]);
    }
    // A rule that names no operator need only suit one.
    if (!names)
      findings.push(
        ...minBy(
          operators.map((operator) => [...operatorFindings(rule, operator)]),
          (found) =>
            found.length + 9 * Number(found.some(([, kind]) => kind === 'unknown-variant')),
        )!,
      );
    const shadow = earlier.find(shadowTest(rule))?.rule;
    earlier.push(entered(rule));
    if (shadow)
      findings.push([
        'warning',
        'shadowed',
        [],
        `it is shadowed by ${shadow.name} (${shadow.file}:${shadow.line}), which matches all that it does`,
      ]);
    return findings.map(([severity, kind, path, message]) => ({
      severity,
      kind,
      file: rule.file,
      line: yaml.lineOf(['rules', index, ...path]),
      message: `rule ${rule.name}: ${message}`,
    }));
  });
  return [...problems, ...own];
}
