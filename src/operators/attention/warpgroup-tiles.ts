/** The host's side of warpgroup_tiles.cuh. */
import { ceilDiv, clamp } from '../../core/numbers.ts';
import { type Argument, tensorMap } from '../../core/plan.ts';
import type { Target } from '../../core/tiers.ts';
import { needsHopper } from '../tile-pipeline.ts';
import { type Problem, pageCount, storagesOf } from './general.ts';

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
export function evenSections(p: Problem, fitting: number): number {
  const all = (p.packed ? 1 : p.batch) * p.kvHeads;
  return ceilDiv(all, ceilDiv(all, clamp(Math.floor(fitting), 1, all)));
}
