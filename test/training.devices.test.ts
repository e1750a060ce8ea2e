import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  appendToCache,
  attention,
  attentionBackward,
  attentionPacked,
  dequantizeQ4,
  grpoLoss,
  linearLogp,
  linearLogpBackward,
  logp,
  openDevice,
  operators,
  readQ4,
  sample,
  tiers,
} from 'kernelwright';
import { describe, expect, test } from 'vitest';
import { recipeOf } from '../dist/core/candidate.js';
import { encode } from '../dist/core/dtypes.js';
import { seededRandom } from '../dist/core/numbers.js';
import { resolveShape } from '../dist/core/shape.js';
import { sizeOf } from '../dist/core/tensors.js';
import { toSafetensors } from '../dist/formats/tensor-files.js';
import { dispatch } from '../dist/runtime/dispatch/dispatch.js';
import { DEVICE, failures, folder, kw, shapeFlags } from './support/kw.ts';
import { expectReferencesAgree } from './support/references.ts';

const SHAPES = {
  attention: [
    'batch=2,heads=2,kvHeads=1,seq=5,kvSeq=70,dim=64,causal=true,page=16,lengths=true,lse=true',
    'batch=2,heads=4,kvHeads=2,seq=3,kvSeq=200,dim=64,causal=true,window=50,softCap=5,sinks=true,lse=true,lengths=true',
    'batch=5,heads=8,kvHeads=1,seq=2,kvSeq=200,dim=64,causal=true,page=16,sharedPrefix=150,lengths=true,lse=true,sinks=true',
    'batch=2,heads=2,seq=70,kvSeq=50,dim=64,causal=true,window=9,softCap=2,sinks=true,masking=bool,maskAxes=bqk,lse=true',
  ],
  'attention-backward': [
    'batch=1,heads=2,kvHeads=1,seq=70,kvSeq=33,dim=256,causal=true',
    'batch=2,heads=2,seq=40,kvSeq=140,dim=64,window=30,masking=bias,maskAxes=hk,lengths=true',
  ],
  'linear-logp-backward': [
    'tokens=19,hidden=40,vocab=700,temperature=0.7,indices=i64',
    'tokens=1,hidden=1,vocab=1',
  ],
  'matvec-q4': ['m=17,n=40,k=256', 'm=70,n=21,k=416,group=32,dtype=f16'],
  sample: [
    'batch=4,vocab=3001,perRow=true,logp=true',
    'batch=3,vocab=900,topK=0,minP=0.05,indices=i64',
    'batch=12,vocab=5000,topK=0,topP=0.2',
  ],
};

test.each(Object.keys(SHAPES))('%s is right with its options', async (name) => {
  const checked = await kw(['check', name, ...shapeFlags(SHAPES[name]), '--no-probes', '--json']);
  expect(failures(checked)).toEqual([]);
  const passed = checked.data.results.filter(
    ({ status, variant }) => status === 'pass' && variant !== 'naive',
  );
  expect(passed.length).toBeGreaterThanOrEqual(SHAPES[name].length);
});

test.each([
  ['linear-logp-backward', 'sliced', 'tokens=19,hidden=40,vocab=700', 'SLICE_LOGITS=8192'],
  [
    'grpo-loss',
    'fused',
    'tokens=200,hidden=24,vocab=4301,sequences=2,normalise=sequence',
    'SCRATCH_MB=1',
  ],
  ['grpo-loss', 'fused', 'tokens=100,hidden=128,vocab=4301', 'SCRATCH_MB=1'],
  ['matvec-q4', 'mma', 'm=13,n=40,k=2304', 'TILES=2,WARPS=4,PREFETCH=2'],
  ['matvec-q4', 'ring', 'm=27,n=150,k=1152,dtype=f16', 'TILES=3,WARPS=4,BUNCH=2'],
  [
    'grpo-loss',
    'chunked',
    'tokens=200,hidden=24,vocab=4301,accumulate=bf16,temperature=0.1',
    'SCRATCH_MB=1',
  ],
])('%s by %s is right in several parts', async (name, variant, shape, knob) => {
  const checked = await kw(
    `check ${name} --variant ${variant} --shape ${shape} --knob ${knob} --no-probes --json`,
  );
  expect(failures(checked)).toEqual([]);
  expect(checked.data.results).toMatchObject([{ status: 'pass' }]);
});

test.each([
  [
    'attention',
    {
      batch: 2,
      heads: 2,
      seq: 9,
      kvSeq: 40,
      dim: 64,
      page: 16,
      window: 20,
      sinks: true,
      lse: true,
    },
  ],
  [
    'attention-packed-backward',
    { sequences: 3, tokens: 30, heads: 2, kvHeads: 1, dim: 64, softCap: 2, sinks: true },
  ],
  ['grpo-loss', { tokens: 12, hidden: 24, vocab: 70, sequences: 2, normalise: 'sequence' }],
])('the references of %s agree', (name, shape) => expectReferencesAgree(name, shape));

test('gradients are as exact from several slices as from one', async () => {
  const errorWith = async (megabytes) => {
    const line = `check grpo-loss --variant fused --shape tokens=100,hidden=128,vocab=4301`;
    const { data } = await kw(`${line} --knob SCRATCH_MB=${megabytes} --no-probes --json`);
    return data.results[0].relativeError;
  };
  expect(await errorWith(1)).toBeLessThan(1.03 * (await errorWith(1000)));
});

test('memory beyond the arguments stays small at full size', () => {
  const { target } = tiers.h100;
  const scratchOf = (operator, keys) => {
    const shape = resolveShape(operator, keys);
    const { plan } = recipeOf(operator, dispatch(operator, shape, target), shape, target);
    return Object.values(plan.scratch).reduce((total, spec) => total + sizeOf(spec), 0);
  };
  for (const shape of operators.grpoLoss.shapes)
    for (const accumulate of ['f32', 'bf16'])
      expect(scratchOf(operators.grpoLoss, { ...shape, accumulate })).toBeLessThan(2 ** 30);
  const backward = (seq) => scratchOf(operators.attentionBackward, { batch: 1, heads: 32, seq });
  expect(backward(2 ** 17)).toBe(2 * backward(2 ** 16));
});

describe('the library', () => {
  const device = openDevice(DEVICE, { onWarning: (text) => expect.unreachable(text) });
  const random = seededRandom(3);
  const drawn = (...shape) =>
    device.tensor(
      Array.from({ length: shape.reduce((a, b) => a * b) }, () => 2 * random() - 1),
      { shape, dtype: 'bf16' },
    );
  const ints = (values, shape = [values.length]) => device.tensor(values, { shape, dtype: 'i32' });
  const floats = (values) => device.tensor(values, { shape: [values.length], dtype: 'f32' });

  test('what is appended to a cache is what attention sees, and a stray page is named', () => {
    const [q, k, v] = [drawn(1, 1, 2, 64), drawn(1, 20, 1, 64), drawn(1, 20, 1, 64)];
    const cache = {
      k: drawn(3, 16, 1, 64),
      v: drawn(3, 16, 1, 64),
      table: ints([2, 0, -1], [1, 3]),
      lengths: ints([20]),
    };
    const paged = (table, validate) =>
      attention(q, cache.k, cache.v, {
        layout: 'bshd',
        table,
        lengths: cache.lengths,
        validate,
      }).toArray();
    appendToCache(k, v, cache, { validate: true });
    const dense = attention(q, k, v, { layout: 'bshd' }).toArray();
    expect(paged(cache.table, true)).toEqual(dense.map((value) => expect.closeTo(value, 2)));
    const stray = ints([2, 1 << 30, 0], [1, 3]);
    expect(() => paged(stray, true)).toThrow(/table\[0, 1\] of attention is 1073741824/);
    expect(paged(stray, false).every(Number.isFinite)).toBe(true);
  });

  test('shared prefixes are found in any table, and change no result', () => {
    const [q, k, v] = [drawn(7, 1, 4, 64), drawn(24, 16, 1, 64), drawn(24, 16, 1, 64)];
    const rows = [
      [0, 1, 2, 3],
      [0, 1, 2, 4],
      [0, 1, 5, 6],
      [7, 8, 9, 10],
      [11, 12, 13, 14],
      [11, 12, 13, 14],
      [11, 12, 13, 15],
    ];
    const options = {
      layout: 'bshd',
      table: ints(rows.flat(), [7, 4]),
      lengths: ints([64, 50, 61, 64, 40, 64, 0]),
    };
    const apart = attention(q, k, v, options).toArray();
    expect(attention(q, k, v, { ...options, sharedPrefix: 32 }).toArray()).toEqual(
      apart.map((value) => expect.closeTo(value, 2)),
    );
  });

  test('an i64 target is never cut to 32 bits', () => {
    const wide = (...ids) => device.tensor(BigInt64Array.from(ids, BigInt), { dtype: 'i64' });
    const logits = drawn(2, 9);
    expect(logp(logits, wide(3, -100)).logp.toArray()).toEqual(
      logp(logits, ints([3, -100])).logp.toArray(),
    );
    expect(() => logp(logits, wide(1, 2 ** 32 + 3))).toThrow(/4294967299, in row 1/);
    expect(sample(logits, { seed: 5, out: wide(-1, -1) }).toArray()).toEqual(
      sample(logits, { seed: 5 }).toArray(),
    );
  });

  test('starts that fall are named, and harm nothing', () => {
    const [q, k, v, dO] = [1, 2, 3, 4].map(() => drawn(9, 1, 64));
    const falling = ints([0, 1 << 30, -5, 9]);
    expect(() => attentionPacked(q, k, v, falling, { validate: true })).toThrow(/starts\[1\]/);
    expect(attentionPacked(q, k, v, falling).toArray().every(Number.isFinite)).toBe(true);
    // A sequence of one token gives its value back, and the gradient too.
    const [starts, lse] = [ints([0, 1, 1, 9]), floats(Array(9).fill(0))];
    const o = attentionPacked(q, k, v, starts, { lse });
    using gradients = attentionBackward({ q, k, v, o, lse, dO }, { starts });
    expect(gradients.dV.toArray().slice(0, 64)).toEqual(dO.toArray().slice(0, 64));
  });

  test("GRPO's first step is the policy gradient, and a stray target is named by its row", () => {
    const [hiddenStates, weights, targets] = [drawn(4, 16), drawn(50, 16), ints([3, 7, 49, 0])];
    const { logp } = linearLogp(hiddenStates, weights, targets);
    const mask = device.tensor([1, 1, 0, 0], { shape: [4], dtype: 'bool' });
    const batch = { targets, oldLogp: logp, advantages: floats([2, -1, 5, 5]), mask };
    using result = grpoLoss(hiddenStates, weights, batch);
    expect(result.loss.toArray()).toEqual([expect.closeTo(-0.5, 4)]);
    using plain = linearLogpBackward({
      hiddenStates,
      weights,
      targets,
      logp,
      upstream: floats([-1, 0.5, 0, 0]),
    });
    expect(result.dWeights.toArray()).toEqual(
      plain.dWeights.toArray().map((value) => expect.closeTo(value, 2)),
    );
    expect(() =>
      grpoLoss(hiddenStates, weights, { ...batch, targets: ints([3, 50, 99, 0]) }),
    ).toThrow(/1 of the targets.*50, in row 1/);
  });

  test('min-p leaves the right frequencies', () => {
    const [rows, chances] = [400, [0.5, 0.3, 0.15, 0.05]];
    const logits = device.tensor(Array(rows).fill(chances.map(Math.log)).flat(), {
      shape: [rows, 4],
      dtype: 'f32',
    });
    const tokens = sample(logits, { seed: 1, minP: 0.2 }).toArray();
    const counts = chances.map((_, token) => tokens.filter((own) => own === token).length);
    const expected = chances.slice(0, 3).map((chance) => (rows * chance) / 0.95);
    expect(counts[3]).toBe(0);
    // The 99.9th percentile of chi-squared, with two degrees of freedom.
    expect(
      expected.reduce((total, own, i) => total + (counts[i] - own) ** 2 / own, 0),
    ).toBeLessThan(13.8);
  });
});

describe('4-bit checkpoints', () => {
  const [n, k, groups] = [16, 512, 2];
  const codeAt = (row, column) => (row * 7 + column * 3) % 16;
  const zeroAt = (group, row) => 1 + ((group + row * 5) % 15);
  const scaleAt = (group, row) => 2 ** -(3 + ((group + row) % 4));
  const tensor = (dtype, shape, of) => ({
    dtype,
    shape,
    bytes: encode(
      dtype,
      Array.from({ length: shape[0] * (shape[1] ?? 1) }, (_, i) =>
        of(Math.floor(i / (shape[1] ?? 1)), i % (shape[1] ?? 1)),
      ),
    ),
  });
  const word = (order, of) => order.reduce((bits, place, i) => bits | (of(place) << (4 * i)), 0);
  const [PLAIN, AWQ] = [
    [0, 1, 2, 3, 4, 5, 6, 7],
    [0, 2, 4, 6, 1, 3, 5, 7],
  ];
  const gptq = (less) => ({
    qweight: tensor('i32', [k / 8, n], (at, row) => word(PLAIN, (i) => codeAt(row, 8 * at + i))),
    qzeros: tensor('i32', [groups, n / 8], (group, at) =>
      word(PLAIN, (i) => zeroAt(group, 8 * at + i) - less),
    ),
    g_idx: tensor('i32', [k], (column) => column >> 8),
  });
  const awq = {
    qweight: tensor('i32', [k, n / 8], (column, at) =>
      word(AWQ, (i) => codeAt(8 * at + i, column)),
    ),
    qzeros: tensor('i32', [groups, n / 8], (group, at) =>
      word(AWQ, (i) => zeroAt(group, 8 * at + i)),
    ),
  };
  function read(parts, configuration = {}, layer = 'up') {
    const path = join(
      folder({ 'config.json': JSON.stringify({ quantization_config: configuration }) }),
      'model.safetensors',
    );
    const all = Object.entries({ scales: tensor('f16', [groups, n], scaleAt), ...parts });
    writeFileSync(
      path,
      toSafetensors(Object.fromEntries(all.map(([name, own]) => [`up.${name}`, own]))),
    );
    return [...dequantizeQ4(readQ4(path, layer))];
  }

  test('GPTQ, its second format and AWQ give the same weights', () => {
    const wanted = Array.from({ length: n * k }, (_, i) => {
      const [row, column] = [Math.floor(i / k), i % k];
      return (codeAt(row, column) - zeroAt(column >> 8, row)) * scaleAt(column >> 8, row);
    });
    expect([
      read(gptq(1)),
      read(gptq(0), { checkpoint_format: 'gptq_v2' }),
      read(awq, { version: 'GEMM' }),
    ]).toEqual([wanted, wanted, wanted]);
  });

  test('what cannot be taken is named', () => {
    expect(() => read({ ...gptq(1), g_idx: tensor('i32', [k], (column) => column % 2) })).toThrow(
      /desc_act/,
    );
    expect(() => read({ ...gptq(1), qzeros: tensor('i32', [groups, n / 4], () => 0) })).toThrow(
      /8-bit weights/,
    );
    expect(() => read(awq, { version: 'marlin' })).toThrow(/marlin layout/);
    expect(() => read(awq, {}, 'down')).toThrow(/down .* has no qweight/);
  });
});
