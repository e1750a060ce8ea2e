import { bytesOf } from '../../core/dtypes.ts';
import { ceilDiv } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { MMA_TILINGS, mmaGeometry } from '../gemm/mma-tile.ts';
import { tolerance } from '../gemm/operator.ts';
import { needsAmpere } from '../tile-pipeline.ts';
import {
  definesOf,
  type GroupedGemmShape,
  isAlongK,
  mostTiles,
  needsAlignedRows,
  PASSES,
  plainArguments,
  productOf,
  ROUTINGS,
} from './problem.ts';
import { drawEnds, groupedReference } from './reference.ts';
import { wgmma } from './wgmma.ts';

export const groupedGemm = defineOperator<GroupedGemmShape, TensorSpecs>({
  name: 'grouped-gemm',
  summary: "each expert's rows by its weights, and both gradients",
  shapes: [{ groups: 8, m: 16384, n: 14336, k: 4096, dtype: 'bf16' }] as GroupedGemmShape[],
  cpuShapes: [{ groups: 4, m: 192, n: 64, k: 64 }],
  checkShapes: [
    { groups: 5, m: 150, n: 72, k: 88, routing: 'ragged' },
    { groups: 5, m: 150, n: 72, k: 88, routing: 'broken', pass: 'input-grad', dtype: 'f16' },
    { groups: 5, m: 150, n: 72, k: 88, routing: 'ragged', pass: 'weight-grad' },
  ],
  optional: { pass: 'forward', routing: 'balanced' },
  validate: (shape) =>
    wholeNumbers(shape, ['groups'], 1, 32768) ??
    wholeNumbers(shape, ['m', 'n', 'k'], 1, 2 ** 30) ??
    oneOf(shape, 'dtype', ['bf16', 'f16']) ??
    oneOf(shape, 'pass', PASSES) ??
    oneOf(shape, 'routing', ROUTINGS),
  tensors(shape) {
    const { a, b, c } = productOf(shape);
    const { dtype, groups } = shape;
    return {
      a: { role: 'in', dtype, shape: a.dims },
      b: { role: 'in', dtype, shape: b.dims },
      ends: { role: 'in', dtype: 'i32', shape: [groups], init: drawEnds(shape) },
      c: { role: 'out', dtype, shape: c.dims },
    };
  },
  backward: ({ pass }) =>
    pass === 'forward'
      ? (
          [
            ['a', 'b', 'input-grad'],
            ['b', 'a', 'weight-grad'],
          ] as const
        ).map(([of, other, own]) => ({
          operator: 'grouped-gemm',
          shape: { pass: own },
          inputs: { a: 'grad:c', b: other, ends: 'ends' },
          gradients: { [of]: 'c' },
        }))
      : undefined,
  reference: groupedReference,
  deviceReference: {
    source: './reference.cu',
    precision: 'f64',
    defines: definesOf,
    plan: (shape) => [
      {
        kernel: 'grouped_reference',
        grid: [ceilDiv(productOf(shape).size.n, 64), 16, shape.groups + Number(!isAlongK(shape))],
        block: [256],
        args: plainArguments(shape),
      },
    ],
  },
  tolerance: (shape) =>
    tolerance({ k: productOf(shape).size.k, dtype: shape.dtype, out: 'auto', alpha: 1, beta: 0 }),
  cost: ({ groups, m, n, k, dtype, pass }) => ({
    flops: 2 * m * n * k,
    // The weights of an expert with no rows are not read.
    bytes:
      bytesOf(dtype) *
      (m * (n + k) + (pass === 'weight-grad' ? groups : Math.min(groups, m)) * n * k),
    tokens: m,
    unit: 'f16',
  }),
  variants: {
    wgmma,
    mma: {
      source: './mma.cu',
      summary: 'mma.sync fed by cp.async',
      knobs: { ...MMA_TILINGS, BLOCK_M: [64, 128], BLOCK_N: [128, 64] },
      supports: (shape, target) =>
        target.capability >= 80 ? needsAlignedRows(shape) : needsAmpere(shape, target),
      suggest: () => ({ STAGES: 4 }),
      defines: definesOf,
      plan: (shape, knobs, target) => [
        {
          kernel: 'grouped_mma',
          ...mmaGeometry(knobs, mostTiles(shape, knobs.BLOCK_M, knobs.BLOCK_N), target),
          args: plainArguments(shape),
          overlap: true,
        },
      ],
    },
    naive: {
      source: './naive.cu',
      summary: 'one thread for each element',
      baseline: true,
      defines: definesOf,
      plan(shape) {
        const { matrices, stride } = productOf(shape).c;
        return [
          {
            kernel: 'grouped_naive',
            grid: [ceilDiv(matrices * stride, 256)],
            block: [256],
            args: plainArguments(shape),
          },
        ];
      },
    },
  },
  peers: { torch: { python: './peers.py:grouped' } },
});
