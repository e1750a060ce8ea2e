import { gemm, groupedGemm, openDevice, quantizeFp8 } from 'kernelwright';
import { expect, test } from 'vitest';
import { DEVICE, failures, kw, onGpu, shapeFlags } from './support/kw.ts';
import { expectReferencesAgree } from './support/references.ts';

const PASSES = ['forward', 'input-grad', 'weight-grad'];

test.each(PASSES)('%s is right on empty, ragged and impossible groups', async (pass) => {
  const size = onGpu ? 'groups=37,m=1500,n=264,k=328' : 'groups=37,m=90,n=24,k=40';
  const shapes = ['ragged', 'broken'].map((routing) => `${size},pass=${pass},routing=${routing}`);
  const flags = [...shapeFlags(shapes), ...(onGpu ? ['--sanitize'] : []), '--json'];
  const run = await kw(['check', 'grouped-gemm', ...flags]);
  expect(failures(run)).toEqual([]);
  expect(run.data.results.filter(({ status }) => status === 'pass').length).toBeGreaterThan(3);
});

test.each(PASSES)('the references of %s agree', (pass) => {
  expectReferencesAgree('grouped-gemm', {
    groups: 3,
    m: 70,
    n: 24,
    k: 40,
    routing: 'ragged',
    pass,
  });
});

test('one graph serves every routing', () => {
  using device = openDevice(DEVICE);
  const filled = (shape, value) =>
    device.tensor(
      Array.from({ length: shape.reduce((a, b) => a * b) }, (_, i) => value(i)),
      { shape, dtype: 'bf16' },
    );
  using x = filled([4, 8], () => 1);
  using w = filled([3, 8, 8], (i) => 1 + Math.floor(i / 64));
  using ends = device.tensor([1, 2, 4], { shape: [3], dtype: 'i32' });
  using graph = device.capture(() => groupedGemm(x, w, ends));
  const firstColumn = (routing) => {
    ends.write(routing);
    graph.replay();
    return graph.result.toArray().filter((_, i) => i % 8 === 0);
  };
  expect(firstColumn([1, 2, 4])).toEqual([8, 16, 24, 24]);
  expect(firstColumn([0, 3, 3])).toEqual([16, 16, 16, 0]);
  expect(firstColumn([2, -5, 1000])).toEqual([8, 8, 24, 24]);

  using dw = groupedGemm(x, x, ends, { pass: 'weight-grad' });
  expect(dw.toArray().filter((_, i) => i % 64 === 0)).toEqual([2, 0, 2]);
  expect(() => groupedGemm(x, x, ends)).toThrow(/x\[m, k\] and w\[groups, n, k\]/);
});

test('quantised operands give the product of the originals', () => {
  using device = openDevice(DEVICE);
  using x = device.random([5, 384], 'bf16');
  using w = device.random([136, 384], 'bf16');
  using a = quantizeFp8(x);
  using b = quantizeFp8(w, { blockRows: 128 });
  expect([a.scales.shape, b.scales.shape]).toEqual([
    [5, 3],
    [2, 3],
  ]);
  const scaled = { layout: 'nt', scaling: 'block', scaleA: a.scales, scaleB: b.scales };
  using rough = gemm(a.values, b.values, scaled);
  using exact = gemm(x, w, { layout: 'nt' });
  const [got, wanted] = [rough.toArray(), exact.toArray()];
  const error = Math.hypot(...got.map((value, i) => value - wanted[i])) / Math.hypot(...wanted);
  expect(error).toBeLessThan(0.05);

  const transposed = { ...scaled, scaleA: a.scales.reshape([3, 5]) };
  expect(() => gemm(a.values, b.values, transposed)).toThrow(/scaleA of \[5, 3\]/);
  expect(() => gemm(a.values, b.values, { ...scaled, scaling: 'tensor' })).toThrow(
    /scaleA of one element/,
  );
});
