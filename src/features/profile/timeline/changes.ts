/** Ranks what changed between two sessions' totals. */
import { groupBy, unique } from '../../../core/collections.ts';
import { sum } from '../../../core/numbers.ts';
import { bareName, shortName } from '../../../formats/kernel-names.ts';
import { figure, lines, table } from '../../../formats/text.ts';
import type { Outcome } from '../../../runtime/command.ts';
import type { Session } from '../sessions.ts';

const DEFAULT_ROWS = 15;

const tidy = (value: number) => Number(value.toFixed(3));

export function changesBetween(a: Session, b: Session, limit = DEFAULT_ROWS): Outcome {
  const both = [a, b];
  const perStep = both.every(({ context }) => context.timeline?.stepCount);
  // Tools spell parameters differently, so a name that one side lacks may meet its one namesake.
  const names = both.map(({ kernels }) => groupBy(kernels, ({ kernel }) => bareName(kernel)));
  const keyOf = (kernel: string) =>
    names.every((own) => own.get(bareName(kernel))?.length === 1) ? bareName(kernel) : kernel;
  const sides = both.map(({ id, context: { timeline, gpu }, kernels }) => {
    const steps = perStep ? timeline!.stepCount : 1;
    // The totals also have launches outside the steps, such as warm-up's.
    const launches = sum(kernels.map((kernel) => kernel.launches));
    const scale = perStep ? (timeline!.whole!.launches || launches) / launches / steps : 1;
    const each = (us: number | undefined) => (us === undefined ? null : tidy(us / steps));
    const { wallUs, idleUs, copiesUs } = timeline?.whole ?? {};
    const facts = {
      session: id,
      gpu,
      limitedBy: timeline?.limitedBy ?? null,
      wallUs: each(wallUs),
      kernelsUs: tidy(scale * sum(kernels.map(({ totalUs }) => totalUs ?? 0))),
      copiesUs: each(copiesUs),
      idleUs: each(idleUs),
      launches: tidy(scale * launches),
    };
    return { facts, scale, kernels: groupBy(kernels, ({ kernel }) => keyOf(kernel)) };
  });
  const all = unique(sides.flatMap(({ kernels }) => [...kernels.keys()]))
    .map((key) => {
      const [before, after] = sides.map(({ kernels, scale }) => {
        const own = kernels.get(key) ?? [];
        const total = (of: 'totalUs' | 'launches') =>
          tidy(scale * sum(own.map((one) => one[of] ?? 0)));
        return { kernel: own[0]?.kernel, us: total('totalUs'), launches: total('launches') };
      });
      return {
        kernel: (before!.kernel ?? after!.kernel)!,
        beforeUs: before!.us,
        afterUs: after!.us,
        changeUs: tidy(after!.us - before!.us),
        beforeLaunches: before!.launches,
        afterLaunches: after!.launches,
      };
    })
    .sort((x, y) => Math.abs(y.changeUs) - Math.abs(x.changeUs));
  const [before, after] = [sides[0]!.facts, sides[1]!.facts];
  const [changes, leftOut] = [all.slice(0, limit), Math.max(0, all.length - limit)];
  const labels = {
    gpu: 'GPU',
    limitedBy: 'limited by',
    wallUs: 'wall µs',
    kernelsUs: 'kernels µs',
    copiesUs: 'copies µs',
    idleUs: 'idle µs',
    launches: 'launches',
  };
  const text = () =>
    lines(
      table(
        [perStep ? 'for each step' : 'in total', a.id, b.id],
        (Object.keys(labels) as (keyof typeof labels)[]).map((key) => [
          labels[key],
          before[key],
          after[key],
        ]),
      ),
      '',
      table(
        ['change µs', 'before', 'after', 'launches', 'kernel'],
        changes.map((one) => [
          `${one.changeUs > 0 ? '+' : ''}${figure(one.changeUs)}`,
          one.beforeUs,
          one.afterUs,
          `${figure(one.beforeLaunches)} → ${figure(one.afterLaunches)}`,
          shortName(one.kernel),
        ]),
      ),
      leftOut > 0 && `left out: ${leftOut} more; --limit ${all.length} gives all`,
    );
  return { data: { before, after, perStep, changes, leftOut }, text };
}
