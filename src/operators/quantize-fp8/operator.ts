import { ceilDiv } from '../../core/numbers.ts';
import { defineOperator, type TensorSpecs } from '../../core/operator.ts';
import { oneOf, wholeNumbers } from '../../core/shape.ts';
import { SCALE_BLOCK } from '../gemm/problem.ts';
import { ROW_DTYPES, type RowDtype } from '../rows.ts';

/** `blockRows` share a scale: 1 for activations, 128 for weights. */
export type QuantizeFp8Shape = {
  rows: number;
  columns: number;
  dtype: RowDtype;
  blockRows: number;
};

const [LARGEST, LEAST_MAGNITUDE, SEGMENTS_A_BLOCK] = [448, 1e-10, 32];

const scalesShape = ({ rows, columns, blockRows }: QuantizeFp8Shape): [number, number] => [
  ceilDiv(rows, blockRows),
  ceilDiv(columns, SCALE_BLOCK),
];

function reference({ x, q, scales }: Record<string, Float64Array>, shape: QuantizeFp8Shape): void {
  const { columns, blockRows } = shape;
  const [, across] = scalesShape(shape);
  const blockOf = (i: number) =>
    Math.floor(i / columns / blockRows) * across + Math.floor((i % columns) / SCALE_BLOCK);
  scales!.fill(LEAST_MAGNITUDE / LARGEST);
  x!.forEach((value, i) => {
    if (Math.abs(value) / LARGEST > scales![blockOf(i)]!)
      scales![blockOf(i)] = Math.abs(value) / LARGEST;
  });
  x!.forEach((value, i) => {
    q![i] = value / scales![blockOf(i)]!;
  });
}

export const quantizeFp8 = defineOperator<QuantizeFp8Shape, TensorSpecs>({
  name: 'quantize-fp8',
  summary: 'e4m3 with a scale for each block, as a block-scaled GEMM takes it',
  shapes: [{ rows: 4096, columns: 7168, dtype: 'bf16' }] as QuantizeFp8Shape[],
  cpuShapes: [{ rows: 64, columns: 512 }],
  checkShapes: [
    { rows: 3, columns: 131, dtype: 'f32' },
    { rows: 130, columns: 264, dtype: 'f16', blockRows: 128 },
  ],
  optional: { blockRows: 1 },
  validate: (shape) =>
    wholeNumbers(shape, ['rows', 'columns'], 1, 2 ** 30) ??
    oneOf(shape, 'dtype', ROW_DTYPES) ??
    oneOf(shape, 'blockRows', [1, SCALE_BLOCK]),
  tensors: (shape) => ({
    x: { role: 'in', dtype: shape.dtype, shape: [shape.rows, shape.columns] },
    q: {
      role: 'out',
      dtype: 'e4m3',
      shape: [shape.rows, shape.columns],
      tolerance: { rtol: 2 ** -4, scaleTol: 0, atol: 1.001 * 2 ** -10 },
    },
    scales: {
      role: 'out',
      dtype: 'f32',
      shape: scalesShape(shape),
      tolerance: { rtol: 2 ** -22, scaleTol: 0, atol: 0 },
    },
  }),
  reference,
  cost: ({ rows, columns }) => ({ flops: 2 * rows * columns, unit: 'f32', tokens: rows }),
  variants: {
    blocks: {
      source: './quantize.cu',
      summary: 'one read, with each block held in registers',
      defines: ({ dtype, blockRows, columns }) => ({
        ELEMENT: dtype,
        BLOCK_ROWS: blockRows,
        ALIGNED: columns % 8 === 0,
      }),
      plan(shape) {
        const [down, across] = scalesShape(shape);
        return [
          {
            kernel: 'quantize_fp8',
            grid: [ceilDiv(down * across, shape.blockRows === 1 ? SEGMENTS_A_BLOCK : 1)],
            block: [256],
            args: ['x', 'q', 'scales', shape.rows, shape.columns],
            overlap: true,
          },
        ];
      },
    },
  },
  peers: {
    torch: { python: './peers.py:plain' },
    'torch-compile': { python: './peers.py:compiled' },
  },
});
