import { bytesOf } from '../../core/dtypes.ts';
import { ceilDiv, roundUp } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { ROW_DTYPES, type RowDtype } from '../rows.ts';

export type ReduceShape = { n: number; dtype: RowDtype };

/** So many that no SM idles, and so few that one block adds their sums quickly. */
const MOST_BLOCKS = 16384;

const defines = ({ dtype }: ReduceShape) => ({ ELEMENT: dtype });
const naivePlan =
  (real: string, blocks: number) =>
  ({ n }: ReduceShape) => [
    {
      kernel: `sum_naive<${real}>`,
      grid: [blocks],
      block: [1024],
      args: ['x', 'sum', n],
      clear: ['sum'],
    },
  ];

export const reduce = defineOperator<ReduceShape, TensorSpecs>({
  name: 'reduce',
  summary: 'a deterministic sum',
  shapes: [{ n: 2 ** 28, dtype: 'f32' }],
  cpuShapes: [{ n: 100000 }],
  checkShapes: [{ n: 1 }, { n: 70001, dtype: 'bf16' }],
  validate: (shape) => wholeNumbers(shape, ['n'], 1, 2 ** 40) ?? oneOf(shape, 'dtype', ROW_DTYPES),
  tensors: ({ n, dtype }) => ({
    x: { role: 'in', dtype, shape: [n] },
    sum: { role: 'out', dtype: 'f32', shape: [1] },
  }),
  reference: ({ x, sum }) => sum!.set([x!.reduce((total, value) => total + value)]),
  deviceReference: {
    source: './naive.cu',
    precision: 'f64',
    defines,
    plan: naivePlan('double', 256),
  },
  // The terms cancel to about √n, and the baseline's error grows with the length of each thread's chain.
  tolerance: ({ n }) => ({
    rtol: 1e-6,
    scaleTol: 0,
    atol: Math.sqrt(n) * (1e-6 + 4e-9 * Math.sqrt(n)),
  }),
  cost: ({ n }) => ({ flops: n, unit: 'f32' }),
  variants: {
    tree: {
      source: './tree.cu',
      summary: 'two levels of blocks, in a fixed order',
      knobs: { THREADS: [512, 256, 1024], LOADS: [4, 2, 8] },
      plan({ n, dtype }, { THREADS, LOADS }) {
        const perBlock = roundUp(ceilDiv(n, MOST_BLOCKS), (THREADS * LOADS * 16) / bytesOf(dtype));
        const blocks = ceilDiv(n, perBlock);
        const level = (type: string, from: string, to: string, count: number, each: number) => ({
          kernel: `sum_tree<kw::${type}>`,
          grid: [ceilDiv(count, each)],
          block: [THREADS],
          args: [from, to, count, each],
          overlap: true,
        });
        if (blocks === 1) return [level(dtype, 'x', 'sum', n, n)];
        return {
          scratch: { partials: { dtype: 'f32', shape: [blocks] } },
          launches: [
            level(dtype, 'x', 'partials', n, perBlock),
            level('f32', 'partials', 'sum', blocks, blocks),
          ],
        };
      },
    },
    naive: {
      source: './naive.cu',
      summary: 'one block',
      baseline: true,
      defines,
      plan: naivePlan('float', 1),
    },
  },
  peers: { torch: { python: './peers.py:total' } },
});
