/** The host's side of warpgroup_tiles.cuh. */
import { ceilDiv, clamp } from '../../core/numbers.ts';
import { type Argument, tensorMap } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { needsHopper } from '../tile-pipeline.ts';
import { type Problem, pageCount, slotsOf, storagesOf } from './general.ts';

/** Beyond this, the cap magnifies the error of `bend` past the log-sum-exp's tolerance. */
const MOST_CAP = 128;

export const takesWarpgroups = (p: Problem, target: Target): true | string =>
  p.masking !== 'none'
    ? 'takes no mask'
    : p.softCap > MOST_CAP
      ? `takes no softCap above ${MOST_CAP}`
      : needsHopper(p, target);

export function mapOf(
  p: Problem,
  tensor: string,
  side: 'queries' | 'keys',
  boxRows: number,
): Argument {
  const { strides } = storagesOf(p)[side];
  const batch = p.packed ? 1 : p.batch;
  const [rows, heads, count] =
    side === 'queries'
      ? [p.seq, p.heads, batch]
      : [p.page || p.kvSeq, p.kvHeads, p.page ? pageCount(p) : batch];
  return tensorMap({
    tensor,
    dims: [p.dim, rows, heads, count],
    strides: [strides.row, strides.head, rows * heads * p.dim],
    box: [64, boxRows, 1, 1],
    swizzle: 128,
    l2Promotion: 256,
  });
}

/** How many key heads to each of equal sections that hold at most `fitting`. */
function evenSections(p: Problem, fitting: number): number {
  const all = (p.packed ? 1 : p.batch) * p.kvHeads;
  return ceilDiv(all, ceilDiv(all, clamp(Math.floor(fitting), 1, all)));
}

/** A section's keys and values take this share of L2. */
const L2_SHARE = 0.4;

/** Causal tiles differ in length, so as many heads as L2 allows are sorted together. */
export function querySections(p: Problem, rows: number, { l2Bytes }: Target) {
  const fitting = p.causal ? (L2_SHARE * l2Bytes) / (4 * p.kvSeq * p.dim) : 1;
  return {
    per_head: slotsOf(p, 'queries', rows),
    section_heads: (p.heads / p.kvHeads) * evenSections(p, fitting),
  };
}

/** A head's blocks pass over its queries together, so L2 need not hold them. Two waves even out the last. */
export function keySections(p: Problem, rows: number, { smCount }: Target) {
  const slots = slotsOf(p, 'keys', rows);
  return { per_head: slots, section_heads: evenSections(p, p.causal ? (2 * smCount) / slots : 1) };
}
