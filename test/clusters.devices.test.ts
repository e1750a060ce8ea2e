import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fixture, folder, kw, onGpu } from './support/kw.ts';

const SOURCE = readFileSync(fixture('programs/clusters.cu'), 'utf8');
const AS_HOPPER = onGpu ? '' : ' --tier h100';
const run = (source, flags = `--json${AS_HOPPER}`, env = {}) =>
  kw(`run a.cu ${flags}`.trim(), { cwd: folder({ 'a.cu': source }), env });

test.each(onGpu ? ['g++'] : ['g++', 'clang++'])('clusters run, with %s', async (CXX) => {
  const { status, stdout, stderr } = await run(SOURCE, AS_HOPPER.trim(), { CXX });
  expect(status && stderr + stdout).toBe(0);
  expect(stdout).toContain(`places 1 10 3 12 11 0 13 2
histogram 192 384 0 0 192 0 0 0
alone 192 384 0 0 192 0 0 0
copies 2203 1103 2203 1103
`);
});

describe.runIf(!onGpu)('the cpu device', () => {
  const program = (body, launch = '4, 32') => `#include <cooperative_groups.h>
__device__ int flag;
__global__ void __cluster_dims__(2) work(int* out) {
  __shared__ int own[32];
  auto cluster = cooperative_groups::this_cluster();
  const int lane = threadIdx.x, rank = cluster.block_rank();
  int* other = cluster.map_shared_rank(own, rank ^ 1);
  int& mine = out[32 * blockIdx.x + lane];
  ${body}
}
int main() {
  int* out;
  cudaMalloc(&out, 4 * 32 * sizeof(int));
  work<<<${launch}>>>(out);
  cudaDeviceSynchronize();
}`;
  const faultsOf = async (...parts) => {
    const { json } = await run(program(...parts));
    return json.data.faults.map(({ kind, line, message }) => `${kind} ${line}: ${message}`);
  };

  test('names the tier that has clusters', async () => {
    const { status, json } = await run(SOURCE, '--json');
    expect([status, json.error.fix]).toEqual([3, 'Give --tier h100.']);
  });

  test.each([
    [
      'a plan',
      "plan: () => [{ kernel: 'swap', grid: [2], block: [1], cluster: [2], args: ['y'] }]",
    ],
    ['a launcher', "launcher: 'launch', args: () => ['y']"],
  ])('checks %s with clusters, and on another tier says why not', async (_, variant) => {
    const cwd = folder({
      'swap.cu': `#include <cooperative_groups.h>
__global__ void __cluster_dims__(2) swap(float* y) {
  __shared__ float own;
  auto cluster = cooperative_groups::this_cluster();
  own = blockIdx.x;
  cluster.sync();
  y[blockIdx.x] = *cluster.map_shared_rank(&own, blockIdx.x ^ 1);
  cluster.sync();
}
void launch(float* y) { swap<<<2, 1>>>(y); }`,
      'swap.kernel.ts': `import { defineOperator } from 'kernelwright';
export default defineOperator({
  name: 'swap',
  shapes: [{}],
  tensors: () => ({ y: { role: 'out', dtype: 'f32', shape: [2] } }),
  reference: ({ y }) => y.set([1, 0]),
  variants: { own: { source: './swap.cu', ${variant} } },
});`,
    });
    const check = (flags) => kw(`check swap.kernel.ts --no-probes --json${flags}`, { cwd });
    expect((await check(AS_HOPPER)).data.results).toMatchObject([{ status: 'pass' }]);
    const { status, json } = await check('');
    expect([status, json.error.message]).toEqual([3, expect.stringMatching(/sm_90|--tier h100/)]);
  });

  test.each([
    [
      'a read before the write is known to be done',
      'own[lane] = 0; cluster.sync(); own[lane] = 1; mine = other[lane]; cluster.sync();',
      /^race 9: .*own\[\d+\].*cluster\.sync\(\) between/,
    ],
    [
      'a barrier that is joined and not waited for',
      'own[lane] = 0; cluster.sync(); own[lane] = 1; cluster.barrier_arrive(); mine = other[lane]; cluster.barrier_wait(); cluster.sync();',
      /^race 9: .*own\[/,
    ],
    [
      'a write to a block that may not have started',
      'other[lane] = 1; cluster.sync(); mine = own[lane];',
      /^race 9: .*may not have started/,
    ],
    ...[0, 1].map((reader) => [
      `a block that ends while block ${reader} reads it`,
      `own[lane] = 1; cluster.sync(); if (rank == ${reader}) mine = other[lane];`,
      /^race 9: .*ended.*cluster\.sync\(\) before it ends/,
    ]),
    [
      "an overrun of another block's array",
      'own[lane] = 1; cluster.sync(); mine = other[lane + 1]; cluster.sync();',
      /^out-of-bounds 9: .*past the end of own/,
    ],
    [
      'a block that is not in the cluster',
      'cluster.sync(); mine = *cluster.map_shared_rank(own, 2);',
      /^crash 9: .*block 2 of a cluster of 2/,
    ],
    [
      "a barrier that part of a block misses for the block's own",
      'if (lane) cluster.sync(); __syncthreads();',
      /^barrier 9: .*deadlock/,
    ],
    [
      'a race with another cluster, which the barrier does not order',
      'mine = 1; cluster.sync(); if (out[32 * (blockIdx.x ^ 2) + lane] == 5) __trap();',
      /^race 9: .*Blocks run in no order/,
    ],
  ])('finds %s', async (_, body, fault) => {
    expect(await faultsOf(body)).toContainEqual(expect.stringMatching(fault));
  });

  test('finds a grid that clusters do not divide', async () => {
    expect(await faultsOf('', '3, 32')).toEqual([expect.stringMatching(/^launch .*do not divide/)]);
  });

  test.each([
    [
      'global memory',
      'mine = 1; cluster.sync(); if (!out[32 * (blockIdx.x ^ 1) + lane]) __trap();',
    ],
    [
      'threads that have ended',
      'if (lane > 3) return; own[lane] = 1; cluster.sync(); mine = other[lane]; cluster.sync();',
    ],
    [
      'a variable that is declared late',
      'cluster.sync(); __shared__ int late; if (!lane) *cluster.map_shared_rank(&late, rank ^ 1) = 7; cluster.sync(); if (late != 7) __trap();',
    ],
    [
      "a flag that one block raises for its whole cluster's writes",
      `if (blockIdx.x >= 2) {
    mine = 1; cluster.sync();
    if (!rank && !lane) __threadfence(), atomicExch(&flag, 1);
  } else {
    while (!atomicAdd(&flag, 0)) {}
    mine = out[96 + lane];
  }`,
    ],
  ])('finds nothing wrong with %s', async (_, body) => {
    expect(await faultsOf(body)).toEqual([]);
  });
});
