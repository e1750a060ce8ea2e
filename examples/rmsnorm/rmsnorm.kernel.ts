import { defineOperator } from 'kernelwright';

const EPS = 1e-5;

export default defineOperator({
  name: 'rmsnorm',
  shapes: [{ rows: 1024, columns: 4096 }],
  cpuShapes: [{ rows: 16, columns: 1024 }],
  checkShapes: [{ rows: 3, columns: 77 }],
  tensors: ({ rows, columns }) => ({
    x: { role: 'in', dtype: 'f16', shape: [rows, columns] },
    weight: { role: 'in', dtype: 'f16', shape: [columns] },
    y: { role: 'out', dtype: 'f16', shape: [rows, columns] },
  }),
  reference: ({ x, weight, y }, { rows, columns }) => {
    for (let start = 0; start < rows * columns; start += columns) {
      let squares = 0;
      for (let i = 0; i < columns; i++) squares += x[start + i] ** 2;
      const scale = 1 / Math.sqrt(squares / columns + EPS);
      for (let i = 0; i < columns; i++) y[start + i] = x[start + i] * scale * weight[i];
    }
  },
  cost: ({ rows, columns }) => ({ flops: 4 * rows * columns, unit: 'f32' }),
  variants: {
    'block-per-row': {
      source: './rmsnorm.cu',
      knobs: { BLOCK: [256, 64, 128, 512, 1024] },
      plan: ({ rows, columns }, { BLOCK }) => [
        {
          kernel: 'rmsnorm',
          grid: [rows],
          block: [BLOCK],
          args: ['x', 'weight', 'y', columns, EPS],
        },
      ],
    },
  },
  peers: { torch: { python: './rmsnorm.py:rmsnorm' } },
});
