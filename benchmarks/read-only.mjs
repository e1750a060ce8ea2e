// matvec-q4 against a kernel that only reads as many bytes. Needs a GPU.
// Run after a build: node benchmarks/read-only.mjs
import { kw, write } from './support.mjs';

write(
  'read.cu',
  `#include <kw/mma.cuh>
__global__ void read_only(const uint4* data, int* done) {
  unsigned folded = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint4 word = kw::load_streaming(data + (size_t(blockIdx.x) * 4 + i) * 256 + threadIdx.x);
    folded |= word.x | word.y | word.z | word.w;
  }
  if (folded == 0 || blockIdx.x + threadIdx.x == 0) *done = 1;
}`,
);
write(
  'read.kernel.ts',
  `export default {
    name: 'read-only',
    shapes: [{ blocks: 1 }],
    tensors: ({ blocks }) => ({ data: { role: 'in', dtype: 'u32', shape: [blocks, 4096], init: 'bits' }, done: { role: 'out', dtype: 'i32', shape: [1] } }),
    reference: { source: './read.cu', plan: () => [{ kernel: 'read_only', grid: [1], block: [1], args: ['data', 'done'] }] },
    variants: { plain: { source: './read.cu', plan: ({ blocks }) => [{ kernel: 'read_only', grid: [blocks], block: [256], args: ['data', 'done'] }] } },
  };`,
);

const { device, results } = kw(
  'bench',
  'matvec-q4',
  '--shape',
  'n=14336,k=4096',
  '--shape',
  'n=28672,k=8192',
);
const reads = kw(
  'bench',
  'read.kernel.ts',
  ...results.flatMap(({ bytes }) => ['--shape', `blocks=${Math.round(bytes / 16384)}`]),
).results;
for (const [i, { shape, medianUs }] of results.entries()) {
  console.log(
    `n=${shape.n},k=${shape.k} on ${device.name}: ${medianUs} µs, ${((100 * reads[i].medianUs) / medianUs).toFixed(0)}% of a read-only kernel's speed`,
  );
}
