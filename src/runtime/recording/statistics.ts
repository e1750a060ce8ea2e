import { type Dtype, decode } from '../../core/dtypes.ts';
import type { Statistics } from './model.ts';

/** What is kept of a buffer that is not stored. */
export class Summariser {
  #min = Number.POSITIVE_INFINITY;
  #max = Number.NEGATIVE_INFINITY;
  #sum = 0;
  #magnitude = 0;
  #finite = 0;
  #all = 0;

  constructor(readonly dtype: Dtype | null) {}

  add(chunk: Uint8Array): void {
    const values = decode(this.dtype ?? 'u8', chunk);
    let [min, max, sum, magnitude, finite] = [this.#min, this.#max, 0, 0, 0];
    for (let i = 0; i < values.length; i++) {
      const value = values[i]!;
      if (!Number.isFinite(value)) continue;
      if (value < min) min = value;
      if (value > max) max = value;
      sum += value;
      magnitude += Math.abs(value);
      finite++;
    }
    [this.#min, this.#max] = [min, max];
    this.#sum += sum;
    this.#magnitude += magnitude;
    this.#finite += finite;
    this.#all += values.length;
  }

  finish(): Statistics {
    const known = (value: number) => (Number.isFinite(value) ? value : null);
    return {
      min: known(this.#min),
      max: known(this.#max),
      mean: known(this.#sum / this.#finite),
      meanMagnitude: known(this.#magnitude / this.#finite),
      nonFinite: this.#all - this.#finite,
    };
  }
}
