/** What a whole-program profiler's export is read into. Times are in microseconds. */
import { groupBy, maxBy, remember } from '../../core/collections.ts';
import { sum } from '../../core/numbers.ts';
import type { Doubts } from '../doubts.ts';
import { detached, interner } from '../lines.ts';

export interface Total {
  name: string;
  count: number;
  /** null where the file has no time for it. */
  us: number | null;
  registers?: number | null;
  /** Worked out or capped here, and not read as it stands. */
  derived?: boolean;
}

export class Totals extends Map<string, Total> {
  add(total: Total, key = total.name): void {
    const known = this.get(key);
    if (!known) this.set(detached(key), { ...total, name: detached(total.name) });
    else {
      known.count += total.count;
      if (total.us !== null) known.us = (known.us ?? 0) + total.us;
    }
  }

  get count(): number {
    return sum([...this.values()].map(({ count }) => count));
  }

  get us(): number {
    return sum([...this.values()].map(({ us }) => us ?? 0));
  }
}

export interface Interval {
  name: string;
  start: number;
  us: number;
}

export interface GpuWork extends Interval {
  isCopy: boolean;
  device: number;
  stream: number;
  /** Shared with the call that launched it. 0 where unknown. */
  correlation: number;
}

export interface HostWork extends Interval {
  kind: 'call' | 'operator' | 'range' | 'python';
  thread: string;
  correlation: number;
  /** An operator's recorded inputs, as JSON. */
  inputs: string | null;
}

export interface Gpu {
  name: string;
  smCount?: number;
  memoryBytes?: number;
}

/** Past this many, events only add to the totals. */
const MOST_EVENTS = 10e6;

export class Timeline {
  readonly kernels = new Totals();
  readonly copies = new Totals();
  /** Of the CUDA runtime and driver, on the host. */
  readonly calls = new Totals();
  readonly gpus = new Map<number, Gpu>();
  work: GpuWork[] = [];
  host: HostWork[] = [];
  readonly intern = interner();

  /** `report` names the kind of table. Those of different kinds describe the same launches. */
  constructor(
    readonly report: string,
    readonly doubts: Doubts,
  ) {}

  #keeps({ start, us }: Interval): boolean {
    if (!Number.isFinite(start + us)) return false;
    if (this.work.length + this.host.length < MOST_EVENTS) return true;
    this.doubts.add('# event(s) past the first ten million, which count only in the totals');
    return false;
  }

  addWork(work: GpuWork, registers: number | null = null): void {
    const timed = work.us > 0 && Number.isFinite(work.us);
    work.name = this.intern(work.name);
    const total = { name: work.name, count: 1, us: timed ? work.us : null, registers };
    (work.isCopy ? this.copies : this.kernels).add(total);
    if (timed && this.#keeps(work)) this.work.push(work);
    if (!timed && !work.isCopy) this.doubts.add('# launches that have no time, and add none');
  }

  addHost(work: HostWork): void {
    if (!(work.us >= 0)) return;
    work.name = this.intern(work.name);
    work.inputs &&= this.intern(work.inputs);
    if (work.kind === 'call') this.calls.add({ name: work.name, count: 1, us: work.us });
    if (this.#keeps(work)) this.host.push(work);
  }

  /** Puts the events in order of time, an enclosing one first. */
  settle(): void {
    const byTime = (a: Interval, b: Interval) => a.start - b.start || b.us - a.us;
    this.work.sort(byTime);
    this.host.sort(byTime);
    const kernels = this.work.filter(({ isCopy, stream }) => !isCopy && !Number.isNaN(stream));
    for (const stream of groupBy(kernels, (work) => `${work.device} ${work.stream}`).values())
      this.#capOverlong(stream);
  }

  /** A stream runs in order. A launch may overlap the next, and a graph's its own, but none outlasts the next two. */
  #capOverlong(stream: GpuWork[]): void {
    for (const [i, work] of stream.entries()) {
      const [next, later] = [stream[i + 1], stream[i + 2]];
      if (!next || !later || endOf(work) <= endOf(later) || next.start === work.start) continue;
      if (work.correlation && work.correlation === next.correlation) continue;
      const total = this.kernels.get(work.name)!;
      total.us! -= endOf(work) - next.start;
      total.derived = true;
      work.us = next.start - work.start;
      this.doubts.add(
        '# launch(es) that last past the next two of their stream, which cannot be: each is capped at the start of the next',
      );
    }
  }
}

export const endOf = ({ start, us }: Interval): number => start + us;

export const isCopy = (name: string): boolean =>
  /^(\[CUDA (Unified Memory )?mem|\[Unified Memory|\[?Mem(cpy|set)\b)/i.test(name);

/** Tables of one kind are runs of their own. A kernel that is in several keeps its first figures. */
function union(parts: Timeline[], key: 'kernels' | 'copies' | 'calls', into: Timeline): void {
  for (const part of parts)
    for (const [name, total] of part[key]) {
      if (!into[key].has(name)) into[key].set(name, total);
      else if (key === 'kernels')
        into.doubts.add('# kernel(s) again in a later run, whose figures there were left out');
    }
}

/** One timeline from the tables and traces of a capture, or null if none has a kernel. */
export function joinTimelines(parts: Timeline[], doubts: Doubts): Timeline | null {
  const fullest = (key: 'kernels' | 'copies' | 'calls') => {
    const kinds = groupBy(
      parts.filter((part) => part[key].size),
      ({ report }) => report,
    );
    const weight = (same: Timeline[]) =>
      sum(same.map((part) => part[key].count)) + Number(same[0]!.work.length > 0) / 2;
    return { kinds: kinds.size, chosen: maxBy(kinds.values(), weight) ?? [] };
  };
  const { kinds, chosen } = fullest('kernels');
  if (!chosen.length) return null;
  doubts.add('# more table(s) of the same launches: the fullest is shown', kinds - 1);
  const [joined, traced] = [new Timeline(chosen[0]!.report, doubts), chosen[0]!.work.length > 0];
  // Two traces have no clock in common.
  const used = traced ? [maxBy(chosen, ({ kernels }) => kernels.count)!] : chosen;
  doubts.add(
    '# more trace(s), which do not add up: the fullest is shown',
    chosen.length - used.length,
  );
  if (used.length > 1) doubts.add('the kernels of # runs, which are ranked together', used.length);
  union(used, 'kernels', joined);
  for (const key of ['copies', 'calls'] as const)
    union(used.some((part) => part[key].size) ? used : fullest(key).chosen, key, joined);
  for (const part of [...used, ...parts])
    for (const [device, gpu] of part.gpus) remember(joined.gpus, device, () => gpu);
  if (!traced) return joined;
  joined.work = used[0]!.work;
  const callsAlone = parts.find(({ host, kernels }) => host.length && !kernels.size);
  joined.host = used[0]!.host.length ? used[0]!.host : (callsAlone?.host ?? []);
  return joined;
}
