import { join } from 'node:path';
import fc from 'fast-check';
import { KernelwrightError, operators, readTensorFile, roundTo, tiers } from 'kernelwright';
import { expect, test } from 'vitest';
import { completeKnobs, recipeOf } from '../dist/core/candidate.js';
import { decode, encode } from '../dist/core/dtypes.js';
import { seededRandom } from '../dist/core/numbers.js';
import { leavesOf } from '../dist/core/plan.js';
import { formatPairs, parsePairs, resolveShape } from '../dist/core/shape.js';
import { encodeTensorMap } from '../dist/devices/cuda/tensor-map.js';
import { rotationOf } from '../dist/features/bench/rotation.js';
import { medianInterval } from '../dist/features/bench/statistics.js';
import { launchFaults } from '../dist/features/check/declared.js';
import { describePattern } from '../dist/features/check/pattern.js';
import { findKernels, findStruct } from '../dist/formats/cuda/functions.js';
import { dispatch } from '../dist/runtime/dispatch/dispatch.js';
import { folder, write } from './support/kw.ts';
import { npy, safetensors } from './support/scale.ts';

const seeded = (numRuns = 200) => ({ seed: 7, numRuns });

test('shapes survive printing and parsing', () => {
  const value = fc.oneof(
    fc.integer(),
    fc.boolean(),
    fc.constantFrom('bf16', 'e4m3', 'nt'),
    fc.double({ noNaN: true, min: 1e-9, max: 1e9 }),
  );
  fc.assert(
    fc.property(
      fc.dictionary(fc.stringMatching(/^[a-z]\w{0,6}$/), value),
      (shape) => void expect(parsePairs(formatPairs(shape))).toEqual({ ...shape }),
    ),
    seeded(),
  );
});

test.each([
  ['f16', Uint16Array, 65536],
  ['bf16', Uint16Array, 65536],
  ['e4m3', Uint8Array, 256],
])('%s encodes every value, and rounds ties to even', (dtype, Bits, count) => {
  const values = decode(dtype, new Uint8Array(Bits.from({ length: count }, (_, i) => i).buffer));
  const again = new Bits(encode(dtype, values).buffer);
  expect(again.filter((bits, i) => bits !== i && !Number.isNaN(values[i]))).toHaveLength(0);
  const positive = values.slice(0, count / 2).filter(Number.isFinite);
  const ties = roundTo(
    dtype,
    positive.slice(1).map((value, i) => (value + positive[i]) / 2),
  );
  expect(ties.filter((value, i) => value !== positive[i + (i % 2)])).toHaveLength(0);
});

test('every GEMM has a tuned plan within the limits of every tier', () => {
  const size = fc.oneof(fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 200000 }));
  const shapes = fc.record({
    m: size,
    n: size,
    k: size,
    batch: fc.constantFrom(1, 5),
    dtype: fc.constantFrom('bf16', 'f32', 'tf32'),
    layout: fc.constantFrom('nt', 'nn', 'tn', 'tt'),
  });
  fc.assert(
    fc.property(shapes, fc.constantFrom(...Object.values(tiers)), (partial, { target }) => {
      const shape = resolveShape(operators.gemm, partial);
      const choice = dispatch(operators.gemm, shape, target);
      expect(choice.kind).toBe('tuned');
      const { plan, tensors } = recipeOf(operators.gemm, choice, shape, target);
      for (const { args } of plan.launches) {
        for (const { leaf } of leavesOf(args))
          if (leaf.kind === 'tensorMap')
            encodeTensorMap(leaf.map, leaf.map.tensor === 'c' ? tensors.c.dtype : shape.dtype);
      }
    }),
    seeded(),
  );
});

test.each([
  [{ m: 8, n: 5120, k: 1280 }, { variant: 'skinny' }],
  [{ m: 16, n: 768, k: 768 }, { variant: 'skinny' }],
  [{ m: 9, n: 5120, k: 1280 }, { variant: 'wgmma' }],
  [{ m: 16, n: 1280, k: 5120 }, { variant: 'wgmma' }],
  [{ m: 5, n: 4096, k: 2304 }, { knobs: { WARPS: 4, DEPTH: 2 } }],
  [{ m: 7, n: 5120, k: 5120 }, { knobs: { WARPS: 4, DEPTH: 4 } }],
  [{ m: 7, n: 4096, k: 14336 }, { knobs: { WARPS: 8, DEPTH: 4 } }],
  [{ m: 128, n: 3072, k: 8192 }, { knobs: { BLOCK_M: 64, SPLIT_K: 1 } }],
  [{ m: 144, n: 2048, k: 8192 }, { knobs: { BLOCK_M: 64, SPLIT_K: 1 } }],
  [{ m: 1500, n: 4096, k: 4096 }, { knobs: { BLOCK_M: 256, BLOCK_N: 192 } }],
  [{ m: 5280, n: 5120, k: 13824 }, { knobs: { BLOCK_M: 256, BLOCK_N: 160, TRANSPOSED: 1 } }],
  [{ m: 12168, n: 4096, k: 1024 }, { knobs: { TRANSPOSED: 0 } }],
])('on an H100, %o takes what measured faster', (keys, expected) => {
  const shape = resolveShape(operators.gemm, keys);
  expect(dispatch(operators.gemm, shape, tiers.h100.target)).toMatchObject(expected);
});

test.each([
  [32, { evictFirst: true, l2Promotion: 256 }],
  [64, { evictFirst: false, l2Promotion: 256 }],
  [264, { evictFirst: false, l2Promotion: 128 }],
])('with %i rows, the Hopper GEMM reads its weights as measured faster', (m, expected) => {
  const { target } = tiers.h100;
  const shape = resolveShape(operators.gemm, { m, n: 32000, k: 5120 });
  const knobs = { BLOCK_M: 64, BLOCK_N: 64, CLUSTER_M: 1, CLUSTER_N: 1, SPLIT_K: 1, TRANSPOSED: 0 };
  const [{ args, grid }] = operators.gemm.variants.wgmma.plan(shape, knobs, target).launches;
  const { leaf } = [...leavesOf(args)].find(({ leaf }) => leaf.map?.tensor === 'b');
  const { l2Promotion = 128 } = leaf.map;
  expect({ evictFirst: args[1].b_read_once, l2Promotion }).toEqual(expected);
  expect(grid[0] % 2).toBe(0);
});

test('waves that would be even on 127 blocks take 128, so that neighbours stay together', () => {
  const shape = resolveShape(operators.gemm, { m: 112, n: 152064, k: 3584 });
  const knobs = {
    BLOCK_M: 64,
    BLOCK_N: 160,
    CLUSTER_M: 1,
    CLUSTER_N: 1,
    SPLIT_K: 1,
    TRANSPOSED: 0,
  };
  const { launches } = operators.gemm.variants.wgmma.plan(shape, knobs, tiers.h100.target);
  expect(launches[0].grid).toEqual([128]);
});

test('a rotation outweighs L2 where memory can matter, within the room that it has', () => {
  const [l2Bytes, mostSets] = [50 * 2 ** 20, 512];
  const cases = fc.record({
    bytes: fc.integer({ min: 0, max: 32 }).map((power) => 3 * 2 ** power),
    intensity: fc.constantFrom(null, 1, 300, 1400),
    freeBytes: fc.constantFrom(0, 2 ** 32, 2 ** 36),
  });
  fc.assert(
    fc.property(cases, ({ bytes, intensity, freeBytes }) => {
      const tensors = { x: { role: 'in', dtype: 'u8', shape: [bytes] } };
      const work = { bytes, flops: intensity && intensity * bytes };
      const room = { l2Bytes, freeBytes, mostSets };
      const { setBytes, distinct, repeats, evicts } = rotationOf(tensors, work, room);
      const [sets, total] = [distinct * repeats, distinct * repeats * setBytes];
      expect(sets).toBeLessThanOrEqual(mostSets);
      expect(evicts).toBe(distinct * bytes > 2 * l2Bytes);
      if (repeats > 1) expect(total).toBeLessThanOrEqual(freeBytes / 4);
      if (intensity === 1400) expect(repeats).toBe(1);
      else if (freeBytes === 2 ** 36 && sets + distinct <= mostSets)
        expect(total).toBeGreaterThanOrEqual(64 * l2Bytes);
    }),
    seeded(),
  );
});

test('every 4-bit product has a tuned plan within the limits of every tier', () => {
  const size = fc.oneof(fc.integer({ min: 1, max: 40 }), fc.integer({ min: 1, max: 40000 }));
  const shapes = fc.record({
    m: size,
    n: size,
    k: fc.integer({ min: 1, max: 120 }).map((steps) => 128 * steps),
    group: fc.constantFrom(32, 128),
    invariant: fc.boolean(),
  });
  const targets = Object.values(tiers).filter(({ target }) => target.capability >= 80);
  fc.assert(
    fc.property(shapes, fc.constantFrom(...targets), (keys, { target }) => {
      const shape = resolveShape(operators.matvecQ4, keys);
      const choice = dispatch(operators.matvecQ4, shape, target);
      expect(choice.kind).toBe('tuned');
      expect(launchFaults(operators.matvecQ4, choice, shape, target)).toEqual([]);
    }),
    seeded(1000),
  );
});

test.each(Object.values(operators))("$name's constraints allow no launch too large", (operator) => {
  const { target } = tiers.h100;
  const dims = operator.name.startsWith('attention') ? [64, 128, 256].map((dim) => ({ dim })) : [];
  const faults = [...(operator.checkShapes ?? operator.shapes), ...dims].flatMap((keys) => {
    const shape = resolveShape(operator, keys);
    return Object.entries(operator.variants).flatMap(([variant, { knobs = {} }]) =>
      Object.entries(knobs)
        .flatMap(([knob, values]) => values.map((value) => ({ [knob]: value })))
        .map((given) => completeKnobs(operator, variant, shape, target, given))
        .flatMap((own) => launchFaults(operator, { variant, knobs: own }, shape, target))
        .map(({ message }) => `${variant}: ${message}`),
    );
  });
  expect(faults).toEqual([]);
});

test.each([
  [(row, column) => column % 4 === 3 && row >= 0, 'column 3 of every 4'],
  [(row, column) => row === 0 && column >= 8 && column < 16, 'only the first row, columns 8 to 15'],
  [(row, column) => row >= 32 && column >= 32, 'rows from 32 on, columns from 32 on'],
])('patterns are put in words', (marked, words) => {
  const marks = new Uint8Array((40 * 64) / 8);
  for (let i = 0; i < 40 * 64; i++) marks[i >> 3] |= marked(i >> 6, i & 63) << (i & 7);
  expect(describePattern(marks, [40, 64])).toBe(words);
});

test("the median's interval holds it about 95% of the time", () => {
  const random = seededRandom(3);
  const intervals = Array.from({ length: 2000 }, () =>
    medianInterval(Array.from({ length: 25 }, random)),
  );
  expect(
    intervals.filter(({ low, high }) => low <= 0.5 && high >= 0.5).length / 2000,
  ).toBeGreaterThan(0.94);
});

test('the source reader takes any text', () => {
  const token = fc.constantFrom(
    ...'__global__ void k ( ) { } < > template namespace n struct S ; , /* */ // " \n # [ ] int * x ='.split(
      ' ',
    ),
  );
  fc.assert(
    fc.property(fc.array(token, { maxLength: 60 }), (tokens) => {
      for (const { name } of findKernels(tokens.join(' '))) expect(name).toMatch(/^[\w:]+$/);
      findStruct(tokens.join(' '), 'S');
    }),
    seeded(2000),
  );
});

test('a bracket written in both branches of an #if counts once', () => {
  const words = '__global__ void a ( ) { if ( x ) { y [ 0 ] = 1 ; } } __global__ void b ( ) { }';
  const doubled = (word) => `\n#if A\n${word}\n#else\n${word}\n#endif\n`;
  const inBodies = [5, 7, 9, 10, 12, 14, 18, 19, 25, 26];
  fc.assert(
    fc.property(fc.subarray(inBodies), (places) => {
      const text = words.split(' ').map((word, i) => (places.includes(i) ? doubled(word) : word));
      expect(findKernels(text.join(' ')).map(({ name }) => name)).toEqual(['a', 'b']);
    }),
    seeded(300),
  );
});

test('tensor files read as NumPy means them, and damaged ones are refused', () => {
  const cwd = folder();
  const read = (bytes) => {
    write(cwd, { tensor: bytes });
    return readTensorFile(join(cwd, 'tensor'), 'x');
  };
  const values = (bytes) => [...decode('f32', read(bytes).bytes)];
  expect(
    values(npy(Float32Array.of(1, 4, 2, 5, 3, 6), { shape: '(2, 3)', fortran: 'True' })),
  ).toEqual([1, 2, 3, 4, 5, 6]);
  expect(values(npy(Uint8Array.of(0x3f, 0xc0, 0, 0), { descr: '>f4', shape: '()' }))).toEqual([
    1.5,
  ]);
  const samples = [npy(new Float32Array(8)), safetensors({ x: new Float32Array(8) })];
  fc.assert(
    fc.property(
      fc.constantFrom(...samples),
      fc.nat(90),
      fc.nat(255),
      fc.nat(300),
      (sample, at, byte, length) => {
        const damaged = Buffer.from(sample)
          .fill(byte, at, at + 1)
          .subarray(0, length);
        try {
          read(damaged);
        } catch (error) {
          expect(error).toBeInstanceOf(KernelwrightError);
        }
      },
    ),
    seeded(500),
  );
});
