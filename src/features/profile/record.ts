import type { Evidence } from './schema.ts';
import type { Session } from './sessions.ts';

const DEFAULT_LIMIT = 250;

/** A session's evidence record. Past `limit` launches, the longest of each kernel are kept first. */
export function recordOf(
  session: Session,
  { limit = DEFAULT_LIMIT, launch }: { limit?: number; launch?: number } = {},
): Evidence {
  const seen = new Map<string, number>();
  const byNeed = session.launches
    .toSorted((a, b) => (b.durationUs ?? 0) - (a.durationUs ?? 0))
    .map(({ index, kernel }) => ({
      index,
      repeat: seen.set(kernel, (seen.get(kernel) ?? 0) + 1).get(kernel)!,
    }))
    .sort((a, b) => a.repeat - b.repeat);
  const indexes =
    launch === undefined
      ? byNeed
          .slice(0, limit)
          .map(({ index }) => index)
          .sort((a, b) => a - b)
      : [launch];
  const kernels = launch === undefined ? session.kernels.slice(0, limit) : [];
  return {
    session: session.id,
    ...(session.context.timeline && { limitedBy: session.context.timeline.limitedBy }),
    ...session.context,
    kernels,
    launches: indexes.map((index) => session.evidence(index)),
    leftOut: {
      launches: session.launches.length - indexes.length,
      kernels: session.kernels.length - kernels.length,
    },
  };
}
