import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { evidenceSchema } from '../dist/features/profile/schema.js';
import { fixture, folder, kw, lacks, PUBLIC_SAMPLES } from './support/kw.ts';
import { event, launch, linear, times, traceOf } from './support/traces.ts';

const ADD = 'void at::native::vectorized_elementwise_kernel<4, Add>(int)';
const judged = async (events) => {
  const { data } = await kw('profile --import t.json --json', {
    cwd: folder({ 't.json': traceOf(events) }),
  });
  return evidenceSchema.parse(data);
};

test.each([
  ['launches', 'graph', 'aten::add', (i) => launch('aten::add', ADD, 14 * i, 2)],
  [
    'kernels',
    'kernel',
    undefined,
    (i) => launch('mine', 'solve(float*)', 14 * i, 500, { lag: 12 + 486 * i }),
  ],
  [
    'host',
    'synchronisation',
    'aten::item > cudaStreamSynchronize',
    (i) => [
      launch('aten::add', ADD, 60 * i, 4),
      event('cpu_op', 'aten::item', 60 * i + 11, 12),
      event('cuda_runtime', 'cudaStreamSynchronize', 60 * i + 13, 8),
    ],
  ],
  [
    'host',
    'host-work',
    'enumerate(DataLoader)#__next__',
    (i) => [
      launch('aten::add', ADD, 5000 * i, 100),
      event('user_annotation', 'enumerate(DataLoader)#__next__', 5000 * i + 20, 4900),
    ],
  ],
  [
    'copies',
    'copies',
    undefined,
    (i) => [
      launch('aten::copy_', 'Memcpy HtoD (Pageable -> Device)', 1000 * i, 900, {
        cat: 'gpu_memcpy',
      }),
      launch('aten::add', ADD, 1000 * i + 900, 100),
    ],
  ],
])('limited by %s, with the cure %s', async (limitedBy, kind, host, make) => {
  const { timeline, ...data } = await judged(times(40, make));
  expect([data.limitedBy, timeline.cures[0].kind, timeline.gaps[0]?.host]).toEqual([
    limitedBy,
    kind,
    host,
  ]);
  expect(timeline.whole.busyUs + timeline.whole.idleUs).toBeCloseTo(timeline.whole.wallUs);
});

test('start-up is left out where the launches repeat', async () => {
  const step = (start) => times(5, (i) => launch('aten::add', `part${i}`, start + 100 * i, 99));
  const { limitedBy, timeline } = await judged([step(0), times(8, (i) => step(9e6 + 500 * i))]);
  expect([limitedBy, timeline.stepCount, timeline.steps[0].wallUs]).toEqual(['kernels', 7, 500]);
});

const attention = {
  'Input type': ['c10::Half', 'c10::Half', 'c10::Half', 'Scalar', 'Scalar', 'Scalar'],
  'Input Dims': [[1, 4, 64, 64], [1, 2, 64, 64], [1, 2, 64, 64], [], [], []],
  'Concrete Inputs': ['', '', '', '0.', 'True', 'False'],
};

test('products are ranked by the time that can be won', async () => {
  const { gpu, kernels, timeline } = await judged([
    event('user_annotation', 'ProfilerStep#1', 0, 3000),
    launch('aten::mm', 'nvjet_big', 0, 1200, { inputs: linear(8192, 8192, 8192) }),
    event('cpu_op', 'autograd::engine::evaluate_function: MmBackward0', 1199, 20),
    launch('aten::mm', 'nvjet_small', 1200, 600, { inputs: linear(4096, 4096, 4096) }),
  ]);
  const [big, small] = timeline.operators;
  expect([gpu, big.tflops, big.rooflinePct, small.pass]).toEqual([
    'NVIDIA H100 80GB HBM3',
    916.3,
    92.6,
    'backward',
  ]);
  expect(small.mostGainUs).toBeCloseTo(600 - 2 ** 37 / 989e6, 2);
  expect(kernels[0]).toMatchObject({
    operator: 'aten::mm',
    dtype: 'bf16',
    shapes: [
      [8192, 8192],
      [8192, 8192],
    ],
    pass: 'forward',
  });
  expect(timeline.steps).toMatchObject([{ wallUs: 3000, busyUs: 1800, idleUs: 1200, launches: 2 }]);
});

const model = (us) =>
  traceOf([
    times(2, (i) => launch('aten::mm', 'nvjet_a', 100 * i, us, { inputs: linear(16, 24, 32) })),
    launch('aten::_scaled_dot_product_flash_attention', 'pytorch_flash::fwd', 200, 70, {
      inputs: attention,
    }),
  ]);

test("a trace's shapes go to bench and tune", async () => {
  const cwd = folder({ 't.json': model(80) });
  const { data } = await kw('bench gemm --shapes-from t.json --repeat 3 --json', { cwd });
  const shape = { m: 16, n: 24, k: 32, dtype: 'bf16', layout: 'nt' };
  expect([data.results.map((row) => row.shape), data.savings]).toEqual([
    [shape],
    {
      kernelsUs: 230,
      savedUs: null,
      shapes: [{ shape, calls: 2, tracedUs: 160, savedUs: null, against: null }],
    },
  ]);
  const tuned = await kw('tune attention --shapes-from t.json --budget 1 --json', { cwd });
  expect(tuned.data.results).toMatchObject([
    { shape: { heads: 4, kvHeads: 2, seq: 64, causal: true, dtype: 'f16' } },
  ]);
  expect(
    (await kw('bench reduce --shapes-from t.json --json', { cwd })).json.error.message,
  ).toMatch(/no shape of reduce/);
});

test('two timelines are ranked by what changed', async () => {
  const cwd = folder({ 'a.json': model(80), 'b.json': model(30) });
  const ids = [];
  for (const file of ['a.json', 'b.json'])
    ids.push((await kw(`profile --import ${file} --json`, { cwd })).data.session);
  expect((await kw(['session', 'diff', ...ids, '--json'], { cwd })).data.changes).toMatchObject([
    { kernel: 'nvjet_a', changeUs: -100 },
    { changeUs: 0 },
  ]);
});

const filesIn = (path) =>
  existsSync(path) ? readdirSync(path).map((name) => join(path, name)) : [];
const SAMPLES = [
  ...['ncu', 'nsys', 'torch-trace'].flatMap((kind) => filesIn(join(PUBLIC_SAMPLES, kind))),
  ...filesIn(join(PUBLIC_SAMPLES, '../imports')).filter((path) => !/\.(tsv|npz)$/.test(path)),
];

test('every command that a result suggests runs as printed', async () => {
  const cwd = folder({ "a model's.json": model(80) });
  const seen = new Set();
  const follow = async (words) => {
    const { status, stdout, stderr } = await kw(words, { cwd });
    expect([words, status && stderr]).toEqual([words, 0]);
    expect(stdout).not.toMatch(/at most 0%|\b10[1-9]%/);
    for (const [, line] of stdout.matchAll(/`kw ([^`]*)`/g)) {
      const next = line
        .match(/(?:'[^']*'|\\'|[^\s'])+/g)
        .map((word) => word.replace(/'([^']*)'|\\(')/g, '$1$2'));
      if (seen.size < seen.add(line).size) await follow(next);
    }
  };
  const captures = [
    ["a model's.json"],
    [fixture('ncu/six.raw.csv'), fixture('ncu/six.source.csv')],
    ...SAMPLES.map((path) => [path]),
  ];
  for (const files of captures)
    await follow(['profile', '--output-dir', 'my results', '--import', ...files]);
  for (const words of [
    ['session', 'list'],
    ['session', 'find', 'nvjet'],
  ])
    await follow([...words, '--output-dir', 'my results']);
  await follow(['list']);
  expect([...seen].filter((line) => /^(bench|session lines)/.test(line)).length).toBeGreaterThan(3);
});

test.skipIf(lacks(process.env.KW_PYTHON))(
  "a script runs unchanged under PyTorch's profiler",
  async () => {
    const cwd = folder({
      'app/run.py': 'import sys, near\nprint(__name__, sys.argv[1:], near.X)\n',
      'app/near.py': 'X = 5\n',
    });
    const { status, stdout, stderr } = await kw(
      ['profile', '--timeline', '--', process.env.KW_PYTHON, '-u', 'app/run.py', '-m'],
      { cwd },
    );
    expect([status, stdout, stderr]).toEqual([
      2,
      "__main__ ['-m'] 5\n",
      expect.stringMatching(/launched no kernel/),
    ]);
  },
);
