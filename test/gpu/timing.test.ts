import { expect, test } from 'vitest';
import { failures, kw } from '../support/kw.ts';

test('GEMM races cuBLAS on the same inputs', async () => {
  const run = await kw(
    'bench gemm --shape m=1024,n=1024,k=1024 --shape m=512,n=512,k=512,layout=tn,bias=true,activation=gelu --shape m=256,n=256,k=256,batch=3,layout=nn,beta=1 --repeat 9 --json',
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

test('too little device memory is one clear message', async () => {
  const { status, json } = await kw('bench gemm --shape m=1000000,n=1000000,k=8 --json');
  expect([status, json.error.code]).toEqual([3, 'out-of-memory']);
});
