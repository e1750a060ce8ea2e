/** Watches a card's clocks and energy while one contender runs. */
import { unique } from '../../core/collections.ts';
import { sum } from '../../core/numbers.ts';
import type { Backend, Clocks } from '../../devices/backend.ts';
import { median } from './statistics.ts';

export type Sensors = Pick<Backend, 'clocks' | 'joules' | 'limitWatts'>;

export type ClockSummary = Clocks & { minSmMhz: number };

/** Whether the card has lowered its clock to stay within its power or its temperature. */
export const isHeldBack = (clocks: Clocks | null): boolean =>
  clocks?.throttle.some((reason) => /power|thermal|slowdown/.test(reason)) ?? false;

/** One step of the energy counter gives the power to within about a fifth. */
const FAR_UNDER_LIMIT = 0.7;

export class Meter {
  readonly readings: Clocks[] = [];
  /** For each stretch of running alone: the moments at which the energy counter moved. */
  readonly #stretches: { seconds: number; joules: number }[][] = [];
  #last: number | null = null;

  constructor(readonly sensors: Sensors) {}

  beginStretch(): void {
    this.#stretches.push([]);
    this.#last = null;
  }

  readClocks(): Clocks | null {
    const clocks = this.sensors.clocks();
    if (clocks) this.readings.push(clocks);
    return clocks;
  }

  readEnergy(): void {
    const joules = this.sensors.joules?.() ?? null;
    if (joules !== null && this.#last !== null && joules !== this.#last)
      this.#stretches.at(-1)!.push({ seconds: performance.now() / 1000, joules });
    this.#last = joules;
  }

  /** The counter is right only just after it moves, so this goes from step to step. */
  get watts(): number | null {
    const spans = this.#stretches.filter((steps) => steps.length > 1);
    const total = (key: 'seconds' | 'joules') =>
      sum(spans.map((steps) => steps.at(-1)![key] - steps[0]![key]));
    return spans.length ? total('joules') / total('seconds') : null;
  }

  get isFarUnderLimit(): boolean {
    const [watts, limit] = [this.watts, this.sensors.limitWatts];
    if (!watts || !limit || this.readings.some(isHeldBack)) return false;
    return watts < FAR_UNDER_LIMIT * limit;
  }
}

/** Medians, with every throttle reason that was seen. */
export function summarize(readings: Clocks[]): ClockSummary | null {
  if (!readings.length) return null;
  const middle = (key: 'smMhz' | 'memoryMhz' | 'watts' | 'celsius') => {
    const known = readings.flatMap((reading) => reading[key] ?? []);
    return known.length ? median(known) : null;
  };
  return {
    smMhz: middle('smMhz')!,
    minSmMhz: Math.min(...readings.map(({ smMhz }) => smMhz)),
    memoryMhz: middle('memoryMhz')!,
    watts: middle('watts'),
    celsius: middle('celsius'),
    throttle: unique(readings.flatMap(({ throttle }) => throttle)),
  };
}
