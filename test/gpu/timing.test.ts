import { expect, test } from 'vitest';
import { failures, folder, kw } from '../support/kw.ts';

test('GEMM races cuBLAS on the same inputs', async () => {
  const run = await kw(
    'bench gemm --shape m=1024,n=1024,k=1024 --shape m=512,n=512,k=512,layout=tn,bias=true,activation=gelu --shape m=256,n=256,k=256,batch=3,layout=nn,beta=1 --json',
  );
  expect(failures(run)).toEqual([]);
  for (const { peers, roofline, timing } of run.data.results) {
    expect(peers[0]).toMatchObject({ name: 'cublas', unavailable: null });
    expect(peers[0].relativeError).toBeLessThan(0.01);
    expect(peers[0].ratioLow).toBeLessThanOrEqual(peers[0].ratio);
    expect(roofline.pct).toBeLessThan(100);
    expect(timing.cache).toBe('cold');
  }
});

test('a kernel gains nothing by keeping part of its input in L2', async () => {
  const cwd = folder({
    'read.cu': `__global__ void read_all(const uint4* x, unsigned* y) {
      const int i = blockIdx.x * 1024 + threadIdx.x;
      unsigned folded = 0;
      for (int part = 0; part < 4; ++part) {
        const uint4 word = KEPT && part == 0 ? __ldg(x + i) : __ldcs(x + i + 256 * part);
        folded |= word.x | word.y | word.z | word.w;
      }
      if (folded == 0 || i == 0) *y = 1;
    }`,
    'read.kernel.ts': `const variant = (kept) => ({
      source: './read.cu',
      knobs: { KEPT: [kept] },
      plan: ({ blocks }) => [{ kernel: 'read_all', grid: [blocks], block: [256], args: ['x', 'y'] }],
    });
    export default {
      name: 'read',
      shapes: [{ blocks: 2048 }],
      tensors: ({ blocks }) => ({ x: { role: 'in', dtype: 'u32', shape: [blocks, 4096], init: 'bits' }, y: { role: 'out', dtype: 'u32', shape: [1] } }),
      reference: ({ y }) => { y[0] = 1; },
      variants: { streams: variant(0), keeps: variant(1) },
    };`,
  });
  const { data } = await kw('compare read.kernel.ts --variant keeps --against streams --json', {
    cwd,
  });
  console.log(`Keeping a quarter of the input is worth ${data.results[0].speedup.value}`);
  expect(data.results[0].speedup.value).toBeLessThan(1.03);
});

test('too little device memory is one clear message', async () => {
  const { status, json } = await kw('bench gemm --shape m=1000000,n=1000000,k=8 --json');
  expect([status, json.error.code]).toEqual([3, 'out-of-memory']);
});
