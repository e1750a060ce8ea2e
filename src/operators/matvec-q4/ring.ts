/** The host's side of ring.cu. */
import { ceilDiv, range } from '../../core/numbers.ts';
import type { KnobValues, Variant } from '../../core/operator.ts';
import type { Target } from '../../core/tiers.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import { defines, type MatvecShape, problemArgument } from './problem.ts';

const [MOST_ROWS, MOST_TILES] = [32, 8];

const tokenTiles = ({ m }: MatvecShape) => ceilDiv(m, 8);
const sharedBytes = (shape: MatvecShape, { TILES, WARPS }: KnobValues) =>
  WARPS * (2048 * tokenTiles(shape) + TILES * (1024 + 64));
const tilesPerSm = ({ n }: MatvecShape, { smCount }: Target) => ceilDiv(n, 16 * smCount);

function constraint(knobs: KnobValues, shape: MatvecShape, target: Target): true | string {
  const { TILES, WARPS, BUNCH } = knobs;
  const registers = tokenTiles(shape) * (4 * (TILES + BUNCH) + 18) + 8 * BUNCH + 48;
  if (registers > Math.min(216, 2048 / WARPS)) return 'the sums do not fit the registers';
  return sharedBytes(shape, knobs) <= target.sharedBytesPerBlock || 'the rings do not fit';
}

/** The tallest block that fits, up to an SM's share of the rows. */
function suggest(shape: MatvecShape, target: Target): KnobValues {
  const most = Math.min(tilesPerSm(shape, target), MOST_TILES);
  const choices = range(most).flatMap((fewer) => {
    const TILES = most - fewer;
    const bunches = TILES < 4 ? [1] : [2, 1];
    return [16, 8, 4].flatMap((WARPS) => bunches.map((BUNCH) => ({ TILES, WARPS, BUNCH })));
  });
  return choices.find((knobs) => constraint(knobs, shape, target) === true)!;
}

export const ring: Variant<MatvecShape> = {
  source: './ring.cu',
  summary: 'tall blocks that read x once, for a few rows',
  knobs: { TILES: range(MOST_TILES).map((i) => i + 1), WARPS: [8, 4, 16], BUNCH: [1, 2] },
  supports(shape, target) {
    if (shape.invariant) return 'chooses its warps by the size of the batch';
    if (shape.group !== 128) return 'takes only groups of 128';
    return shape.m > MOST_ROWS ? `takes at most ${MOST_ROWS} rows` : needsAmpere(shape, target);
  },
  // It wins on Hopper where one wave of blocks covers the rows. No other architecture has timed it.
  preferred: (shape, target) =>
    target.capability === 90 &&
    shape.m > 8 &&
    suggest(shape, target).TILES === tilesPerSm(shape, target),
  constraint,
  suggest,
  defines: (shape) => ({ ...defines(shape), TOKEN_TILES: tokenTiles(shape) }),
  plan: (shape, knobs) => [
    {
      kernel: 'matvec_ring',
      grid: [ceilDiv(shape.n, 16 * knobs.TILES)],
      block: [32 * knobs.WARPS],
      sharedBytes: sharedBytes(shape, knobs),
      args: [problemArgument(shape), 'y'],
    },
  ],
};
