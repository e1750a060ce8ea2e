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

/** The median, with the order statistics that hold it 95% of the time whatever the distribution. */
export function medianInterval(values: readonly number[]): Interval {
  const sorted = values.toSorted((a, b) => a - b);
  const count = sorted.length;
  const rank = Math.floor((count + 1 - 1.96 * Math.sqrt(count)) / 2);
  if (count < 6) return { value: median(sorted), low: null, high: null };
  return { value: median(sorted), low: sorted[rank - 1]!, high: sorted[count - rank]! };
}

/** The median of each round's ratio. Pairing cancels the drift of clocks and temperature. */
export const pairedRatio = (over: readonly number[], under: readonly number[]): Interval =>
  medianInterval(over.map((value, round) => value / under[round]!));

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
