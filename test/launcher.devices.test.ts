import { expect, test } from 'vitest';
import { folder, git, kw, onGpu, write } from './support/kw.ts';

const SOURCE = `#include <cublas_v2.h>
#include "factor.tpp"
__global__ void scale(const float* x, float* y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = FACTOR * x[i];
}
__global__ void declared_only(const float* x, float* y, int n);
void launch(const float* x, float* y, int n, cudaStream_t stream) {
  scale<<<(n + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(x, y, n);
}
void waits(const float* x, float* y, int n) {
  scale<<<(n + BLOCK - 1) / BLOCK, BLOCK>>>(x, y, n);
  cudaDeviceSynchronize();
}
void allocates(const float* x, float* y, int n) {
  float* copy;
  cudaMalloc(&copy, n * sizeof(float));
  cudaMemcpy(copy, x, n * sizeof(float), cudaMemcpyDeviceToDevice);
  waits(copy, y, n);
  cudaFree(copy);
}`;

const project = (kernel = 'scale') =>
  folder({
    'scale.cu': SOURCE,
    'factor.tpp': '#define FACTOR 2',
    'scale.kernel.ts': `import { ceilDiv, defineOperator } from 'kernelwright';
const shared = { source: './scale.cu', knobs: { BLOCK: [256, 128] } };
const by = (launcher) => ({ ...shared, launcher, args: ({ n }) => ['x', 'y', n] });
export default defineOperator({
  name: 'scale',
  shapes: [{ n: 1 << 16 }],
  cpuShapes: [{ n: 1000 }],
  tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }),
  reference: ({ x, y }) => { for (let i = 0; i < x.length; i++) y[i] = 2 * x[i]; },
  variants: {
    launch: by('launch'), waits: by('waits'), allocates: by('allocates'),
    plan: { ...shared, plan: ({ n }, { BLOCK }) => [{ kernel: '${kernel}', grid: [ceilDiv(n, BLOCK)], block: [BLOCK], args: ['x', 'y', n] }] },
  },
});`,
  });

const SIZES = onGpu ? [1 << 24, 1 << 16] : [1000];

test.each(SIZES)('launchers are checked and timed like plans, at n=%i', async (n) => {
  const [cwd, task] = [project(), `scale.kernel.ts --shape n=${n} --json`];
  const { status, data, stderr } = await kw(`bench ${task} --variant all`, { cwd });
  expect(status && stderr).toBe(0);
  const rows = Object.fromEntries(data.results.map((row) => [row.variant, row]));
  expect(Object.values(rows).map((row) => row.status)).toEqual(['ok', 'ok', 'ok', 'ok']);
  expect(rows.launch.build.kernels).toMatchObject([
    { kernel: expect.stringContaining('scale'), block: [256, 1, 1] },
  ]);
  if (!onGpu) return;
  console.log(
    data.results
      .map(({ variant, medianUs, timing }) => `${variant} ${medianUs} us as ${timing.timedAs}`)
      .join('\n'),
  );
  // Rows are timed one after another, and an H100's slow spells can fall between them. A race pays alike.
  for (const name of ['launch', 'waits']) {
    const race = await kw(`compare ${task} --variant ${name} --against plan`, { cwd });
    expect(Math.abs(race.data.results[0].speedup.value - 1)).toBeLessThan(0.03);
  }
  expect(rows.allocates.timing).toMatchObject({
    timedAs: 'calls',
    habits: expect.arrayContaining(['allocates']),
  });
});

test.each(['check', 'tune --out tuned.yaml', 'trace --out first', 'profile'])(
  '%s takes a launcher',
  async (words) => {
    const [command, ...flags] = words.split(' ');
    const { status, stderr } = await kw(
      [command, 'scale.kernel.ts', '--variant', 'launch', '--shape', 'n=1000', ...flags],
      { cwd: project() },
    );
    expect(status && stderr).toBe(0);
  },
);

test('compare sees an edit of an included .tpp file', async () => {
  const cwd = project();
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'first']]) git(cwd, ...args);
  const line = 'compare scale.kernel.ts --against HEAD --shape n=1000 --threshold 1000 --json';
  expect((await kw(line, { cwd })).status).toBe(0);
  write(cwd, { 'factor.tpp': '#define FACTOR 3' });
  const { status, data } = await kw(line, { cwd });
  expect([status, data.verdict]).toEqual([1, 'revert']);
});

test.each([
  ['waits', /not a kernel/],
  ['declared_only', /does not define it/],
])('%s is refused as a kernel', async (kernel, message) => {
  const { status, json } = await kw('check scale.kernel.ts --variant plan --shape n=64 --json', {
    cwd: project(kernel),
  });
  expect([status, json.error.message]).toEqual([2, expect.stringMatching(message)]);
});
