import fc from 'fast-check';
import {
  dequantizeQ4,
  linearLogp,
  logp,
  matvecQ4,
  openDevice,
  quantizeQ4,
  reduce,
  sample,
  uploadQ4,
} from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { DEVICE, failures, kw, onGpu, shapeFlags } from './support/kw.ts';
import { expectReferencesAgree } from './support/references.ts';

const upTo = (cpu, gpu) =>
  fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: onGpu ? gpu : cpu }));
const drawn = (fields, numRuns = 5) => fc.sample(fc.record(fields), { seed: 9, numRuns });
const always = fc.constant;

const RAGGED = {
  reduce: drawn({ n: upTo(90000, 9e6), dtype: fc.constantFrom('f32', 'f16') }),
  logp: drawn({
    tokens: upTo(40, 300),
    vocab: upTo(9000, 60000),
    entropy: always(true),
    gradient: always(true),
  }),
  'linear-logp': drawn({
    tokens: upTo(140, 1500),
    vocab: upTo(300, 5000),
    hidden: fc.constantFrom(8, 72, 200),
    entropy: always(true),
  }),
  'matvec-q4': drawn({
    m: fc.integer({ min: 1, max: 16 }),
    n: upTo(90, 9000),
    k: fc.constantFrom(32, 480, 4128),
    group: always(32),
  }),
  sample: drawn(
    {
      batch: always(3),
      vocab: upTo(3000, 70000).map((size) => size + 64),
      topK: fc.constantFrom(0, 1, 40, 200),
      topP: fc.constantFrom(0.3, 0.95, 1),
    },
    8,
  ),
};

async function expectPass(name, shapes, ...flags) {
  const run = await kw(['check', name, ...shapeFlags(shapes), ...flags, '--json']);
  expect([failures(run), run.status]).toEqual([[], 0]);
}

describe.each(Object.entries(RAGGED))('%s', (name, shapes) => {
  test('ragged shapes', () => expectPass(name, shapes));
  test('the device reference agrees with the host', () => expectReferencesAgree(name, shapes[1]));
  test.runIf(onGpu)('compute-sanitizer finds nothing', () =>
    expectPass(
      name,
      shapes.slice(0, 3),
      '--sanitize',
      '--variant',
      {
        reduce: 'tree',
        logp: 'online',
        'linear-logp': 'wgmma',
        'matvec-q4': 'mma',
        sample: 'select',
      }[name],
    ),
  );
});

test.runIf(onGpu)('logp takes more than 2³¹ elements', () =>
  expectPass('logp', ['tokens=17000,vocab=128257'], '--variant', 'online'),
);

describe('logp', () => {
  test.each([1001, 9000])('a row of %i gives the same bits in any batch', (vocab) => {
    using device = openDevice(DEVICE);
    const row = device.random([vocab], 'bf16').toArray();
    const results = [
      [1, 0],
      [3, 1],
      [12, 7],
    ].map(([tokens, place]) => {
      const values = device.random([tokens, vocab], 'bf16').read();
      values.set(row, place * vocab);
      using result = logp(
        device.tensor(values, { shape: [tokens, vocab], dtype: 'bf16' }),
        device.tensor(new Int32Array(tokens).fill(5)),
        { entropy: true },
      );
      return [result.logp.toArray()[place], result.entropy.toArray()[place]];
    });
    expect(results).toEqual(Array(3).fill(results[0]));
  });

  test('logits of -inf, ignored rows, and ids out of range', () => {
    using device = openDevice(DEVICE);
    const logits = device.tensor(Array(5).fill([0, 0, -Infinity]).flat(), { shape: [5, 3] });
    const targets = device.tensor(Int32Array.of(1, 2, -100, 2 ** 30, -1));
    const upstream = device.tensor([1, 1, 1, 1, 1]);
    using result = logp(logits, targets, { entropy: true, validate: false, upstream });
    expect(result.logp.toArray()).toEqual([expect.closeTo(-Math.LN2, 6), -Infinity, 0, NaN, NaN]);
    expect([result.invalid.toArray(), result.entropy.toArray()[0]]).toEqual([
      [2],
      expect.closeTo(Math.LN2, 6),
    ]);
    expect(result.dLogits.toArray().map((value) => value + 0)).toEqual([
      -0.5,
      0.5,
      0,
      -0.5,
      -0.5,
      1,
      ...Array(9).fill(0),
    ]);
    expect(() => logp(logits, targets)).toThrow(/2 of the targets are outside the vocabulary of 3/);
  });

  test('from hidden states, a row gives the same bits in any batch', () => {
    using device = openDevice(DEVICE);
    const [weights, states] = [device.random([600, 64], 'bf16'), device.random([140, 64], 'bf16')];
    const last = device.tensor(states.read().slice(-64), { shape: [1, 64], dtype: 'bf16' });
    const [alone, together] = [last, states].map((rows) =>
      linearLogp(rows, weights, device.tensor(new Int32Array(rows.shape[0]).fill(599)))
        .logp.toArray()
        .at(-1),
    );
    expect([alone, alone < 0]).toEqual([together, true]);
  });
});

describe('sample', () => {
  const ROWS = onGpu ? 20000 : 600;
  function draw(row, options, rows = ROWS) {
    using device = openDevice(DEVICE);
    return sample(
      device.tensor(Array(rows).fill(row).flat(), { shape: [rows, row.length], dtype: 'f16' }),
      options,
    ).toArray();
  }
  const LOGITS = [0.5, 2, -Infinity, 1, 1.5, 1, -1, 1];

  test.each([
    [{ topK: 4 }, [1, 3, 4, 5]],
    [{ topP: 0.6, temperature: 2 }, [1, 3, 4, 5]],
    [{ topK: 5, topP: 0.7 }, [1, 3, 4]],
    [{}, [0, 1, 3, 4, 5, 6, 7]],
  ])('%o follows the exact filtered distribution, with ties broken by index', (options, kept) => {
    const tokens = draw(LOGITS, { seed: 123, ...options });
    expect([...new Set(tokens)].sort()).toEqual(kept);
    const weights = kept.map((token) => Math.exp(LOGITS[token] / (options.temperature ?? 1)));
    const expected = weights.map((weight) => (ROWS * weight) / weights.reduce((a, b) => a + b));
    const chiSquare = kept.reduce(
      (sum, token, i) =>
        sum + (tokens.filter((one) => one === token).length - expected[i]) ** 2 / expected[i],
      0,
    );
    // The 99.9th percentile, by degrees of freedom.
    expect(chiSquare).toBeLessThan({ 2: 13.8, 3: 16.3, 6: 22.5 }[kept.length - 1]);
  });

  test('it repeats with its seed; temperature 0 is greedy; thousands of ties keep the first', () => {
    const [first, again, other] = [7, 7, 2 ** 31 + 7].map((seed) => draw(LOGITS, { seed }, 30));
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
    expect(draw(LOGITS, { seed: 1, temperature: 0 }, 3)).toEqual([1, 1, 1]);
    expect(Math.max(...draw(Array(3000).fill(-2), { seed: 1, topK: 3 }, 12))).toBe(2);
  });
});

test('quantised weights multiply as their dequantised values do', () => {
  using device = openDevice(DEVICE);
  const [n, k] = [19, 192];
  const original = device.random([n, k]).read();
  const quantized = quantizeQ4(original, { n, k, group: 64, dtype: 'f16' });
  const values = dequantizeQ4(quantized);
  expect(
    values.every((value, i) => Math.abs(value - original[i]) <= 0.52 * quantized.scales[i >> 6]),
  ).toBe(true);
  using weights = uploadQ4(device, quantized);
  const x = device.random([k], 'f16');
  const inputs = x.toArray();
  const expected = Array.from({ length: n }, (_, row) =>
    expect.closeTo(
      inputs.reduce((sum, value, i) => sum + value * values[row * k + i], 0),
      1,
    ),
  );
  expect(matvecQ4(x, weights).toArray()).toEqual(expected);
  expect(reduce(device.tensor([1, 2, 3.5])).toArray()).toEqual([6.5]);
});
