import { folder } from './kw.ts';

export const SCALE_CU = `__global__ void scale(const float* x, float* y, float by, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = by * x[i];
}
`;

/** The declaration of scale.cu. Each part can be replaced by other source text. */
export function scaleDeclaration({
  n = 1000,
  x = "{ role: 'in', dtype: 'f32', shape: [n] }",
  reference = '({ x, y }, { n }) => { for (let i = 0; i < n; i++) y[i] = 2.5 * x[i]; }',
  kernel = 'scale',
  args = "['x', 'y', 2.5, n]",
  knobs = '{ BLOCK: [256, 128, 512] }',
  more = '',
} = {}) {
  return `import { defineOperator } from 'kernelwright';
export default defineOperator({
  name: 'scale',
  shapes: [{ n: ${n} }],
  tensors: ({ n }) => ({ x: ${x}, y: { role: 'out', dtype: 'f32', shape: [n] } }),
  reference: ${reference},
  variants: {
    simple: {
      source: './scale.cu',
      knobs: ${knobs},
      plan: ({ n }, { BLOCK }) => [{ kernel: '${kernel}', grid: [Math.ceil(n / BLOCK)], block: [BLOCK], args: ${args} }],
    },
  },
  ${more}
});
`;
}

export const scaleProject = (parts = {}, files = {}) =>
  folder({ 'scale.cu': SCALE_CU, 'scale.kernel.ts': scaleDeclaration(parts), ...files });

/** A scale kernel whose time grows with WORK, and whose result does not change. */
export const slowScale = (work = 'WORK') =>
  SCALE_CU.replace(
    '  if (i < n)',
    `  float spin = i;
  for (int turn = 0; turn < ${work}; ++turn) spin = spin * 0.999f + 1;
  if (spin < 0) by = 0;
  if (i < n)`,
  );

export function npy(
  values,
  { descr = '<f4', shape = `(${values.length},)`, fortran = 'False' } = {},
) {
  const header = `{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': ${shape}, }`
    .padEnd(117)
    .concat('\n');
  return Buffer.concat([
    Buffer.from('\x93NUMPY\x01\x00\x76\x00', 'latin1'),
    Buffer.from(header),
    Buffer.from(values.buffer),
  ]);
}

export function safetensors(tensors) {
  let end = 0;
  const entries = Object.entries(tensors).map(([name, values]) => {
    end += values.byteLength;
    return [
      name,
      { dtype: 'F32', shape: [values.length], data_offsets: [end - values.byteLength, end] },
    ];
  });
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  return Buffer.concat([
    Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer),
    header,
    ...Object.values(tensors).map((values) => Buffer.from(values.buffer)),
  ]);
}
