/** What the host was in at a given time, and so who launched a kernel. */
import { groupBy } from '../../core/collections.ts';
import { countWhile } from '../../core/numbers.ts';
import { endOf, type GpuWork, type HostWork } from './timeline.ts';

interface Thread {
  events: HostWork[];
  /** The index of each one's enclosing event, or -1. */
  parents: Int32Array;
}

function nest(events: HostWork[]): Thread {
  const parents = new Int32Array(events.length);
  for (const [i, { start }] of events.entries()) {
    let parent = i - 1;
    while (parent >= 0 && endOf(events[parent]!) <= start) parent = parents[parent]!;
    parents[i] = parent;
  }
  return { events, parents };
}

const MOST_DEPTH = 200;

export class Callers {
  readonly #threads = new Map<string, Thread>();
  readonly #launches = new Map<number, HostWork>();

  /** `host` is in order of time. */
  constructor(host: HostWork[]) {
    for (const [name, events] of groupBy(host, ({ thread }) => thread))
      this.#threads.set(name, nest(events));
    for (const call of host)
      if (call.kind === 'call' && call.correlation) this.#launches.set(call.correlation, call);
  }

  get threads(): string[] {
    return [...this.#threads.keys()];
  }

  launchOf = (work: GpuWork): HostWork | undefined => this.#launches.get(work.correlation);

  /** The innermost first. */
  stackAt(thread: string, time: number): HostWork[] {
    const { events, parents } = this.#threads.get(thread)!;
    const stack: HostWork[] = [];
    let i = countWhile(events, ({ start }) => start <= time) - 1;
    for (; i >= 0 && stack.length < MOST_DEPTH; i = parents[i]!)
      if (endOf(events[i]!) > time) stack.push(events[i]!);
    return stack;
  }

  stackOf(work: GpuWork): HostWork[] {
    const call = this.launchOf(work);
    return call ? this.stackAt(call.thread, call.start) : [];
  }
}
