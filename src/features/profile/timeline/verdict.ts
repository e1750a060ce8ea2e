/** A whole program's verdict: where its time goes, and what would win some back. */
import { groupBy, maxBy } from '../../../core/collections.ts';
import { countWhile, sum } from '../../../core/numbers.ts';
import type { MathUnit, Peaks } from '../../../core/tiers.ts';
import { counted, microseconds } from '../../../formats/text.ts';
import { Callers } from '../../../formats/timeline/callers.ts';
import { type Use, usesOf } from '../../../formats/timeline/operators.ts';
import {
  endOf,
  type GpuWork,
  type Interval,
  type Timeline,
  Totals,
} from '../../../formats/timeline/timeline.ts';
import {
  copiesCure,
  graphCure,
  hostCure,
  kernelCures,
  type Origin,
  synchronisationCure,
} from './cures.ts';
import { Busy, hostDuring, type Idle, idleIn } from './idle.ts';
import type { Cure, Limit, RatedUse, Step, TimelineEvidence } from './schema.ts';
import { stepsOf } from './steps.ts';

const [MOST_STEPS, MOST_GAPS, MOST_USES, SAMPLED_GAPS] = [200, 10, 100, 200];
/** A cure is given if it could save this much of the time. */
const WORTH_SAYING = 0.05;
const UNITS: Record<string, MathUnit> = {
  f32: 'f32',
  tf32: 'tf32',
  f16: 'f16',
  bf16: 'f16',
  e4m3: 'e4m3',
  e5m2: 'e4m3',
};

const tidy = (value: number) => Number(value.toFixed(3));
const share = (part: number, whole: number) => `${Number(((100 * part) / whole).toPrecision(2))}%`;

function rated(
  { operator, pass, shapes, dtype, product, calls, us }: Use,
  peaks: Peaks | null,
): RatedUse {
  const peak = peaks?.tflops[UNITS[dtype ?? '']!];
  const idealUs =
    product && peak
      ? calls * Math.max(product.flops / peak / 1e6, product.bytes / peaks.gbPerS / 1e3)
      : null;
  // Data that is still in L2 can beat DRAM's roofline, which then says nothing.
  const bounded = idealUs !== null && idealUs <= us;
  return {
    operator,
    pass,
    shapes,
    dtype,
    calls,
    totalUs: tidy(us),
    tflops: product && Number(((calls * product.flops) / us / 1e6).toPrecision(4)),
    rooflinePct: bounded ? Number(((100 * idealUs) / us).toPrecision(3)) : null,
    mostGainUs: bounded ? tidy(us - idealUs) : null,
    builtIn: product?.builtIn ?? null,
  };
}

const ranked = (cures: (Cure | false)[], wholeUs: number): Cure[] =>
  cures
    .flatMap((cure) =>
      cure && cure.mostGainUs >= WORTH_SAYING * wholeUs
        ? { ...cure, mostGainUs: tidy(cure.mostGainUs) }
        : [],
    )
    .sort((a, b) => b.mostGainUs - a.mostGainUs);

/** Totals do not show idle time, so they can only suggest a limit. */
function fromTotals({ kernels, copies, calls }: Timeline, origin: Origin): TimelineEvidence {
  const launchingUs = sum(
    [...calls.values()].map(({ name, us }) => (/Launch/.test(name) ? (us ?? 0) : 0)),
  );
  const times: [Limit, number][] = [
    ['kernels', kernels.us],
    ['copies', copies.us],
    ['launches', launchingUs],
  ];
  const known = times.filter(([, us]) => us);
  // A launch also waits while the queue is full, which only long kernels bring about.
  const isQueued = kernels.us > launchingUs / 2 && kernels.us / kernels.count > 20;
  const limitedBy =
    known.length > 1
      ? maxBy(known, ([limit, us]) => (limit === 'launches' && isQueued ? 0 : us))![0]
      : null;
  const cures = [
    limitedBy === 'launches' && graphCure(kernels.count, launchingUs - kernels.us),
    copies.us > 0 && copiesCure([...copies.values()], copies.us),
    ...kernelCures([...kernels.values()], [], origin),
  ];
  return {
    limitedBy,
    basis: 'estimated',
    evidence: known.length
      ? `${known.map(([what, us]) => `${what} take ${microseconds(us)}`).join(', ')}. Totals do not show idle time: a trace does`
      : 'the file has no times',
    whole: null,
    stepCount: 0,
    steps: [],
    gaps: [],
    operators: [],
    cures: ranked(cures, kernels.us + copies.us),
  };
}

function measureSteps(
  steps: Interval[],
  busy: Busy,
  kernels: GpuWork[],
): { each: Step[]; whole: Step } {
  const computing = new Busy(kernels);
  const launchesBefore = (time: number) => countWhile(kernels, ({ start }) => start < time);
  const measure = (name: string, some: Interval[]): Step => {
    const total = (of: (step: Interval) => number) => sum(some.map(of));
    const [wallUs, busyUs, kernelsUs] = [
      total(({ us }) => us),
      total(busy.within),
      total(computing.within),
    ];
    return {
      name,
      wallUs: tidy(wallUs),
      busyUs: tidy(busyUs),
      idleUs: tidy(Math.max(0, wallUs - busyUs)),
      kernelsUs: tidy(kernelsUs),
      copiesUs: tidy(Math.max(0, busyUs - kernelsUs)),
      launches: total((step) => launchesBefore(endOf(step)) - launchesBefore(step.start)),
    };
  };
  return {
    each: steps.slice(0, MOST_STEPS).map((step) => measure(step.name, [step])),
    whole: measure('all', steps),
  };
}

/** The gaps of one cause: how many, how long, and what the host mostly did in them. */
function gapsOf(cause: Idle['cause'], longestFirst: Idle[], callers: Callers) {
  const own = longestFirst.filter((gap) => gap.cause === cause);
  const timeOf = (gaps: Idle[]) => sum(gaps.map(({ us }) => us));
  const doings = groupBy(own.slice(0, SAMPLED_GAPS), (gap) => hostDuring(gap, callers));
  return [own.length, timeOf(own), maxBy(doings, ([, gaps]) => timeOf(gaps))?.[0] ?? null] as const;
}

function totalsOf(work: GpuWork[]) {
  const totals = new Totals();
  for (const { name, us } of work) totals.add({ name, us, count: 1 });
  return [...totals.values()];
}

/** The GPU with the most work, which the verdict is about. */
export function busiestDevice({ work }: Timeline): number {
  return (
    maxBy(
      groupBy(work, ({ device }) => device),
      ([, own]) => sum(own.map(({ us }) => us)),
    )?.[0] ?? 0
  );
}

export function judge(
  timeline: Timeline,
  peaks: Peaks | null,
  origin: Origin,
): { evidence: TimelineEvidence; uses: Use[] } {
  const device = busiestDevice(timeline);
  const work = timeline.work.filter((one) => one.device === device);
  if (!work.length) return { evidence: fromTotals(timeline, origin), uses: [] };
  timeline.doubts.add(
    '# launches and copies on other GPUs, which the verdict leaves out',
    timeline.work.length - work.length,
  );
  const [callers, busy] = [new Callers(timeline.host), new Busy(work)];
  const { steps, found } = stepsOf(work, timeline.host);
  const [from, to] = [steps[0]!.start, endOf(steps.at(-1)!)];
  const inSteps = work.filter(({ start }) => start >= from && start < to);
  const kernels = inSteps.filter(({ isCopy }) => !isCopy);
  const { each, whole } = measureSteps(
    steps,
    busy,
    work.filter(({ isCopy }) => !isCopy),
  );
  const idle = idleIn(steps, busy, timeline.host).sort((a, b) => b.us - a.us);
  const [launching, waiting, working] = [
    gapsOf('launches', idle, callers),
    gapsOf('synchronisation', idle, callers),
    gapsOf('host', idle, callers),
  ];
  const { wallUs, idleUs, kernelsUs, copiesUs, launches } = whole;
  const limitedBy = maxBy<[Limit, number]>(
    [
      ['kernels', kernelsUs],
      ['copies', copiesUs],
      [launching[1] > waiting[1] + working[1] ? 'launches' : 'host', idleUs],
    ],
    ([, us]) => us,
  )![0];
  const uses = usesOf(kernels, callers);
  const operators = uses.map((use) => rated(use, peaks));
  const copies = totalsOf(inSteps.filter(({ isCopy }) => isCopy));
  const cures = [
    graphCure(launches, launching[1]),
    synchronisationCure(...waiting),
    hostCure(...working),
    copies.length > 0 && copiesCure(copies, copiesUs),
    ...kernelCures(totalsOf(kernels), operators, origin),
  ];
  const extent = {
    whole: 'from the first work to the last',
    marked: `in ${counted(steps.length, 'step')}`,
    repeats: `in ${steps.length} repeats of its launches`,
  }[found];
  return {
    uses: inSteps.length === timeline.work.length ? uses : usesOf(timeline.work, callers),
    evidence: {
      limitedBy,
      basis: 'measured',
      evidence: `of ${microseconds(wallUs)} ${extent}, kernels take ${microseconds(kernelsUs)}, copies ${microseconds(copiesUs)}, and the GPU is idle ${share(idleUs, wallUs)}`,
      whole,
      stepCount: found === 'whole' ? 0 : steps.length,
      steps: each,
      gaps: idle.slice(0, MOST_GAPS).map((gap) => ({
        atUs: tidy(gap.start - from),
        us: tidy(gap.us),
        cause: gap.cause,
        host: hostDuring(gap, callers),
        before: gap.next?.name ?? null,
      })),
      operators: operators.slice(0, MOST_USES),
      cures: ranked(cures, wallUs),
    },
  };
}
