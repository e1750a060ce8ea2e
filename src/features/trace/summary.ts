import { z } from 'zod';
import { maxBy } from '../../core/collections.ts';
import { headerSchema, type Trace } from '../../runtime/recording/model.ts';
import { shortPath } from '../../system/paths.ts';

export const summarySchema = headerSchema.omit({ building: true }).extend({
  trace: z.string(),
  launches: z.number(),
  device: z.string().nullable(),
  slowest: z.object({ launch: z.number(), kernel: z.string(), timeUs: z.number() }).nullable(),
  /** The most device memory in use at any launch, by all programs. */
  peakBytes: z.number().nullable(),
  /** Set where the run did not end properly. `kernel` was running then. */
  cut: z.object({ kernel: z.string().nullable() }).nullable(),
});

export type TraceSummary = z.infer<typeof summarySchema>;

export function summaryOf({ path, source, subject, launches, cut }: Trace): TraceSummary {
  const [index, slowest] = maxBy(launches.entries(), ([, { timeUs }]) => timeUs ?? -1) ?? [];
  return {
    trace: shortPath(path),
    source,
    subject,
    launches: launches.length,
    device: launches[0]?.device ?? null,
    slowest: slowest?.timeUs
      ? { launch: index!, kernel: slowest.kernel, timeUs: slowest.timeUs }
      : null,
    peakBytes: maxBy(launches, ({ usedBytes }) => usedBytes ?? -1)?.usedBytes ?? null,
    cut,
  };
}
