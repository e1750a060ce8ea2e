/** GRPO over only the tokens that the mask keeps. settle.cu has the kernels between the products. */
import { minBy } from '../../core/collections.ts';
import { ceilDiv, clamp, range, roundUp, sum } from '../../core/numbers.ts';
import type { KnobValues, Variant } from '../../core/operator.ts';
import { at } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { KEPT_VARIANT, KeptPlan, ROW_STEP } from '../linear-logp-backward/kept.ts';
import {
  addExponentials,
  addGradientProducts,
  partColumns,
  partsPerRow,
  type Slice,
  tileFor,
} from '../linear-logp-backward/products.ts';
import { borrowedSlices } from './borrowed.ts';
import { addObjective, batchArgument, type GrpoShape } from './objective.ts';

/** Adding one more chunk to dWeights is taken to cost as much as so many more rows of a product. */
const CHUNK_OVERHEAD_ROWS = 300;
/** Each chunk rounds dWeights again. */
const MOST_CHUNKS = 8;

function started(shape: GrpoShape, knobs: KnobValues, target: Target, rows?: number): KeptPlan {
  const plan = new KeptPlan(shape, knobs, target, rows);
  plan.reserveFloats(3 * partsPerRow(shape.vocab, target));
  plan.listTokens('Batch<float>', batchArgument(shape));
  return plan;
}

/** From the masses to each row's log-probability and factor. `whole` is the vocabulary. */
function addSettling(
  plan: KeptPlan,
  shape: GrpoShape,
  whole: Slice,
  chunk: number,
  result: 'nothing' | 'powers',
): void {
  plan.byRow('raise_references', chunk, at('repeats', chunk));
  addExponentials(plan, whole, plan.rowsOf(chunk, 0, 'repeats'), result);
  const stored = result === 'powers' ? 'powers' : null;
  plan.byRow('settle_rows', chunk, batchArgument(shape), plan.list, stored, whole.ld);
}

export const fused: Variant<GrpoShape> = {
  source: './settle.cu',
  summary:
    'three products over the tokens that the mask keeps, and a fourth for logits with no room',
  ...KEPT_VARIANT,
  plan(shape, knobs, target) {
    const plan = started(shape, knobs, target);
    const most = plan.mostWidth();
    const borrowed = borrowedSlices(plan, shape.vocab - most);
    const first = sum(borrowed.map(({ width }) => width));
    const stored = [...borrowed, plan.slice(first, Math.min(most, shape.vocab - first))];
    const end = Math.min(first + most, shape.vocab);
    const from = (start: number) => ({
      ...stored.at(-1)!,
      first: start,
      width: shape.vocab - start,
    });
    plan.gather(0);
    for (const slice of stored) addExponentials(plan, slice, plan.rowsOf(0, slice.first), 'depths');
    if (end < shape.vocab) addExponentials(plan, from(end), plan.rowsOf(0, end), 'nothing');
    addSettling(plan, shape, from(0), 0, 'nothing');
    for (const { place, first: own, ld } of stored)
      plan.byRow('expand_depths', 0, at(...place), own, ld, Math.log2(partColumns(target)));
    for (const slice of stored) plan.addSlice(slice, true);
    for (const slice of plan.slices(end, most)) plan.addSlice(slice);
    addObjective(plan, shape, 'float');
    return plan.plan;
  },
};

function chunkRows(
  { tokens, hidden, vocab }: GrpoShape,
  megabytes: number,
  target: Target,
): number {
  const floats = Math.max(3 * partsPerRow(vocab, target), hidden);
  const rowBytes = 2 * roundUp(vocab, 64) + 4 * floats + 2 * hidden;
  const most = clamp(
    Math.floor((megabytes * 2 ** 20) / rowBytes / ROW_STEP),
    1,
    ceilDiv(tokens, ROW_STEP),
  );
  const sizes = range(most).map((i) => (most - i) * ROW_STEP);
  const timeOf = (rows: number) =>
    ceilDiv(tokens, rows) * (tileFor(rows, hidden, target).time + CHUNK_OVERHEAD_ROWS);
  return (
    minBy(
      sizes.filter((rows) => tokens <= MOST_CHUNKS * rows),
      timeOf,
    ) ?? sizes[0]!
  );
}

export const chunked: Variant<GrpoShape> = {
  source: './settle.cu',
  summary: 'three products over chunks of the tokens that the mask keeps',
  ...KEPT_VARIANT,
  supports: (shape, target) =>
    shape.accumulate === 'bf16' ? KEPT_VARIANT.supports(shape, target) : 'needs accumulate=bf16',
  constraint: ({ SCRATCH_MB }, shape, target) =>
    shape.tokens <= MOST_CHUNKS * chunkRows(shape, SCRATCH_MB, target) ||
    `it would need over ${MOST_CHUNKS} chunks`,
  plan(shape, knobs, target) {
    const plan = started(shape, knobs, target, chunkRows(shape, knobs.SCRATCH_MB, target));
    const whole = plan.slice(0, shape.vocab);
    for (const chunk of range(plan.list.chunks)) {
      plan.gather(chunk);
      addExponentials(plan, whole, plan.rowsOf(chunk), 'powers');
      addSettling(plan, shape, whole, chunk, 'powers');
      addGradientProducts(plan, whole, chunk);
      plan.scatter(chunk, true);
    }
    addObjective(plan, shape, 'float');
    return plan.plan;
  },
};
