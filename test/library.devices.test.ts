import { join } from 'node:path';
import { gemm, KernelwrightError, loadOperator, openDevice } from 'kernelwright';
import { expect, test } from 'vitest';
import { DEVICE, ROOT } from './support/kw.ts';

function codeOf(call) {
  try {
    call();
  } catch (error) {
    expect(error).toBeInstanceOf(KernelwrightError);
    expect(error.fix).not.toBe('');
    return error.code;
  }
  return 'no error';
}

test('typed arrays go in and come out', () => {
  using device = openDevice(DEVICE);
  for (const values of [
    Float32Array.of(1.5, -2),
    Int32Array.of(7, -8),
    Uint8Array.of(0, 255),
    BigInt64Array.of(2n ** 62n + 1n, -1n),
  ]) {
    using tensor = device.tensor(values);
    expect(tensor.read()).toEqual(values);
  }
  using half = device.tensor([0.1, 65520], { dtype: 'f16' });
  expect(half.toArray()).toEqual([0.0999755859375, Number.POSITIVE_INFINITY]);
});

test('use after free is an error', () => {
  const device = openDevice(DEVICE);
  const [a, kept] = [device.zeros([2, 2]), device.zeros([2, 2])];
  const view = a.reshape([4]);
  a.free();
  a.free();
  expect([() => a.read(), () => view.read(), () => gemm(kept, a)].map(codeOf)).toEqual(
    Array(3).fill('use-after-free'),
  );
  device.close();
  expect([() => kept.read(), () => device.zeros([1])].map(codeOf)).toEqual(
    Array(2).fill('use-after-free'),
  );
  kept.free();
});

test('bad arguments are refused by cause', () => {
  using device = openDevice(DEVICE);
  using other = openDevice(DEVICE);
  const [a, square] = [device.zeros([2, 3]), device.zeros([2, 2])];
  expect(codeOf(() => gemm(a, a))).toBe('bad-shape');
  expect(codeOf(() => gemm(square, other.zeros([2, 2])))).toBe('bad-argument');
  expect(codeOf(() => gemm(square, square, { out: square }))).toBe('bad-argument');
  expect(codeOf(() => gemm([1], [2]))).toBe('bad-argument');
  expect(codeOf(() => device.tensor([1, 2, 3], { shape: [2, 2] }))).toBe('bad-argument');
  expect(codeOf(() => device.tensor([1.5], { dtype: 'i32' }))).toBe('bad-argument');
  expect(codeOf(() => device.empty([2 ** 20, 2 ** 22]))).toBe('out-of-memory');
  expect(codeOf(() => gemm(square, square, { variant: 'naive', requireTuned: true }))).toBe(
    'strict-dispatch',
  );
});

test('a graph replays on new contents, and not on freed tensors', () => {
  using device = openDevice(DEVICE);
  const a = device.tensor([1, 2, 3, 4], { shape: [2, 2] });
  using graph = device.capture(() => {
    using square = gemm(a, a);
    return gemm(square, a);
  });
  graph.replay();
  expect(graph.result.toArray()).toEqual([37, 54, 81, 118]);
  a.write([2, 0, 0, 1]);
  expect(graph.time()).toBeGreaterThan(0);
  expect(graph.result.toArray()).toEqual([8, 0, 0, 1]);
  a.free();
  expect(codeOf(() => graph.replay())).toBe('use-after-free');
});

test('a declared operator runs through the library', async () => {
  using device = openDevice(DEVICE);
  const transpose = await loadOperator(join(ROOT, 'examples/transpose/transpose.kernel.ts'));
  const { output } = device.run(
    transpose,
    { rows: 2, columns: 3 },
    { input: device.tensor([1, 2, 3, 4, 5, 6]) },
  );
  expect(output.toArray()).toEqual([1, 4, 2, 5, 3, 6]);
  expect(device.explain('gemm', { dtype: 'f32' })).toMatchObject({
    variant: 'tiled',
    kind: 'tuned',
    reason: expect.any(String),
  });
});
