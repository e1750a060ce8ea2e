import { ceilDiv, defineOperator } from 'kernelwright';

export default defineOperator({
  name: 'transpose',
  shapes: [{ rows: 4096, columns: 4096 }],
  cpuShapes: [{ rows: 256, columns: 256 }],
  checkShapes: [{ rows: 33, columns: 70 }],
  tensors: ({ rows, columns }) => ({
    input: { role: 'in', dtype: 'f32', shape: [rows, columns] },
    output: { role: 'out', dtype: 'f32', shape: [columns, rows] },
  }),
  reference: ({ input, output }, { rows, columns }) => {
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++)
        output[column * rows + row] = input[row * columns + column];
    }
  },
  variants: {
    tiled: {
      source: './transpose.cu',
      plan: ({ rows, columns }) => [
        {
          kernel: 'transpose',
          grid: [ceilDiv(columns, 32), ceilDiv(rows, 32)],
          block: [32, 8],
          args: ['input', 'output', rows, columns],
        },
      ],
    },
  },
});
