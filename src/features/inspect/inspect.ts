import { tierNamed } from '../../core/tiers.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { planOperator } from '../../runtime/planning.ts';
import { requireRunnable } from '../../runtime/runner.ts';
import type { Input } from './command.ts';
import { type InspectData, inspectCandidate } from './facts.ts';
import { renderInspect } from './text.ts';

export async function inspect(
  input: Input<'inspect'>,
  context: Context,
): Promise<Outcome<InspectData>> {
  if (input.tier) tierNamed(input.tier);
  const { operator, target, planned } = await planOperator(input, context, 'h100');
  requireRunnable(operator, target, planned);
  const data: InspectData = {
    operator: operator.name,
    tier: target.tier,
    arch: target.arch,
    kernels: [],
    skipped: [],
  };
  for (const { shape, choice } of planned) {
    if (choice.kind === 'blocked')
      data.skipped.push({ variant: choice.variant, status: 'skip', note: choice.reason });
    else data.kernels.push(...inspectCandidate(operator, choice, shape, target));
  }
  return { data, text: () => renderInspect(data) };
}
