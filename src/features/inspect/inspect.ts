import { resolve } from 'node:path';
import { recipeOf } from '../../core/candidate.ts';
import { tierNamed } from '../../core/tiers.ts';
import type { Context, Outcome } from '../../runtime/command.ts';
import { overridesOf } from '../../runtime/load.ts';
import { planOperator, targetOf } from '../../runtime/planning.ts';
import { requireRunnable } from '../../runtime/runner.ts';
import { isFile, requireFile } from '../../system/files.ts';
import { shortPath } from '../../system/paths.ts';
import type { Input } from './command.ts';
import { type InspectData, inspectCandidate, sourceOf } from './facts.ts';
import { renderInspect } from './text.ts';

export async function inspect(
  input: Input<'inspect'>,
  context: Context,
): Promise<Outcome<InspectData>> {
  if (input.tier) tierNamed(input.tier);
  const text = (data: InspectData) => ({ data, text: () => renderInspect(data) });
  // A file that has a declaration beside it stands for that.
  if (
    /\.(cu|cuh|h|hpp|cpp)$/.test(input.operator) &&
    (input.kernel || !isFile(`${input.operator.replace(/\.cu$/, '')}.kernel.ts`))
  ) {
    const request = { source: resolve(input.operator), ...overridesOf(input), flags: [] };
    requireFile(request.source);
    const { target } = targetOf(input, 'h100', context);
    const { inspectFile } = await import('./file.ts');
    return text({
      operator: shortPath(request.source),
      tier: target.tier,
      arch: target.arch,
      ...(await inspectFile(request, target, input, context.warn)),
    });
  }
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
    else if (operator.variants[choice.variant]!.launcher) {
      const { inspectFile } = await import('./file.ts');
      const { kernels, skipped } = await inspectFile(
        sourceOf(recipeOf(operator, choice, shape, target)),
        target,
        input,
        context.warn,
      );
      data.kernels.push(
        ...kernels.map((facts) => ({ ...facts, variant: choice.variant, knobs: choice.knobs })),
      );
      data.skipped.push(...skipped);
    } else data.kernels.push(...inspectCandidate(operator, choice, shape, target));
  }
  return text(data);
}
