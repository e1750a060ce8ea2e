import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, folder, hasTriton, kw, lacks, write } from './support/kw.ts';

const cwd = folder({ 'lib/.keep': '' });
const compile = (...args) =>
  execFileSync(
    process.env.CXX ?? 'c++',
    ['-std=c++17', '-w', fixture('trace/fake-cuda.cpp'), ...args],
    { cwd },
  );
compile('-shared', '-fPIC', '-o', 'lib/libcuda.so.1');
compile('-DPROGRAM', '-Llib', '-l:libcuda.so.1', '-ldl', '-o', 'program');
compile('-g', '-DPROGRAM', '-Llib', '-l:libcuda.so.1', '-ldl', '-o', 'debuggable');
symlinkSync('libcuda.so.1', join(cwd, 'lib/libcupti.so.13'));
const env = { LD_LIBRARY_PATH: join(cwd, 'lib'), KW_CUDA_HOME: cwd };

const trace = (name, mode, flags = '--json', more = {}) =>
  kw(`trace --out ${name} ${flags} -- ./program ${mode}`, { cwd, env: { ...env, ...more } });
const clean = await trace('clean', 'clean', '--budget 1GB');
const against = async (mode, flags = '') => {
  await trace(mode, mode);
  return (await kw(`diff clean ${mode} --json ${flags}`.trim(), { cwd })).data;
};

test('a program keeps its output, and two runs agree whatever their addresses', async () => {
  expect(clean.stdout).toMatch(/^y\[1\] = -4\n.*2 launches/);
  const { firstDivergence, unseen } = await against('again', '--exact');
  expect([firstDivergence, unseen.map(({ what }) => what)]).toEqual([
    null,
    ['A: graph launches', 'B: graph launches'],
  ]);
});

test('types come from the signature', async () => {
  expect((await against('short')).firstDivergence).toMatchObject({
    launch: 0,
    kernel: 'scale',
    cause: 'input',
    argument: 'arg0',
    difference: { count: 5, unit: 'elements', note: 'elements from 2097147 on' },
  });
});

test('a pointer inside a struct carries the error on', async () => {
  const { firstDivergence, lineage } = await against('scalar', '--dtype f32');
  expect(firstDivergence).toMatchObject({
    argument: 'arg2',
    difference: { worst: { a: '2', b: '3' } },
    heirs: 1,
  });
  expect(lineage).toEqual(['buffer2:V2', 'buffer2:V1', 'arg2', 'launch 0']);
});

const partingOf = async (kind, mode) => {
  await Promise.all(
    ['clean', mode].map((own, side) => trace(`${kind}-${mode}-${side}`, `${own} ${kind}`)),
  );
  return (await kw(`diff ${kind}-${mode}-0 ${kind}-${mode}-1 --json`, { cwd })).data;
};

test("a graph is one launch, with its kernels' arguments as last set", async () => {
  expect(await partingOf('graph', 'clean')).toMatchObject({
    firstDivergence: null,
    unseen: [],
    counts: { match: 2 },
  });
  expect((await partingOf('graph', 'scalar')).firstDivergence).toMatchObject({
    launch: 1,
    kernel: 'cudaGraphLaunch<scale, add>',
    argument: 'scale.arg2',
    difference: { worst: { a: '2', b: '3' } },
  });
  expect((await partingOf('graph', 'short')).firstDivergence).toMatchObject({
    launch: 0,
    cause: 'input',
    argument: 'scale.arg0',
    difference: { count: 5, unit: 'elements' },
  });
  write(cwd, { 'scale.cu': '__global__ void scale(const float* x, float* y, float by) {}' });
  await trace('graph-named', 'scalar graph', '--source scale.cu');
  const against = async (other) => (await kw(`diff graph-named ${other} --json`, { cwd })).data;
  expect((await against('graph-scalar-0')).firstDivergence.argument).toBe('scale.by');
  expect((await against('graph-scalar-1')).firstDivergence).toBeNull();
});

test('a tensor map is followed to its buffer, and compared by what it means', async () => {
  expect(await partingOf('maps', 'clean')).toMatchObject({ firstDivergence: null, unseen: [] });
  expect((await partingOf('maps', 'short')).firstDivergence).toMatchObject({
    cause: 'input',
    argument: 'arg0+0',
    difference: { count: 5, unit: 'elements' },
  });
  expect((await partingOf('maps', 'scalar')).firstDivergence).toMatchObject({
    argument: 'arg0+0 extents',
    difference: { worst: { a: '[2097152]', b: '[1048576]' } },
  });
});

test('a crash leaves the launches before it', async () => {
  expect((await against('crash')).b).toMatchObject({ launches: 1, cut: { kernel: 'negate' } });
});

test('filters, and failures by cause', async () => {
  expect((await trace('few', 'clean', '--json --kernel neg')).data.launches).toBe(1);
  const error = async (run) => (await run).json.error.message;
  expect(await error(trace('clean', 'clean'))).toMatch(/not an empty folder/);
  expect(await error(trace('bad', 'clean', '--json --kernel ('))).toMatch(/Bad kernel filter/);
  expect(await error(trace('bad', 'clean', '--json --budget lots'))).toMatch(/size "lots"/);
  expect(await error(trace('busy', 'clean', '--json', { FAKE_CUPTI_BUSY: '1' }))).toMatch(
    /CUPTI did not start/,
  );
  expect(await error(trace('none', 'clean', '--json', { KW_CUDA_HOME: folder() }))).toMatch(
    /CUPTI .* not found/,
  );
  expect(await error(kw('trace --json -- true', { cwd, env }))).toMatch(/launched no kernel/);
});

test('the source names the parameters and the members of structs, and debug information the line', async () => {
  write(cwd, {
    'src/kernels.cu': `struct Pack { void* host; float* data; int n; };
      __global__ void scale(const float* x, float* y, float by) {}
      void go() { scale<<<4, 64>>>((const float*)d_x, d_y + 0, 2); }`,
  });
  await trace('named', 'clean', '--json --source src');
  await trace('named-short', 'short', '--json --source src/kernels.cu');
  expect((await kw('diff named named-short --json', { cwd })).data.firstDivergence).toMatchObject({
    location: 'src/kernels.cu:3',
    argument: 'x',
    version: 'd_x:V0',
  });
  // A trace with names agrees with one that has none.
  expect((await kw('diff named clean --json', { cwd })).data.firstDivergence).toBeNull();
  await kw('trace --out lines -- ./debuggable short', { cwd, env });
  const { firstDivergence } = (await kw('diff lines clean --json', { cwd })).data;
  expect(firstDivergence.location).toMatch(/fake-cuda\.cpp:\d+$/);
  expect((await trace('absent', 'clean', '--json --source nowhere')).status).toBe(2);
});

test.skipIf(lacks(hasTriton()))("PyTorch's module, line and types are recorded", async () => {
  const model = [process.env.KW_PYTHON ?? 'python3', fixture('trace/fake_model.py')];
  const record = (name, eps) => kw(['trace', '--out', name, '--', ...model, eps], { cwd, env });
  const [same] = await Promise.all([record('py', '1e-6'), record('py-eps', '0.5')]);
  expect(same.stdout).toMatch(/^-?\d.*\n.*3 launches/);
  const { firstDivergence, unseen } = (await kw('diff py py-eps --json', { cwd })).data;
  expect(firstDivergence).toMatchObject({
    launch: 1,
    module: '1.0',
    location: expect.stringMatching(/fake_model\.py:\d+$/),
    outputs: [
      {
        difference: {
          unit: 'elements',
          of: 512,
          worst: { at: expect.stringMatching(/^\[\d+, ?\d+\]$/) },
        },
      },
    ],
  });
  expect(firstDivergence.kernel.length).toBeGreaterThan(400);
  expect(unseen.map(({ what }) => what).join()).not.toContain('unknown type');
  const { stdout } = await kw('diff py py-eps', { cwd });
  expect(stdout).toContain('elementwise<NormFunctor> in 1.0');
  expect(stdout).toContain('1.0.weight:V0');
  expect(stdout.split('\n').length).toBeLessThan(25);
});
