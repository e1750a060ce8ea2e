import { delimiter, join, resolve } from 'node:path';
import { lazy } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import type { Operator, Shape, Value } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { readYaml, type YamlFile } from '../../formats/yaml.ts';
import { listFolder } from '../../system/files.ts';
import { packageFile, shortPath } from '../../system/paths.ts';
import { type Condition, type RuleText, specSchema } from './spec-schema.ts';

export interface Rule extends RuleText {
  name: string;
  origin: 'user' | 'default';
  file: string;
  line: number;
}

export interface SpecProblem {
  severity: 'error' | 'warning';
  kind: string;
  file: string;
  line: number;
  message: string;
}

export interface ParsedSpec {
  yaml: YamlFile;
  /** Empty when the file has problems of form. */
  rules: Rule[];
  problems: SpecProblem[];
}

export function parseSpec(path: string, origin: Rule['origin']): ParsedSpec {
  const yaml = readYaml(path, 'bad-spec');
  const file =
    origin === 'default' ? `kernelwright/specs/${path.split(/[\\/]/).at(-1)}` : shortPath(path);
  const parsed = specSchema.safeParse(yaml.value);
  const problems = (parsed.error?.issues ?? []).map((issue): SpecProblem => {
    const at = issue.code === 'unrecognized_keys' ? [...issue.path, issue.keys[0]!] : issue.path;
    const message = `${issue.path.join('.') || 'the spec'}: ${issue.message}`;
    return { severity: 'error', kind: 'malformed', file, line: yaml.lineOf(at), message };
  });
  const rules = (parsed.data?.rules ?? []).map((rule, i) => ({
    ...rule,
    name: rule.name ?? `rule-${i + 1}`,
    origin,
    file,
    line: yaml.lineOf(['rules', i]),
  }));
  return { yaml, rules, problems };
}

export function readSpec(path: string, origin: Rule['origin'] = 'user'): ParsedSpec {
  const spec = parseSpec(path, origin);
  const [first] = spec.problems;
  if (first)
    fail(
      'bad-spec',
      `${first.file}:${first.line}: ${first.message}.`,
      `Correct it. \`kw spec verify ${first.file}\` lists every problem.`,
    );
  return spec;
}

const defaultRules = lazy(() =>
  listFolder(packageFile('specs')).flatMap(
    (name) => readSpec(join(packageFile('specs'), name), 'default').rules,
  ),
);

export interface SpecOptions {
  /** Spec files, in order of precedence. Those in KW_SPECS follow them. */
  specs?: readonly string[];
  /** Whether the shipped specs come last. Default: true. */
  defaultSpecs?: boolean;
}

/** Every rule in force, first to last. */
export function linkSpecs({ specs = [], defaultSpecs = true }: SpecOptions): Rule[] {
  const paths = [...specs, ...(process.env.KW_SPECS ?? '').split(delimiter).filter(Boolean)];
  const own = [...new Set(paths.map((path) => resolve(path)))].flatMap(
    (path) => readSpec(path).rules,
  );
  return [...own, ...(defaultSpecs ? defaultRules() : [])];
}

export function holds(condition: Condition, value: Value | null | undefined): boolean {
  if (Array.isArray(condition)) return condition.includes(value as Value);
  if (typeof condition !== 'object') return condition === value;
  const { min = Number.NEGATIVE_INFINITY, max = Number.POSITIVE_INFINITY, multipleOf } = condition;
  return (
    typeof value === 'number' &&
    value >= min &&
    value <= max &&
    (!multipleOf || value % multipleOf === 0)
  );
}

export function describeCondition(condition: Condition): string {
  if (Array.isArray(condition)) return `one of ${condition.join(', ')}`;
  if (typeof condition !== 'object') return String(condition);
  const words = { min: 'at least', max: 'at most', multipleOf: 'a multiple of' };
  return (
    Object.entries(condition)
      .map(([key, bound]) => `${words[key as 'min']} ${bound}`)
      .join(' and ') || 'a number'
  );
}

/** The first condition that fails, in words; null when the rule matches. */
export function mismatchOf(
  rule: RuleText,
  operator: Operator,
  shape: Shape,
  target: Target,
  gpu?: string,
): string | null {
  const facts: Record<string, Value | null | undefined> = {
    ...shape,
    operator: operator.name,
    arch: target.arch,
    tier: target.tier,
    gpu,
  };
  const omitted = Object.entries(rule.exact ? (operator.optional ?? {}) : {}).filter(
    ([key]) => !(key in rule.match),
  );
  // Another operator's rule must say so first, whatever else differs.
  const conditions = Object.entries({
    operator: operator.name,
    ...rule.match,
    ...(Object.fromEntries(omitted) as Shape),
  });
  for (const [key, condition] of conditions) {
    if (holds(condition, facts[key]) || (key === 'arch' && holds(condition, `${target.arch}a`)))
      continue;
    return `${key} is ${facts[key] ?? 'not set'}, not ${describeCondition(condition)}`;
  }
  return null;
}
