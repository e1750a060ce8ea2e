import { attention, logp, openDevice, sample } from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { DEVICE, onGpu } from './support/kw.ts';

const filled = (device, shape, dtype, value) =>
  device.tensor(
    Array.from({ length: shape.reduce((a, b) => a * b) }, (_, i) =>
      typeof value === 'function' ? value(i) : value,
    ),
    { shape, dtype },
  );

describe.each(['naive', 'mma', 'decode', ...(onGpu ? ['wgmma'] : [])])(
  'attention %s',
  (variant) => {
    test.each([1e4, 3.3e6, 7.7e11, 1e18, -1e18])('with scores near %d squared', (size) => {
      using device = openDevice(DEVICE);
      const run = (keys, value) => {
        const [q, k] = [
          filled(device, [1, 1, 1, 64], 'bf16', Math.abs(size)),
          filled(device, [1, 1, keys, 64], 'bf16', size),
        ];
        return new Set(
          attention(q, k, filled(device, [1, 1, keys, 64], 'bf16', value), { variant }).toArray(),
        );
      };
      expect(run(1, 2)).toEqual(new Set([2]));
      // Equal scores give the mean, however the keys are split.
      expect(run(300, (i) => (i < 75 * 64 ? 5 : 1))).toEqual(new Set([2]));
    });
  },
);

describe.each(['naive', 'online'])('logp %s', (variant) => {
  test.each([-3.4028234663852886e38, -1e31, 1e10, 3.4028234663852886e38])(
    'of four logits of %d',
    (logit) => {
      using device = openDevice(DEVICE);
      const result = logp(filled(device, [1, 4], 'f32', logit), device.tensor(Int32Array.of(2)), {
        variant,
        entropy: true,
        temperature: 0.5,
      });
      expect(result.logp.toArray()[0]).toBeCloseTo(-Math.log(4), 5);
      expect(result.entropy.toArray()[0]).toBeCloseTo(Math.log(4), 5);
    },
  );
});

describe.each(['naive', 'select'])('sample %s', (variant) => {
  test.each([
    [[0, 5, Number.POSITIVE_INFINITY, 1], {}],
    [[0, 5, Number.POSITIVE_INFINITY, 1], { topK: 3, topP: 0.9 }],
    [[0, 1, 1.5, 1], { temperature: 1e-39 }],
    [[0, 1, 1.5, 1], { temperature: 1e-39, topP: 0.5 }],
    [[-3e38, -3e38, -2e38, -3e38], { topP: 0.9 }],
  ])('takes the third of %j with %j', (logits, options) => {
    using device = openDevice(DEVICE);
    const row = device.tensor(logits, { shape: [1, 4], dtype: 'f32' });
    expect(
      [1, 2, 3, 4].map((seed) => sample(row, { seed, variant, ...options }).toArray()[0]),
    ).toEqual([2, 2, 2, 2]);
  });

  test.each([
    [[Number.POSITIVE_INFINITY, 5, 0, 1], { topP: 0.5 }],
    [Array(4).fill(Number.NEGATIVE_INFINITY), { topP: 0.5, minP: 0.1 }],
    [Array(4).fill(Number.NaN), { topK: 2, minP: 0.1 }],
  ])('takes the first of %o with %j', (logits, options) => {
    using device = openDevice(DEVICE);
    const row = device.tensor(logits, { shape: [1, 4], dtype: 'f32' });
    expect(sample(row, { seed: 1, variant, ...options }).toArray()).toEqual([0]);
  });
});
