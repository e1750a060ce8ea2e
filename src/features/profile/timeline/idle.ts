/** When the GPU was busy, and why it was not. */
import { clamp, countWhile } from '../../../core/numbers.ts';
import type { Callers } from '../../../formats/timeline/callers.ts';
import {
  endOf,
  type GpuWork,
  type HostWork,
  type Interval,
} from '../../../formats/timeline/timeline.ts';
import { median } from '../../bench/statistics.ts';
import type { Gap } from './schema.ts';

const WAITS =
  /Synchronize$|^(cuda|hip)Memcpy(2D|3D|ToSymbol|FromSymbol|WithStream)?$|^cuMemcpyDtoH/;
/** A framework's launch takes tens of microseconds. A gap past this has another cause. */
const [LONG_GAP_US, LONGEST_LAUNCH_US, FEWEST_GAPS] = [200, 1000, 16];

/** Work on any stream, joined where it overlaps. */
export class Busy {
  /** `before` is the busy time ahead of each. */
  readonly spans: { start: number; end: number; before: number; first: GpuWork; last: GpuWork }[] =
    [];

  constructor(work: GpuWork[]) {
    for (const one of work) {
      const [open, end] = [this.spans.at(-1), endOf(one)];
      if (open && one.start <= open.end) {
        if (end > open.end) Object.assign(open, { end, last: one });
      } else {
        const before = open ? open.before + open.end - open.start : 0;
        this.spans.push({ start: one.start, end, before, first: one, last: one });
      }
    }
  }

  #until(time: number): number {
    const span = this.spans[countWhile(this.spans, ({ start }) => start < time) - 1];
    return span ? span.before + Math.min(time, span.end) - span.start : 0;
  }

  within = (interval: Interval): number =>
    this.#until(endOf(interval)) - this.#until(interval.start);
}

export interface Idle {
  start: number;
  us: number;
  cause: Gap['cause'];
  next: GpuWork | undefined;
  /** The call that waited for the GPU. */
  wait: HostWork | undefined;
}

/** The gaps within the steps. One that spans two steps is cut in two. */
export function idleIn(steps: Interval[], { spans }: Busy, host: HostWork[]): Idle[] {
  const waits = host.filter(({ kind, name }) => kind === 'call' && WAITS.test(name));
  waits.sort((a, b) => endOf(a) - endOf(b));
  const gaps: Idle[] = [];
  for (const step of steps) {
    let i = countWhile(spans, ({ start }) => start <= step.start);
    for (; (spans[i - 1]?.end ?? step.start) < endOf(step) && i <= spans.length; i++) {
      const [previous, next] = [spans[i - 1], spans[i]];
      const start = Math.max(previous?.end ?? step.start, step.start);
      const end = Math.min(next?.start ?? endOf(step), endOf(step));
      const call = waits[countWhile(waits, (one) => endOf(one) < (previous?.end ?? start))];
      const wait = call && endOf(call) <= end ? call : undefined;
      // With no record of the host, a copy to it is the sign of a wait.
      const waited =
        wait ||
        (!host.length && previous?.last.isCopy && /DtoH|Device-to-Host/.test(previous.last.name));
      if (end > start)
        gaps.push({
          start,
          us: end - start,
          cause: waited ? 'synchronisation' : 'launches',
          next: next?.first,
          wait,
        });
    }
  }
  const usual = gaps.length >= FEWEST_GAPS ? median(gaps.map(({ us }) => us)) : 0;
  const long =
    usual > LONG_GAP_US / 2 ? LONG_GAP_US : clamp(10 * usual, LONG_GAP_US, LONGEST_LAUNCH_US);
  for (const gap of gaps) if (gap.us > (gap.wait ? LONGEST_LAUNCH_US : long)) gap.cause = 'host';
  return gaps;
}

/** The outermost operator or range, and the innermost event. */
function titleOf(stack: HostWork[]): string | null {
  const own = stack.filter(({ name }) => !name.startsWith('ProfilerStep'));
  const outer =
    own.findLast(({ kind }) => kind === 'operator') ?? own.find(({ kind }) => kind === 'range');
  const names = new Set(
    [outer, own[0]].flatMap(
      (event) => event?.name.replace('autograd::engine::evaluate_function: ', '') ?? [],
    ),
  );
  return [...names].join(' > ') || null;
}

/** What the host did for most of a gap; for a synchronisation, who asked for it. */
export function hostDuring(gap: Idle, callers: Callers): string | null {
  const { wait, next, start, us } = gap;
  if (wait && gap.cause === 'synchronisation')
    return titleOf(callers.stackAt(wait.thread, wait.start)) ?? wait.name;
  const launch = next && callers.launchOf(next);
  const covers = (event: HostWork) =>
    Math.min(endOf(event), start + us) - Math.max(event.start, start) >= us / 2;
  for (const thread of launch ? [launch.thread, ...callers.threads] : callers.threads) {
    const title = titleOf(callers.stackAt(thread, start + us / 2).filter(covers));
    if (title) return title;
  }
  const coming = next && titleOf(callers.stackOf(next).filter(({ kind }) => kind !== 'call'));
  return coming ? `code ahead of ${coming}` : launch ? "the program's own code" : null;
}
