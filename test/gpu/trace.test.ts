import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, folder, kw } from '../support/kw.ts';

const cwd = folder();
const trace = (name, ...program) => kw(['trace', '--out', name, '--', ...program], { cwd });
const diff = async (a, b, ...flags) => (await kw(['diff', a, b, ...flags, '--json'], { cwd })).data;

test('a statically linked program whose copy is too short', async () => {
  const build = (...flags) =>
    execFileSync(
      'nvcc',
      ['-arch=native', '-cudart', 'static', fixture('trace/copies.cu'), ...flags],
      { cwd },
    );
  build('-o', 'copies');
  build('-o', 'rebuilt', '--default-stream', 'per-thread');
  const [{ stdout }] = await Promise.all([
    trace('a', './copies'),
    trace('b', './rebuilt'),
    trace('c', './copies', 'short'),
  ]);
  expect(stdout.split('\n')[0]).toBe(String(execFileSync('./copies', { cwd })).trim());
  expect(await diff('a', 'b', '--exact')).toMatchObject({
    firstDivergence: null,
    counts: { match: 5 },
    unseen: [],
  });
  expect((await diff('a', 'c')).roots).toMatchObject([
    {
      launch: 1,
      kernel: 'add',
      cause: 'input',
      argument: 'arg0',
      heirs: 3,
      difference: { count: 768, note: 'elements from 256 on' },
    },
  ]);
});

test('a PyTorch model in which one layer differs', async () => {
  const model = ['python3', fixture('trace/model.py')];
  const [{ stdout }] = await Promise.all(
    ['clean', 'again', 'weight', 'slope'].map((name) => trace(name, ...model, name)),
  );
  expect(stdout.split('\n')[0]).toBe(String(execFileSync(model[0], [model[1], 'clean'])).trim());
  expect((await diff('clean', 'again', '--exact')).firstDivergence).toBeNull();
  expect((await diff('clean', 'weight', '--dtype', 'bf16')).roots).toMatchObject([
    { launch: 4, cause: 'input', difference: { count: 256, note: 'only row 7' } },
  ]);
  expect((await diff('clean', 'slope')).roots).toMatchObject([
    { launch: 5, cause: 'input', kernel: expect.stringMatching(/leaky_relu/) },
  ]);
});

test("a transformers model's changed epsilon is found in its module, on one screen", async () => {
  const model = ['python3', fixture('trace/llama.py')];
  await Promise.all(['1e-6', '1e-3'].map((epsilon) => trace(epsilon, ...model, epsilon)));
  const { stdout } = await kw('diff 1e-6 1e-3', { cwd });
  console.log(stdout);
  expect((await diff('1e-6', '1e-3')).firstDivergence).toMatchObject({
    cause: 'input',
    module: expect.stringMatching(/layers\.1\.post_attention_layernorm$/),
    location: expect.stringMatching(/modeling_llama\.py:\d+$/),
  });
  expect(stdout.split('\n').length).toBeLessThan(40);
});

test("a graph's kernels are recorded, and its results are unchanged", async () => {
  const source = fixture('programs/graphs.cu');
  execFileSync('nvcc', ['-arch=native', '-Xcompiler', '-fopenmp', source, '-o', 'graphs'], { cwd });
  const { stdout } = await trace('graph', './graphs');
  expect(stdout.startsWith(String(execFileSync('./graphs', { cwd })))).toBe(true);
  await trace('graph-again', './graphs');
  const { stdout: text } = await kw('diff graph graph-again --graph graph.txt', { cwd });
  expect(text).toMatch(/no divergence/i);
  expect(readFileSync(join(cwd, 'graph.txt'), 'utf8')).toContain('cudaGraphLaunch<add>');
});
