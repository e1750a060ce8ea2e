import { sum } from '../../core/numbers.ts';

export interface Interval {
  value: number;
  /** A 95% confidence interval. null with too few samples to have one. */
  low: number | null;
  high: number | null;
}

export function quantile(values: readonly number[], q: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const position = q * (sorted.length - 1);
  const below = Math.floor(position);
  return sorted[below]! + (position - below) * (sorted[Math.ceil(position)]! - sorted[below]!);
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** Student's t at 95%, by degrees of freedom from 1. */
const STUDENT = [12.71, 4.3, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31];

/** The geometric mean, for a few values that are themselves means of many. */
export function meanInterval(values: readonly number[]): Interval {
  const [logs, count] = [values.map(Math.log), values.length];
  const mean = sum(logs) / count;
  if (count < 2) return { value: Math.exp(mean), low: null, high: null };
  const variance = sum(logs.map((log) => (log - mean) ** 2)) / (count - 1);
  const reach = (STUDENT[count - 2] ?? STUDENT.at(-1)!) * Math.sqrt(variance / count);
  return { value: Math.exp(mean), low: Math.exp(mean - reach), high: Math.exp(mean + reach) };
}

/** At least this share of the value to each side. */
export const widened = ({ value, low, high }: Interval, share: number): Interval => ({
  value,
  low: low && Math.min(low, value / (1 + share)),
  high: high && Math.max(high, value * (1 + share)),
});

/** The median, with the order statistics that hold it 95% of the time whatever the distribution. */
export function medianInterval(values: readonly number[]): Interval {
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  const rank = Math.floor((count + 1 - 1.96 * Math.sqrt(count)) / 2);
  if (count < 6) return { ...meanInterval(sorted), value: median(sorted) };
  return { value: median(sorted), low: sorted[rank - 1]!, high: sorted[count - rank]! };
}

/** The ratio of two runs' medians, where rounds cannot be paired. The interval is the widest that both allow. */
export function unpairedRatio(
  over: number,
  overSamples: readonly number[],
  under: number,
  underSamples: readonly number[],
): Interval {
  const [a, b] = [medianInterval(overSamples), medianInterval(underSamples)];
  const value = over / under;
  if (a.low === null || b.low === null) return { value, low: null, high: null };
  const scale = value / (a.value / b.value);
  return { value, low: (scale * a.low) / b.high!, high: (scale * a.high!) / b.low };
}

export const halfWidth = ({ value, low, high }: Interval): number =>
  low === null || high === null ? Number.POSITIVE_INFINITY : (high - low) / 2 / value;

export const round = (value: number, digits = 4): number => Number(value.toPrecision(digits));

export const roundInterval = ({ value, low, high }: Interval): Interval => ({
  value: round(value),
  low: low && round(low),
  high: high && round(high),
});
