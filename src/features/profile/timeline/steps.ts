/** Cuts a timeline into steps: those that PyTorch marked, or else the repeats in its launches. */
import { groupBy, maxBy } from '../../../core/collections.ts';
import {
  endOf,
  type GpuWork,
  type HostWork,
  type Interval,
} from '../../../formats/timeline/timeline.ts';
import { median } from '../../bench/statistics.ts';

/** Fewer repeats, or shorter ones, are a loop within the work rather than its steps. */
const [FEWEST_STEPS, FEWEST_LAUNCHES] = [4, 4];
/** Leading steps this much longer than most are warm-up. */
const WARMING = 2;

export interface Steps {
  steps: Interval[];
  /** `whole`: there are none, and the one interval runs from the first work to the last. */
  found: 'marked' | 'repeats' | 'whole';
}

const between = (name: string, start: number, end: number): Interval => ({
  name,
  start,
  us: end - start,
});

/** Of one kernel's places among the launches, the longest run at an even distance. */
function evenRun(places: number[]): number[] {
  let [best, from] = [[0, 0] as [number, number], 0];
  for (let i = 1; i < places.length; i++) {
    if (places[i]! - places[i - 1]! !== places[from + 1]! - places[from]!) from = i - 1;
    if (
      places[i]! - places[from]! > places[best[1]]! - places[best[0]]! &&
      i - from >= FEWEST_STEPS
    )
      best = [from, i];
  }
  return places.slice(best[0], best[1] + 1);
}

function repeats(kernels: GpuWork[]): Interval[] {
  const runs = [...groupBy(kernels.keys(), (i) => kernels[i]!.name).values()]
    .map(evenRun)
    .filter(
      (run) => run[1]! - run[0]! >= FEWEST_LAUNCHES && run.at(-1)! - run[0]! >= kernels.length / 2,
    );
  const run = maxBy(runs, ([first, second]) => second! - first!) ?? [];
  const steps = run
    .slice(1)
    .map((end, i) => between(`step ${i + 1}`, kernels[run[i]!]!.start, kernels[end]!.start));
  const usual = median(steps.map(({ us }) => us));
  return steps.slice(steps.findIndex(({ us }) => us <= WARMING * usual));
}

export function stepsOf(work: GpuWork[], host: HostWork[]): Steps {
  const [first, end] = [work[0]!.start, endOf(maxBy(work, endOf)!)];
  const marks = host.filter(({ name }) => name.startsWith('ProfilerStep'));
  if (marks.some((mark) => mark.start < end && endOf(mark) > first)) {
    // The GPU may finish the last step's work after the host has left it.
    const steps = marks.map((mark, i) =>
      between(
        mark.name,
        mark.start,
        marks[i + 1] ? Math.min(endOf(mark), marks[i + 1]!.start) : Math.max(endOf(mark), end),
      ),
    );
    return { steps, found: 'marked' };
  }
  const steps = repeats(work.filter(({ isCopy }) => !isCopy));
  return steps.length
    ? { steps, found: 'repeats' }
    : { steps: [between('whole', first, end)], found: 'whole' };
}
