import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, kw, lacks, ROOT } from './support/kw.ts';

const cwd = folder({
  'sum.cu': `#include <cuda_fp16.h>
#include <iostream>
#include <stdint.h>
// A comment about threadIdx.x % 32 is no finding.
template <int COUNT>
__global__ void sum(const half* x, float* y, int32_t n) {
  __shared__ float tile[COUNT];
  float own = tile[threadIdx.x] = __half2float(x[n]);
  own += __shfl_xor_sync(0xffffffff, own, 1, 16);
  own += __shfl_down_sync(0xffffffff, own, 16);
  if (threadIdx.x % 32 == 0) y[0] = own + tile[n] + __popc(__ballot_sync(~0u, own > 0));
}
int main() { sum<8192><<<304, 96>>>(0, 0, 0); std::cout << "done"; }`,
  'ptx.cu': '__global__ void own(float* y) { asm("ex2.approx.f32 %0, %0;" : "+f"(*y)); }',
});
const inspect = (file, env) => kw(['inspect', file, '--tier', 'mi300x', '--json'], { cwd, env });

describe.skipIf(lacks(process.env.KW_HIP_HOME))('the mi300x', () => {
  test('a CUDA file gets its resources, and the lines that take a warp for 32 lanes', async () => {
    const { data } = await inspect('sum.cu');
    expect(data).toMatchObject({
      arch: 'gfx942',
      kernels: [
        {
          kernel: 'sum<8192>',
          sharedBytes: 32768,
          blocksPerSm: 2,
          occupancyPct: 12.5,
          warnings: [expect.stringContaining('32 lanes')],
        },
      ],
    });
    expect(data.kernels[0].registers).toBeGreaterThan(2);
    expect(data.wave64.map(({ line }) => line)).toEqual([10, 11, 11]);
  });

  test('a declaration is compiled with its knobs', async () => {
    const { data } = await inspect(join(ROOT, 'examples/transpose/transpose.kernel.ts'));
    expect([data.kernels[0].compiler, data.skipped, data.wave64]).toEqual(['hiprtc 6.3', [], []]);
  });

  test('what does not compile is said, with its line', async () => {
    expect((await inspect('ptx.cu')).data).toMatchObject({
      skipped: [{ note: expect.stringContaining('ptx.cu:1') }],
      wave64: [{ message: expect.stringContaining('PTX') }],
    });
  });
});

test('a missing hiprtc is named, with its fix', async () => {
  const { status, json } = await inspect('ptx.cu', { KW_HIP_HOME: cwd });
  expect([status, json.error.fix]).toEqual([3, expect.stringContaining('hip-runtime-amd')]);
});
