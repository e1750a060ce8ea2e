import fc from 'fast-check';
import { attention, openDevice } from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { DEVICE, failures, kw, onGpu, shapeFlags } from './support/kw.ts';
import { expectReferencesAgree } from './support/references.ts';

const length = fc.oneof(
  fc.integer({ min: 1, max: 12 }),
  fc.integer({ min: 1, max: onGpu ? 900 : 140 }),
  fc.constant(128),
);
const sizes = fc.record({
  batch: fc.integer({ min: 1, max: onGpu ? 9 : 2 }),
  kvHeads: fc.constantFrom(1, 2),
  group: fc.constantFrom(1, 3),
  seq: length,
  kvSeq: length,
  layout: fc.constantFrom('bhsd', 'bshd'),
});

async function expectPass(shapes, ...flags) {
  const run = await kw(['check', 'attention', ...shapeFlags(shapes), ...flags, '--json']);
  expect(failures(run)).toEqual([]);
  expect(run.status).toBe(0);
}

test.each([
  { dim: 64, causal: true, dtype: 'bf16', lse: true },
  { dim: 128, causal: false, dtype: 'f16', lengths: true, lse: true },
  { dim: 128, causal: true, dtype: 'bf16', lengths: true, scale: 0.3 },
  { dim: 256, causal: true, dtype: 'f16' },
])('ragged shapes: %o', async (fixed) => {
  const drawn = fc.sample(sizes, {
    seed: fixed.dim + Object.keys(fixed).length,
    numRuns: onGpu ? 10 : 4,
  });
  await expectPass(
    [...drawn, { ...drawn[0], seq: 2, kvSeq: 700 }].map(({ group, ...shape }) => ({
      ...shape,
      heads: group * shape.kvHeads,
      ...fixed,
    })),
  );
});

test('the device reference agrees with the host', () => {
  expectReferencesAgree('attention', {
    batch: 2,
    heads: 4,
    kvHeads: 2,
    seq: 70,
    kvSeq: 90,
    dim: 64,
    causal: true,
    lengths: true,
    lse: true,
    layout: 'bshd',
  });
});

describe.each([...(onGpu ? ['wgmma'] : []), 'mma', 'decode', 'naive'])('%s', (variant) => {
  const DIM = 64;
  /** Each row of q, k and v holds one value in all its places. Gives one value of each output row. */
  function run(q, k, v, { lengths, ...options } = {}) {
    using device = openDevice(DEVICE);
    const rows = (values) =>
      device.tensor(
        values.flatMap((value) => Array(DIM).fill(value)),
        { shape: [1, 1, values.length, DIM], dtype: 'f16' },
      );
    const lse = device.empty([1, 1, q.length]);
    const out = attention(rows(q), rows(k), rows(v), {
      variant,
      lse,
      causal: true,
      lengths: lengths && device.tensor(Int32Array.from(lengths)),
      ...options,
    });
    return { out: out.toArray().filter((_, i) => i % DIM === DIM - 1), lse: lse.toArray() };
  }

  test('scores of ±10⁴ pick one key', () => {
    expect(run([12.5, -12.5], [100, -100, 0], [1, 2, 3]).out).toEqual([1, 2]);
    expect(run([-12.5], [100, 100], [1, 3]).out).toEqual([2]);
  });

  test('one key and one query', () => {
    expect(run([1], [2], [7])).toEqual({ out: [7], lse: [expect.closeTo(16, 3)] });
  });

  test('a fully masked row gives zeros', () => {
    expect(run([1, 1, 1], [0], [5])).toEqual({
      out: [0, 0, 5],
      lse: [-Infinity, -Infinity, expect.closeTo(0, 5)],
    });
    expect(run([1], [NaN], [NaN], { lengths: [0] }).out).toEqual([0]);
  });

  test('NaN in the padding does not leak', () => {
    const padded = (values) => [...values, ...Array(200).fill(NaN)];
    expect(run([1, 1], padded([0, 0]), padded([2, 4]), { lengths: [2] }).out).toEqual([2, 3]);
  });
});

test.runIf(onGpu)('131072 tokens run', async () => {
  await expectPass(['batch=1,heads=1,seq=131072,dim=64,causal=true'], '--variant', 'wgmma');
});

test.runIf(onGpu)('compute-sanitizer finds nothing', async () => {
  await expectPass(
    [
      'batch=2,heads=2,kvHeads=1,seq=200,kvSeq=333,causal=true,lengths=true,lse=true',
      'batch=1,heads=4,kvHeads=1,seq=3,kvSeq=700,dim=64',
    ],
    '--sanitize',
  );
});
