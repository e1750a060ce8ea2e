import { readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { loadOperator, openDevice, reduce } from 'kernelwright';
import { expect, test } from 'vitest';
import { DEVICE, folder, kw, onGpu, write } from './support/kw.ts';
import { tracePipeline } from './support/pipeline.ts';
import { SCALE_CU, scaleProject } from './support/scale.ts';

const diff = (a, b, ...flags) => kw(['diff', a, b, ...flags, '--json']);
const clean = tracePipeline();
const spoilRow = (weights) => weights.write(weights.toArray().fill(3, 640, 704));

test('two runs of a pipeline agree bit for bit', async () => {
  const { status, data } = await diff(clean, tracePipeline(), '--exact');
  expect([status, data.firstDivergence, data.unseen, data.counts.warning]).toEqual([
    0,
    null,
    [],
    0,
  ]);
  expect(data.a.slowest.timeUs).toBeGreaterThan(0);
});

test('a wrong weight is the root, and later launches inherit it', async () => {
  const { status, data } = await diff(clean, tracePipeline({ weights: spoilRow }));
  expect(status).toBe(1);
  expect(data.firstDivergence).toMatchObject({
    launch: 1,
    cause: 'input',
    argument: 'b',
    location: expect.stringMatching(/gemm\/\w+\.cu:\d+$/),
    difference: { count: 64, of: 4096, note: 'only row 10' },
    heirs: data.a.launches - 2,
  });
  expect(data.counts.root).toBe(1);
  expect(data.lineage.slice(-3)).toEqual(['c#2:V1', 'b#2:V0', 'launch 1']);
});

test('a changed scalar is an input, and an extra call a path', async () => {
  const scaled = await diff(clean, tracePipeline({ second: { alpha: 0.25 } }));
  expect(scaled.data.firstDivergence).toMatchObject({
    launch: 1,
    cause: 'input',
    argument: 'output.alpha',
  });
  const { data } = await diff(clean, tracePipeline({ extra: true }));
  expect(data.firstDivergence).toMatchObject({ launchA: null, launchB: 1, cause: 'path' });
  expect(data.counts).toMatchObject({ root: 1, match: data.a.launches });
});

test('other variants agree within the tolerance', async () => {
  const naive = { variant: 'naive' };
  const other = tracePipeline({ first: naive, second: naive, attention: naive });
  expect((await diff(clean, other)).data.firstDivergence).toBeNull();
  expect((await diff(clean, other, '--exact')).data.firstDivergence).toMatchObject({
    cause: 'kernel',
  });
});

test.runIf(onGpu)('the cpu device agrees with the GPU, and replays its launches', async () => {
  expect((await diff(clean, tracePipeline({ device: 'cpu' }))).data.firstDivergence).toBeNull();
  const { data } = await kw(['replay', clean, '--launch', '1', '--device', 'cpu', '--json']);
  expect([data.firstDivergence, data.b.device, data.counts.match]).toEqual([null, 'cpu', 1]);
});

test('a faulty kernel in a pipeline is found, and replayed alone', async () => {
  const cwd = scaleProject();
  const record = async (name) => {
    const scale = await loadOperator(join(cwd, 'scale.kernel.ts'));
    using device = openDevice(DEVICE, { trace: join(cwd, name) });
    const { y } = device.run(scale, { n: 512 }, { x: device.random([512]) });
    reduce(y);
    reduce(device.run(scale, { n: 1000 }, { x: device.random([1000]) }).y);
  };
  await record('a');
  write(cwd, { 'scale.cu': SCALE_CU.replace('by * x[i]', 'i < 768 ? by * x[i] : x[i]') });
  await record('b');
  const { firstDivergence: first } = (await kw('diff a b --json', { cwd })).data;
  expect(first).toMatchObject({
    kernel: 'scale',
    cause: 'kernel',
    argument: 'y',
    difference: { count: 232, note: 'elements from 768 on' },
  });
  const replay = (trace, launch) => kw(`replay ${trace} --launch ${launch} --json`, { cwd });
  expect((await replay('a', first.launch)).data.firstDivergence).toMatchObject({
    launch: first.launch,
    cause: 'kernel',
  });
  expect((await replay('a', 0)).status).toBe(0);
  expect((await replay('b', first.launch + 1)).status).toBe(0);
  expect((await replay('a', 99)).json.error.fix).toMatch(/^Use 0 to \d/);
});

test('a launch replays on another variant, with its whole call where the plan differs', async () => {
  const cwd = folder();
  await kw('trace attention --shape batch=1,heads=2,seq=1,kvSeq=2000,dim=64 --out t', { cwd });
  const same = await kw('replay t --launch 1 --exact --json', { cwd });
  expect([same.status, same.data.b.launches, same.data.graph[0].kernel]).toEqual([
    0,
    1,
    'merge_parts',
  ]);
  const { status, json } = await kw('replay t --launch 1 --variant naive --json', { cwd });
  expect([status, json.warnings]).toEqual([0, [expect.stringMatching(/launches 0, 1/)]]);
});

test('past the budget, hashes and statistics still find a fault, and doubt is listed', async () => {
  const trace = { budgetBytes: 5000 };
  const lean = tracePipeline({ trace });
  expect(statSync(join(lean, 'contents.bin')).size).toBeLessThanOrEqual(5000);
  const { data } = await diff(lean, tracePipeline({ trace, weights: spoilRow }));
  expect(data.firstDivergence).toMatchObject({
    launch: 1,
    cause: 'input',
    difference: { count: null },
  });
  const close = await diff(clean, tracePipeline({ trace, attention: { variant: 'naive' } }));
  expect(close.data.unseen.map(({ what }) => what)).toContainEqual(
    expect.stringMatching(/amount that the traces do not hold/),
  );
  expect((await kw(['replay', lean, '--launch', '1', '--json'])).json.error.fix).toMatch(
    /--budget/,
  );
});

test('each content is stored once, and graph replays are listed as unseen', async () => {
  const path = join(folder(), 'trace');
  {
    using device = openDevice(DEVICE, { trace: path });
    const [x, out] = [device.random([100_000]), device.zeros([1])];
    for (let i = 0; i < 5; i++) reduce(x, { out });
    device.capture(() => reduce(x, { out })).replay();
  }
  expect(statSync(join(path, 'contents.bin')).size).toBeLessThan(410_000);
  expect((await diff(path, path)).data.unseen).toContainEqual({
    what: 'A: graph launches',
    count: 1,
  });
  expect(() => openDevice(DEVICE, { trace: path })).toThrow(/not an empty folder/);
});

test('a crash, or a cut file, leaves the whole launches', async () => {
  const cwd = scaleProject();
  const shapes = 'trace scale.kernel.ts --shape n=10 --shape n=20 --json --out';
  await kw(`${shapes} a`, { cwd });
  write(cwd, { 'scale.cu': SCALE_CU.replace('y[i] =', 'y[n == 20 ? 1ll << 40 : i] =') });
  const crashed = await kw(`${shapes} b`, { cwd });
  expect([crashed.status, crashed.data.launches, crashed.data.cut]).toEqual([
    1,
    1,
    { kernel: 'scale' },
  ]);
  const expected = { launch: 1, cause: 'path', notes: ['B is cut off before this launch'] };
  expect((await kw('diff a b --json', { cwd })).data.firstDivergence).toMatchObject(expected);
  const file = join(cwd, 'a/launches.jsonl');
  truncateSync(file, readFileSync(file).length - 40);
  expect((await kw('diff a b --json', { cwd })).data).toMatchObject({
    firstDivergence: null,
    a: { launches: 1 },
  });
});

test('a kernel that does not compile leaves the folder free', async () => {
  const cwd = scaleProject({}, { 'scale.cu': 'not C++' });
  expect((await kw('trace scale.kernel.ts --out t --json', { cwd })).json.error.code).toBe(
    'compile-error',
  );
  write(cwd, { 'scale.cu': SCALE_CU });
  expect((await kw('trace scale.kernel.ts --out t', { cwd })).status).toBe(0);
});

test('filters choose launches', async () => {
  const { data } = await diff(clean, tracePipeline({ trace: { kernel: 'gemm', skip: 1 } }));
  expect([data.b.launches, data.counts.match]).toEqual([1, 1]);
});
