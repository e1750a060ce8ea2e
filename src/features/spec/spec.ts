import { z } from 'zod';
import { capabilitiesOf } from '../../core/capabilities.ts';
import { briefShape } from '../../core/shape.ts';
import { nvrtcVersion } from '../../devices/cuda/nvrtc.ts';
import { findLibrary } from '../../devices/cuda/toolkit.ts';
import { BUILT_IN } from '../../operators/built-in.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { specSchema } from '../../runtime/dispatch/spec-schema.ts';
import { parseSpec, type Rule, type SpecProblem } from '../../runtime/dispatch/specs.ts';
import { whyStale } from '../../runtime/dispatch/staleness.ts';
import { loadOperator } from '../../runtime/load.ts';
import { planOperator } from '../../runtime/planning.ts';
import { onlyOne } from '../../runtime/runner.ts';
import { toJson } from '../../system/files.ts';
import type { Input } from './command.ts';
import { type Explanation, renderExplanation, renderProblems } from './text.ts';
import { verifySpec } from './verify.ts';

export async function explain(
  input: Input<'spec explain'>,
  context: Context,
): Promise<Outcome<Explanation>> {
  const { operator, selection, target, gpu, planned } = await planOperator(input, context, 'cpu');
  const { shape, choice } = onlyOne('spec explain', operator, target, planned);
  const { variant, knobs, kind, reason, rule, passedOver } = choice;
  const nvrtc =
    capabilitiesOf(target).vendorTools && rule?.tuned?.compiler?.startsWith('NVRTC')
      ? findLibrary('nvrtc')
      : undefined;
  const data: Explanation = {
    operator: operator.name,
    shape: briefShape(operator, shape),
    target: target.tier ?? target.arch,
    variant,
    knobs,
    source: choice.source === 'request' ? 'heuristic' : choice.source,
    dispatch: kind,
    reason,
    rule,
    stale: rule
      ? whyStale(rule, operator.variants[variant]!, {
          gpu,
          compiler: nvrtc && `NVRTC ${nvrtcVersion(nvrtc)}`,
        })
      : [],
    measured: selection.rules.some(
      ({ origin, match }) => origin === 'default' && match.tier === target.tier,
    ),
    passedOver: passedOver.map(({ rule: { name, origin, file, line }, reason: why }) => ({
      name,
      origin,
      file,
      line,
      reason: why,
    })),
  };
  return { data, text: () => renderExplanation(data) };
}

export async function verify(
  input: Input<'spec verify'>,
): Promise<Outcome<{ rules: number; problems: SpecProblem[] }>> {
  const operators = [
    ...(await Promise.all((input.operator ?? []).map(loadOperator))),
    ...Object.values(BUILT_IN),
  ];
  const rules: Rule[] = [];
  const problems = input.files.flatMap((file) => {
    const spec = parseSpec(file, 'user');
    const found = verifySpec(spec, operators, rules);
    rules.push(...spec.rules);
    return found;
  });
  const errors = problems.filter(({ severity }) => severity === 'error');
  const data = { rules: rules.length, problems };
  const [first] = errors;
  const verdict = first && {
    code: 'bad-spec' as const,
    message: `${errors.length} error(s) in the spec, the first at ${first.file}:${first.line}: ${first.message}.`,
    fix: 'Correct the lines named.',
  };
  return { data, text: () => renderProblems(data), verdict };
}

export async function schema() {
  const data = z.toJSONSchema(specSchema, { io: 'input' });
  return { data, text: () => toJson(data) };
}
