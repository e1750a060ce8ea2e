import {
  type Candidate,
  completeKnobs,
  rankedVariants,
  variantNamed,
  whyNot,
  whyUnsupported,
} from '../../core/candidate.ts';
import { fail } from '../../core/errors.ts';
import type { Knobs, Operator, Shape, Variant } from '../../core/operator.ts';
import { briefShape, formatPairs } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { mismatchOf, type Rule } from './specs.ts';
import { whyStale } from './staleness.ts';

export interface Choice extends Candidate {
  /** `fallback`: something better was meant to run and could not. `blocked`: this cannot run. */
  kind: 'tuned' | 'baseline' | 'fallback' | 'blocked';
  /** Who chose: a user's rule, a shipped rule, the operator's heuristic, or an explicit request. */
  source: 'user' | 'default' | 'heuristic' | 'request';
  reason: string;
  rule: Rule | null;
  /** The rules for this operator that came earlier and did not win. */
  passedOver: { rule: Rule; reason: string }[];
  warnings: string[];
}

export interface Request {
  /** This variant, whatever dispatch would prefer. Its rules still give its knobs. */
  variant?: string;
  knobs?: Knobs;
  /** Whether `knobs` may have values that the declaration does not list. */
  unlisted?: boolean;
  rules?: readonly Rule[];
  /** The device's name, to notice rules that were tuned on another. */
  gpu?: string;
}

/** What is wrong with these knob values for the variant; null if nothing. An `unlisted` value need only be of the listed kind. */
export function whyIllegal(
  name: string,
  variant: Variant,
  knobs: Knobs,
  unlisted = false,
): string | null {
  const declared = variant.knobs ?? {};
  for (const [knob, value] of Object.entries(knobs)) {
    if (!Object.hasOwn(declared, knob)) {
      return `${name} has no knob ${knob} (it has ${Object.keys(declared).join(', ') || 'none'})`;
    }
    if (unlisted && declared[knob]!.some((listed) => typeof listed === typeof value)) continue;
    if (!declared[knob]!.includes(value))
      return `${knob} of ${name} must be one of ${declared[knob]!.join(', ')}, not ${value}`;
  }
  return null;
}

export const ruleLabel = (rule: Rule): string => `rule ${rule.name} (${rule.file}:${rule.line})`;

type Picked = Omit<Choice, 'passedOver' | 'warnings'>;

const kindOf = (variant: Variant) => (variant.baseline ? 'baseline' : 'tuned');

function byHeuristic(operator: Operator, shape: Shape, target: Target, request: Request): Picked {
  const names = request.variant ? [request.variant] : rankedVariants(operator, shape, target);
  const source = request.variant ? 'request' : 'heuristic';
  const refusals: string[] = [];
  let candidate!: Candidate;
  for (const name of names) {
    const variant = variantNamed(operator, name);
    const given = request.knobs ?? {};
    candidate = { variant: name, knobs: completeKnobs(operator, name, shape, target, given) };
    const refusal =
      whyUnsupported(operator, name, shape, target) ??
      whyIllegal(name, variant, given, request.unlisted) ??
      whyNot(operator, candidate, shape, target);
    if (refusal) {
      refusals.push(request.variant ? refusal : `${name}: ${refusal}`);
      continue;
    }
    const fellBack = variant.baseline && refusals.length > 0;
    const why = request.variant
      ? 'it was asked for'
      : refusals.length
        ? `it is the first variant that can run (${refusals.join('; ')})`
        : 'it is the preferred variant';
    return {
      ...candidate,
      kind: fellBack ? 'fallback' : kindOf(variant),
      source,
      reason: why,
      rule: null,
    };
  }
  return { ...candidate, kind: 'blocked', source, reason: refusals.join('; '), rule: null };
}

/** Chooses variant and knobs: by the first rule that matches and can run, else by the heuristic. */
export function dispatch(
  operator: Operator,
  shape: Shape,
  target: Target,
  request: Request = {},
): Choice {
  const passedOver: Choice['passedOver'] = [];
  const warnings: string[] = [];
  const asksKnobs = Object.keys(request.knobs ?? {}).length > 0;
  let demoted: string | undefined;
  const finish = (picked: Picked): Choice => {
    const fallback =
      demoted && picked.kind !== 'blocked'
        ? { kind: 'fallback' as const, reason: `${demoted}; ${picked.reason}` }
        : {};
    return { ...picked, ...fallback, passedOver, warnings };
  };
  for (const rule of request.rules ?? []) {
    const mismatch = mismatchOf(rule, operator, shape, target, request.gpu);
    if (mismatch?.startsWith('operator ') || (request.variant && rule.variant !== request.variant))
      continue;
    if (mismatch) {
      passedOver.push({ rule, reason: mismatch });
      continue;
    }
    const variant = Object.hasOwn(operator.variants, rule.variant)
      ? operator.variants[rule.variant]
      : undefined;
    const given = { ...rule.knobs, ...request.knobs };
    const unlisted = (asksKnobs && request.unlisted) || rule.tuned?.unlisted;
    const candidate = variant && {
      variant: rule.variant,
      knobs: completeKnobs(operator, rule.variant, shape, target, given),
    };
    const refusal = candidate
      ? (whyIllegal(rule.variant, variant, given, unlisted) ??
        whyNot(operator, candidate, shape, target))
      : `${operator.name} has no variant ${rule.variant}`;
    if (refusal) {
      passedOver.push({ rule, reason: refusal });
      // A rule that names no operator is simply another operator's, where its variant is unknown.
      if (!variant && !('operator' in rule.match)) continue;
      // A rule need not suit the knobs that were asked for, nor a tuned range every size in it.
      if (variant && (asksKnobs || rule.tuned?.checkedAt)) continue;
      demoted ??= `${ruleLabel(rule)} cannot run it`;
      warnings.push(
        `Passed over ${ruleLabel(rule)} for ${formatPairs(briefShape(operator, shape))}: ${refusal}.`,
      );
      continue;
    }
    const stale = rule.origin === 'user' ? whyStale(rule, variant!, { gpu: request.gpu }) : [];
    if (stale.length)
      warnings.push(`The ${ruleLabel(rule)} is stale: ${stale.join('; ')}. Run \`kw tune\` again.`);
    return finish({
      ...candidate!,
      kind: kindOf(variant!),
      source: rule.origin,
      reason: `${ruleLabel(rule)} matches`,
      rule,
    });
  }
  return finish(byHeuristic(operator, shape, target, request));
}

export interface Strictness {
  /** Fail where a fallback or a baseline would run. */
  requireTuned?: boolean;
  /** Fail unless dispatch chooses this variant. */
  require?: string;
}

/** Why strict dispatch refuses the choice; null if it does not. `noGpu` is why the cpu device stands in. */
export function whyRefused(
  operator: Operator,
  choice: Choice,
  strict: Strictness,
  noGpu: string | null,
): string | null {
  if (strict.require) variantNamed(operator, strict.require);
  if (!strict.require && !strict.requireTuned) return null;
  if (noGpu) return `the cpu device would stand in for a GPU (${noGpu.replace(/\.$/, '')})`;
  if (choice.kind === 'blocked') return choice.reason;
  if (strict.require && choice.variant !== strict.require)
    return `${choice.variant} would run, not ${strict.require}: ${choice.reason}`;
  return strict.requireTuned && choice.kind !== 'tuned'
    ? `${choice.variant} would run as a ${choice.kind}: ${choice.reason}`
    : null;
}

export function enforce(
  operator: Operator,
  shape: Shape,
  choice: Choice,
  strict: Strictness,
  noGpu: string | null,
): void {
  const refusal = whyRefused(operator, choice, strict, noGpu);
  if (!refusal) return;
  const message = `Strict dispatch refuses ${operator.name} ${formatPairs(briefShape(operator, shape))}: ${refusal}.`;
  fail(
    'strict-dispatch',
    message,
    'Use a shape and device that the variant supports, or drop the requirement.',
  );
}

export function failBlocked(
  operator: Operator,
  shape: Shape,
  target: Target,
  choice: Choice,
): never {
  const what =
    choice.source === 'request' ? `${choice.variant} cannot` : `No variant of ${operator.name} can`;
  const message = `${what} run ${formatPairs(briefShape(operator, shape))} on ${target.arch}: ${choice.reason}.`;
  return fail(
    'unsupported',
    message,
    `Choose another variant, shape or device: \`kw list ${operator.name}\` shows what there is.`,
  );
}
