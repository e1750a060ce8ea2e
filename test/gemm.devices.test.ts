import fc from 'fast-check';
import { gemm, openDevice } from 'kernelwright';
import { expect, test } from 'vitest';
import { DEVICE, failures, kw, onGpu, shapeFlags } from './support/kw.ts';
import { expectReferencesAgree } from './support/references.ts';

const size = fc.oneof(
  fc.integer({ min: 1, max: 20 }),
  fc.integer({ min: 1, max: onGpu ? 1500 : 150 }),
  fc.constantFrom(64, 128, 136),
);
const ragged = (fixed, count, seed) =>
  fc
    .sample(fc.record({ m: size, n: size, k: size }), { seed, numRuns: count })
    .map((shape) => ({ ...shape, ...fixed }));

async function expectPass(shapes, ...flags) {
  const run = await kw(['check', 'gemm', ...shapeFlags(shapes), ...flags, '--json']);
  expect(failures(run)).toEqual([]);
  const passed = run.data.results.filter(({ status }) => status === 'pass');
  expect(passed).not.toEqual([]);
  return passed;
}

test.each([
  ['bf16', 'nt'],
  ['f16', 'nn'],
  ['bf16', 'tn'],
  ['f16', 'tt'],
  ['f32', 'nt'],
  ['f32', 'nn'],
  ['f32', 'tn'],
  ['tf32', 'nn'],
  ['e4m3', 'tt'],
])('ragged shapes: %s %s', async (dtype, layout) => {
  const passed = await expectPass(
    ragged({ dtype, layout }, 6, dtype.length + layout.charCodeAt(1)),
  );
  expect(
    passed.filter(({ variant }) => variant === (dtype === 'f32' ? 'tiled' : 'mma')),
  ).toHaveLength(6);
});

const FUSED = [
  'm=70,n=72,k=40,batch=3,alpha=0.5,beta=-2,bias=true,activation=gelu',
  'm=33,n=17,k=50,dtype=f32,bias=true,activation=silu,lda=52,ldb=61,ldc=19',
  'm=40,n=48,k=36,dtype=f16,out=f32,activation=relu,batch=2,lda=40,ldb=40,strideA=1608,strideC=2000',
];

test('batches, leading dimensions and fused epilogues', async () => {
  expect((await expectPass(FUSED)).length).toBeGreaterThanOrEqual(6);
});

test.each([
  ['mma', 'BLOCK_M=128,BLOCK_N=256,STAGES=2', 'bf16'],
  ['tiled', 'BLOCK_M=128,BLOCK_N=256,BLOCK_K=16,THREAD_N=16', 'f32'],
])('%s with %s', async (variant, knobs, dtype) => {
  expect(
    await expectPass(
      [{ m: 150, n: 300, k: 270, dtype, layout: 'nn' }],
      '--variant',
      variant,
      '--knob',
      knobs,
    ),
  ).toHaveLength(1);
});

test.each([
  { m: 70, n: 65, k: 33, layout: 'tt' },
  {
    m: 9,
    n: 80,
    k: 100,
    dtype: 'e4m3',
    batch: 2,
    beta: 0.3,
    alpha: 1.1,
    bias: true,
    activation: 'gelu',
    ldc: 88,
  },
  { m: 9, n: 130, k: 200, dtype: 'e4m3', scaling: 'block' },
])('the device reference agrees with the host: %o', (partial) => {
  expectReferencesAgree('gemm', partial);
});

test.runIf(onGpu)('every kind of Hopper tiling, on a ragged shape', async () => {
  using device = openDevice(DEVICE);
  if (device.target.capability !== 90) return;
  const tilings = [
    '64,16,1,1,2',
    '64,80,2,1,3',
    '128,112,1,2,4',
    '128,256,2,1,8',
    '192,96,2,1,1',
    '192,128,1,2,6',
    '256,176,1,2,1',
    '256,128,2,1,16',
    '128,120,1,2,1',
    '64,24,1,1,1',
  ];
  const knobs = (tiling) =>
    tiling
      .split(',')
      .map(
        (value, i) => `${['BLOCK_M', 'BLOCK_N', 'CLUSTER_M', 'CLUSTER_N', 'SPLIT_K'][i]}=${value}`,
      )
      .join(',');
  const shapes = ['m=271,n=200,k=1100', 'm=264,n=200,k=1096,layout=tn'];
  const passed = await Promise.all(
    tilings.map((tiling) => expectPass(shapes, '--variant', 'wgmma', '--knob', knobs(tiling))),
  );
  expect(passed.flat()).toHaveLength(2 * tilings.length);
});

test.runIf(onGpu)('the transposed Hopper product, in every layout', async () => {
  const shapes = [
    'm=75,n=520,k=200,batch=2,alpha=0.5,activation=silu',
    'm=264,n=1000,k=136,layout=tn,dtype=f16',
    'm=200,n=328,k=75,layout=tt',
    'm=153,n=600,k=256,dtype=e4m3',
  ];
  const knobs = [
    'BLOCK_M=128,BLOCK_N=56,CLUSTER_M=1,CLUSTER_N=2',
    'BLOCK_M=192,BLOCK_N=96,CLUSTER_M=2,CLUSTER_N=1',
    'BLOCK_M=64,BLOCK_N=128,CLUSTER_M=1,CLUSTER_N=1',
  ];
  const passed = await Promise.all(
    knobs.map((tiling, i) =>
      expectPass(
        shapes,
        '--variant',
        'wgmma',
        '--knob',
        `${tiling},TRANSPOSED=1`,
        ...(i ? [] : ['--sanitize']),
      ),
    ),
  );
  expect(passed.flat().length).toBeGreaterThanOrEqual(shapes.length * knobs.length - 1);
});

test.runIf(onGpu).each([0, 1])(
  'stores that wait for the next tile, transposed %i',
  async (transposed) => {
    const knobs = `BLOCK_M=256,BLOCK_N=88,CLUSTER_M=1,CLUSTER_N=1,SPLIT_K=1,TRANSPOSED=${transposed}`;
    const shapes = ['m=3001,n=4008,k=72', 'm=3000,n=4008,k=840,layout=tn'];
    expect(await expectPass(shapes, '--variant', 'wgmma', '--knob', knobs)).toHaveLength(2);
  },
);

test
  .runIf(onGpu)
  .each([
    'BLOCK_M=64,BLOCK_N=40,SPLIT_K=6',
    'BLOCK_M=192,BLOCK_N=72,SPLIT_K=3',
    'BLOCK_M=256,BLOCK_N=56,SPLIT_K=2,TRANSPOSED=1',
  ])('sums within a cluster pass the sanitizer: %s', async (tiling) => {
  const flags = ['--knob', `${tiling},CLUSTER_M=1,CLUSTER_N=1`, '--strict', '--sanitize'];
  expect(await expectPass(['m=150,n=152,k=2056'], '--variant', 'wgmma', ...flags)).toHaveLength(1);
});

test('a few rows, wherever the operands lie', async () => {
  const shapes = [
    'm=1,n=37,k=75',
    'm=16,n=24,k=1032,dtype=f16,bias=true,activation=relu',
    'm=9,n=131,k=70,layout=nn,beta=0.5',
    'm=3,n=16,k=64,batch=2,lda=65,ldb=67,out=f32',
  ];
  expect(await expectPass(shapes, '--variant', 'skinny')).toHaveLength(shapes.length);
});

test("each of the heuristic's choices for a few aligned rows", async () => {
  const weights = ['n=24,k=3592', 'n=40,k=1032', 'n=2056,k=264', 'n=2056,k=2056'];
  const shapes = [1, 3, 7].flatMap((m) => weights.map((rest) => `m=${m},${rest}`));
  shapes.push(...weights.slice(0, 3).map((rest) => `m=13,${rest}`), 'm=13,n=24,k=72');
  expect(await expectPass(shapes, '--variant', 'skinny')).toHaveLength(shapes.length);
});

test.each([
  [2, 7],
  [4, 3],
  [8, 2],
])('%i runs of k at once, for %i rows', async (segments, m) => {
  const shapes = [`m=${m},n=37,k=1032,bias=true`, `m=1,n=9,k=75,batch=2`];
  const flags = ['--variant', 'skinny', '--knob', `TILES=2,WARPS=4,DEPTH=2,SEGMENTS=${segments}`];
  expect(await expectPass(shapes, ...flags)).toHaveLength(shapes.length);
});

test('block scales, with part-filled blocks', async () => {
  const shapes = ['m=70,n=200,k=700', 'm=5,n=130,k=129,batch=2,layout=nn'];
  const passed = await expectPass(shapes.map((shape) => `${shape},dtype=e4m3,scaling=block`));
  expect(passed.filter(({ variant }) => variant === 'mma')).toHaveLength(shapes.length);
});

test.runIf(onGpu)('compute-sanitizer finds nothing on ragged shapes', async () => {
  const shapes = [
    'm=131,n=67,k=75',
    'm=300,n=264,k=2056,layout=nn',
    'm=5,n=520,k=4104',
    'm=67,n=133,k=75,dtype=f32',
    'm=70,n=40,k=50,dtype=tf32,layout=tn',
    'm=70,n=48,k=200,dtype=e4m3',
    'm=70,n=200,k=700,dtype=e4m3,scaling=block',
    'm=1,n=71,k=767',
    ...FUSED,
  ];
  expect((await expectPass(shapes, '--sanitize')).length).toBeGreaterThan(shapes.length);
});

test.runIf(onGpu)('offsets beyond 2³¹ elements', async () => {
  await expectPass([
    'm=70000,n=32768,k=8',
    'm=70000,n=8,k=32768',
    'm=8,n=70000,k=32768,dtype=f32,layout=nn',
  ]);
});

test('the library multiplies what it is given', () => {
  using device = openDevice(DEVICE);
  using a = device.tensor([1, 2, 3, 4, 5, 6], { shape: [2, 3], dtype: 'bf16' });
  using b = device.tensor([1, 0, 0, 1, 2, -1], { shape: [3, 2], dtype: 'bf16' });
  using c = gemm(a, b);
  expect([c.shape, c.dtype, c.read()]).toEqual([[2, 2], 'bf16', Float32Array.of(7, -1, 16, -1)]);
  using gram = gemm(a, a, { layout: 'nt' });
  expect(gram.toArray()).toEqual([14, 32, 32, 77]);
});

test.skipIf(onGpu)("a T4's product widens its inputs", async () => {
  const shapes = [
    'm=70,n=65,k=33',
    'm=33,n=72,k=40,dtype=f16,layout=tn,bias=true',
    'm=9,n=20,k=50,dtype=e4m3,layout=nn',
    'm=20,n=9,k=50,dtype=tf32',
  ];
  expect(await expectPass(shapes, '--tier', 't4', '--variant', 'tiled')).toHaveLength(
    shapes.length,
  );
});
