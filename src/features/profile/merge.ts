import { groupBy, remember } from '../../core/collections.ts';
import { fail } from '../../core/errors.ts';
import { bareName } from '../../formats/kernel-names.ts';
import type { Report, ReportLaunch } from '../../formats/ncu/report.ts';

/** Folds another export of the same capture into `into`: the n-th launch of a kernel meets its n-th. */
export function mergeReport(into: Report, other: Report, path: string): void {
  const bare = new Map<string, string>();
  const keyOf = ({ kernel }: ReportLaunch) => remember(bare, kernel, () => bareName(kernel));
  const waiting = groupBy(into.launches.toReversed(), keyOf);
  if (other.launches.length && !other.launches.some((launch) => waiting.has(keyOf(launch)))) {
    fail(
      'bad-file',
      `${path} shares no kernel with the files before it, so they are not exports of one report.`,
      'Import them one at a time; `kw session diff` sets two side by side.',
    );
  }
  for (const launch of other.launches) {
    const twin =
      waiting.get(keyOf(launch))?.pop() ??
      into.addLaunch(launch.kernel, { invocations: launch.invocations });
    for (const key of ['id', 'grid', 'block', 'gpu', 'capability', 'source'] as const)
      Object.assign(twin, { [key]: twin[key] ?? launch[key] });
    for (const [i, value] of launch.values.entries()) {
      if (!Number.isNaN(value))
        into.put(twin, other.metrics[i]!.name, other.metrics[i]!.unit, value);
    }
    launch.values = [];
  }
}
