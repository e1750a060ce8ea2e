/** What a race gives for each contender, and the figures that follow from it. */
import { type Interval, meanInterval, median, medianInterval, widened } from './statistics.ts';

export interface Timings {
  /** Microseconds per launch, one for each round. */
  samplesUs: number[];
  /** The mean of each long turn. null where turns were short. */
  turnsUs: number[] | null;
  launchesPerRound: number;
  /** On a card that had rested. */
  burstUs: number | null;
  /** The whole card's, while this ran alone. */
  watts: number | null;
}

type Samples = Pick<Timings, 'samplesUs' | 'turnsUs'>;

/** Separate runs place memory differently, and so differ by this much however many rounds each has. */
export const BETWEEN_RUNS = 0.005;

export const timeOf = ({ samplesUs, turnsUs }: Samples): Interval =>
  turnsUs ? meanInterval(turnsUs) : medianInterval(samplesUs);

export const sustainedUs = ({ samplesUs, turnsUs }: Samples): number =>
  turnsUs ? meanInterval(turnsUs).value : median(samplesUs);

/** From each turn's own ratio: pairing cancels the drift of temperature. */
export function pairedRatio(over: Samples, under: Samples): Interval {
  const divide = (a: number[], b: number[]) => a.map((us, i) => us / b[i]!);
  return over.turnsUs && under.turnsUs
    ? meanInterval(divide(over.turnsUs, under.turnsUs))
    : medianInterval(divide(over.samplesUs, under.samplesUs));
}

/** With an interval that holds for another run too. */
export const ratioOf = (over: Samples, under: Samples): Interval =>
  widened(pairedRatio(over, under), BETWEEN_RUNS);
