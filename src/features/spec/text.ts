import type { Knobs, Shape } from '../../core/operator.ts';
import { formatPairs } from '../../core/shape.ts';
import { counted, indent, lines } from '../../formats/text.ts';
import type { Choice } from '../../runtime/dispatch/dispatch.ts';
import type { Rule, SpecProblem } from '../../runtime/dispatch/specs.ts';

export interface Explanation {
  operator: string;
  shape: Shape;
  target: string;
  variant: string;
  knobs: Knobs;
  source: 'user' | 'default' | 'heuristic';
  dispatch: Choice['kind'];
  reason: string;
  rule: Rule | null;
  stale: string[];
  /** Whether shipped rules in force were measured on this tier. */
  measured: boolean;
  passedOver: (Pick<Rule, 'name' | 'origin' | 'file' | 'line'> & { reason: string })[];
}

export function renderExplanation({
  operator,
  shape,
  target,
  variant,
  knobs,
  source,
  reason,
  rule,
  stale,
  measured,
  passedOver,
}: Explanation): string {
  const own = passedOver.filter(({ origin }) => origin === 'user');
  const shipped = passedOver.length - own.length;
  const tuned = rule?.tuned;
  return lines(
    `${operator} ${formatPairs(shape)} on ${target}`,
    `runs ${`${variant} ${formatPairs(knobs)}`.trim()}`,
    `chosen by ${source === 'heuristic' ? 'the heuristic' : `a ${source} spec`}: ${reason}`,
    tuned &&
      `tuned on ${tuned.gpu ?? 'an unknown GPU'}${tuned.gain ? `, for a gain of ${tuned.gain}×` : ''}`,
    ...stale.map((why) => `stale: ${why}`),
    source === 'heuristic' &&
      !measured &&
      `no shipped rule in force was measured on ${target}; tuning makes your own`,
    passedOver.length > 0 && 'earlier rules that did not win:',
    ...own.map((passed) =>
      indent(`${passed.name} (${passed.file}:${passed.line}): ${passed.reason}`),
    ),
    shipped > 0 &&
      indent(`${counted(shipped, 'shipped rule')}, for other shapes or GPUs (--json lists them)`),
  );
}

export function renderProblems({
  rules,
  problems,
}: {
  rules: number;
  problems: SpecProblem[];
}): string {
  return lines(
    ...problems.map(
      ({ file, line, severity, message }) => `${file}:${line}: ${severity}: ${message}`,
    ),
    `${counted(rules, 'rule')}, ${counted(problems.length, 'problem')}`,
  );
}
