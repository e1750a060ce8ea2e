import { ceilDiv } from '../../core/numbers.ts';
import { defineOperator, type Knobs, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import type { Target } from '../../core/tiers.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import { GROUPS, nibbleOf, packedShapes, scaleOf } from './packing.ts';
import { defines, type MatvecShape, problemArgument } from './problem.ts';
import { ring } from './ring.ts';
import { wgmma } from './wgmma.ts';

const SCALE_STD = 0.02;
/** The order of a sum depends on the warps that share it, and on nothing else. */
const INVARIANT_WARPS = 8;

/** Tiles of 8 rows of x in a block. */
const tokenTiles = ({ m }: MatvecShape) => Math.min(ceilDiv(m, 8), 4);
const isOneRow = ({ m, invariant }: MatvecShape) => m === 1 && !invariant;

const argumentsOf = (shape: MatvecShape) => [problemArgument(shape), 'y'];
const naivePlan = (types: string) => (shape: MatvecShape) => [
  {
    kernel: `matvec_naive<${types}>`,
    grid: [ceilDiv(shape.n, 128), shape.m],
    block: [128],
    args: argumentsOf(shape),
  },
];

/** About as many warps of the one-row kernel as an SM has registers for. */
const RESIDENT_WARPS = 40;

/** The most warps a block with which all blocks run in one wave. A short k is loaded all at once. */
function knobsForOneRow({ n, k }: MatvecShape, { smCount }: Target) {
  const fitsOneWave = (warps: number) =>
    ceilDiv(n, 16) <= Math.floor(RESIDENT_WARPS / warps) * smCount;
  // Here 16 warps would be mostly idle in their second turn.
  const steps = ceilDiv(k, 128);
  if (steps > 16 && steps <= 24 && fitsOneWave(20))
    return { WARPS: steps <= 20 ? 20 : 12, DEPTH: 1 };
  const WARPS = [16, 8, 4].find(fitsOneWave) ?? 8;
  return { WARPS, DEPTH: WARPS === 16 && k <= 2 * 128 * WARPS ? 2 : 1 };
}

/**
 * Many light warps beat few deep ones. A second tile halves the reads of x, once there are blocks to
 * spare. On sm_120 it spills.
 */
function knobsForMany(shape: MatvecShape, { smCount, capability }: Target): Knobs {
  const { m, n } = shape;
  const hasTwoTokenTiles = tokenTiles(shape) === 2;
  if (n >= (hasTwoTokenTiles ? 30 : 128) * smCount && capability < 120)
    return { TILES: 2, WARPS: 8, PREFETCH: Number(hasTwoTokenTiles) };
  return { TILES: 1, WARPS: n < 32 * smCount ? 16 : m > 8 || (m > 4 && n > 64 * smCount) ? 4 : 8 };
}

export const matvecQ4 = defineOperator<MatvecShape, TensorSpecs>({
  name: 'matvec-q4',
  summary: 'rows of activations times 4-bit weights',
  shapes: [{ m: 1, n: 14336, k: 4096, group: 128, dtype: 'bf16' }],
  cpuShapes: [{ n: 256, k: 1024 }],
  checkShapes: [
    { m: 11, n: 37, k: 352, group: 32, dtype: 'f16' },
    { m: 1, n: 21, k: 416, group: 32 },
    { m: 3, n: 50, k: 4160, group: 64 },
    { m: 13, n: 50, k: 2176 },
  ],
  optional: { invariant: false },
  validate: (shape) =>
    wholeNumbers(shape, ['m'], 1, 65535) ??
    wholeNumbers(shape, ['n', 'k'], 1, 2 ** 30) ??
    oneOf(shape, 'group', GROUPS) ??
    oneOf(shape, 'dtype', ['bf16', 'f16']) ??
    (shape.k % shape.group ? `k must be a multiple of the group, ${shape.group}` : undefined),
  tensors: (shape) => ({
    x: { role: 'in', dtype: shape.dtype, shape: [shape.m, shape.k] },
    weights: { role: 'in', dtype: 'u32', shape: packedShapes(shape).weights, init: 'bits' },
    scales: {
      role: 'in',
      dtype: shape.dtype,
      shape: packedShapes(shape).scales,
      init: { normal: { std: SCALE_STD } },
    },
    y: { role: 'out', dtype: shape.dtype, shape: [shape.m, shape.n] },
  }),
  reference({ x, weights, scales, y }, shape) {
    const { m, n, k } = shape;
    for (let row = 0; row < n; row++) {
      for (let column = 0; column < k; column++) {
        const [nibble, at] = [nibbleOf(shape, row, column), scaleOf(shape, row, column)];
        const weight =
          ((weights![Math.floor(nibble / 8)]! >>> (4 * (nibble % 8))) & 15) * scales![at]! +
          scales![at + 1]!;
        for (let token = 0; token < m; token++)
          y![token * n + row]! += weight * x![token * k + column]!;
      }
    }
  },
  deviceReference: {
    source: './naive.cu',
    precision: 'f64',
    defines,
    plan: naivePlan('double, double'),
  },
  // One rounding of the result, and a thousandth of a typical output, whose weights are about nine scales.
  tolerance: ({ dtype, k }) => ({
    rtol: dtype === 'bf16' ? 2 ** -8 : 2 ** -11,
    scaleTol: 0,
    atol: 9e-3 * SCALE_STD * Math.sqrt(k),
  }),
  cost: ({ m, n, k }) => ({ flops: 2 * m * n * k, tokens: m }),
  variants: {
    wgmma,
    ring,
    mma: {
      source: './mma.cu',
      summary: 'codes fed to tensor cores without a multiply',
      knobs: {
        TILES: [1, 2, 4],
        WARPS: [8, 2, 4, 12, 16, 20],
        DEPTH: [1, 2, 3, 4],
        PREFETCH: [0, 1, 2],
      },
      supports: needsAmpere,
      constraint: ({ TILES, WARPS, DEPTH }, shape) => {
        if (shape.invariant && WARPS !== INVARIANT_WARPS)
          return `invariant needs WARPS=${INVARIANT_WARPS}`;
        const registers = TILES * (DEPTH * (8 + 256 / shape.group) + 8 * tokenTiles(shape)) + 48;
        return (
          (registers <= Math.min(208, 2048 / WARPS) && TILES * WARPS * tokenTiles(shape) <= 64) ||
          'the steps in flight do not fit'
        );
      },
      suggest: (shape, target) => ({
        ...(isOneRow(shape) ? knobsForOneRow : knobsForMany)(shape, target),
        ...((shape.invariant || shape.m > 16) && { WARPS: INVARIANT_WARPS }),
      }),
      defines: (shape) => ({
        ...defines(shape),
        TOKEN_TILES: tokenTiles(shape),
        ONE_ROW: isOneRow(shape),
        ...(shape.m > 8 * tokenTiles(shape) && { MANY_BLOCKS: true }),
      }),
      plan: (shape, { TILES, WARPS }) => [
        {
          kernel: 'matvec_mma',
          grid: [ceilDiv(shape.n, 16 * TILES), ceilDiv(shape.m, 8 * tokenTiles(shape))],
          block: [32 * WARPS],
          args: argumentsOf(shape),
        },
      ],
    },
    naive: {
      source: './naive.cu',
      summary: 'a thread for each output',
      baseline: true,
      defines,
      plan: naivePlan('float, ELEMENT'),
    },
  },
  peers: { torch: { python: './peers.py:int4pack' } },
});
