/** The host's side of kept_rows.cuh: a plan over only the tokens that count. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv, range, roundUp, sum } from '../../core/numbers.ts';
import type { KnobValues } from '../../core/operator.ts';
import { type Argument, at } from '../../core/plan.ts';
import { sizeOf } from '../../core/tensors.ts';
import type { Target } from '../../core/tiers.ts';
import { Composition } from '../embed.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import { defines, type GradientShape } from './gradients.ts';
import {
  addExponentials,
  addGradientProducts,
  partsPerRow,
  type Slice,
  weightWaves,
} from './products.ts';

type Sizes = Omit<GradientShape, 'ignoreIndex'>;

export const ROW_STEP = 128;
export const SLICE_STEP = 256;
const SCRATCH_MB = [1000, 512, 256, 1];
/** The gradients may take this share of the scratch, however much the rest needs. */
const LEAST_SHARE = 0.25;
/** One more slice is taken to cost as much as so many waves of a product. */
const SLICE_WAVES = 1;

export const KEPT_VARIANT = {
  knobs: { SCRATCH_MB, CLUSTER: [2, 1] },
  supports: (shape: Sizes, target: Target) =>
    shape.hidden % 8 ? 'needs a hidden size that is a multiple of 8' : needsAmpere(shape, target),
  suggest: ({ tokens }: Sizes) => ({ CLUSTER: tokens > 1024 ? 2 : 1 }),
  defines,
};

export class KeptPlan extends Composition {
  readonly list;

  /** The listed tokens go in chunks of `rows`. */
  constructor(
    readonly shape: Sizes,
    readonly knobs: KnobValues,
    target: Target,
    readonly rows = roundUp(shape.tokens, ROW_STEP),
  ) {
    super(target);
    const chunks = ceilDiv(shape.tokens, rows);
    this.list = {
      tokens: 'listed',
      total: 'total',
      counts: 'counts',
      repeats: 'repeats',
      chunks,
      chunk_rows: rows,
    };
    const ints = (count: number) => ({ dtype: 'i32', shape: [count] });
    Object.assign(this.scratch, {
      listed: ints(shape.tokens),
      total: ints(1),
      counts: ints(chunks),
      repeats: ints(chunks),
      rows: { dtype: 'f32', shape: [rows, 6] },
      states: { dtype: 'bf16', shape: [rows, shape.hidden] },
      floats: { dtype: 'f32', shape: [rows, shape.hidden] },
    });
  }

  /** `batch` is an argument of that `type`, which says which tokens count. */
  listTokens(type: string, batch: Argument): void {
    const args = [batch, this.shape.tokens, this.list];
    this.launches.push({
      kernel: `list_tokens<${type}>`,
      grid: [1],
      block: [1024],
      args,
      clear: ['dHidden'],
    });
  }

  /** The argument for a `Rows`. */
  rowsOf(chunk: number, first = 0, counts = 'counts') {
    return {
      count: at(counts, chunk),
      row_words: 'rows',
      part_words: 'floats',
      parts_per_row: partsPerRow(this.shape.vocab, this.target),
      first_column: first,
      scale: Math.min(Math.LOG2E / Math.fround(this.shape.temperature), 3e38),
    };
  }

  /** A kernel with a warp for each row, whose first arguments are a `Rows` and a `Kept`. */
  byRow(kernel: string, chunk: number, ...rest: Argument[]): void {
    const kept = {
      tokens: at('listed', chunk * this.rows),
      states: 'states',
      hidden: this.shape.hidden,
    };
    this.launches.push({
      kernel,
      grid: [this.rows / 4],
      block: [128],
      args: [this.rowsOf(chunk), kept, ...rest],
    });
  }

  gather(chunk: number): void {
    this.byRow('gather_rows', chunk, 'targets', 'hiddenStates', 'weights');
  }

  /** `needsFactor` is for sums of powers, which lack the row's factor that gradients have. */
  scatter(chunk: number, needsFactor = false): void {
    this.byRow('scatter_rows', chunk, 'floats', 'dHidden', needsFactor);
  }

  /** The forward's parts, and later the sums of dHidden, share the scratch `floats`. */
  reserveFloats(perRow: number): void {
    const most = Math.max(perRow, this.shape.hidden);
    this.scratch.floats = { dtype: 'f32', shape: [this.rows, most] };
  }

  /** The widest slice that fits the scratch beside all else. */
  mostWidth(): number {
    const { rows, knobs, scratch } = this;
    const budget = knobs.SCRATCH_MB * 2 ** 20;
    const taken = sum(Object.values(scratch).map(sizeOf));
    const room = Math.max(budget - taken, LEAST_SHARE * budget);
    return SLICE_STEP * Math.max(1, Math.floor(room / (2 * SLICE_STEP * rows)));
  }

  /** Without a `place`, its powers go to the scratch of that name. */
  slice(first: number, width: number, place?: Slice['place']): Slice {
    const { rows, shape, knobs, scratch } = this;
    const ld = roundUp(width, 64);
    if (!place)
      scratch.powers = {
        dtype: 'bf16',
        shape: [rows, Math.max(ld, scratch.powers?.shape[1] ?? 0)],
      };
    const { hidden } = shape;
    return {
      rows,
      hidden,
      first,
      width,
      place: place ?? ['powers', 0],
      ld,
      cluster: knobs.CLUSTER,
    };
  }

  /** The vocabulary from `first` on, in slices whose products for dWeights fill their last waves. */
  slices(first: number, mostWidth: number): Slice[] {
    const left = this.shape.vocab - first;
    const widthsOf = (steps: number) =>
      range(ceilDiv(left, steps * SLICE_STEP)).map((i) =>
        Math.min(steps * SLICE_STEP, left - i * steps * SLICE_STEP),
      );
    const wavesOf = (widths: number[]) =>
      sum(widths.map((width) => SLICE_WAVES + weightWaves(width, this.shape.hidden, this.target)));
    const widths = minBy(
      range(mostWidth / SLICE_STEP).map((i) => widthsOf(i + 1)),
      wavesOf,
    )!;
    return widths.map((width, i) => this.slice(first + i * widths[0]!, width));
  }

  /** Each gradient is rounded once. A slice that is not `stored` has its logits made again, as their gradients. */
  addSlice(slice: Slice, stored = false): void {
    if (!stored) addExponentials(this, slice, this.rowsOf(0, slice.first), 'gradients');
    addGradientProducts(this, slice, 0);
    if (slice.first + slice.width >= this.shape.vocab) this.scatter(0);
  }
}
