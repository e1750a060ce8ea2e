import { execFileSync } from 'node:child_process';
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
    { launch: 4, cause: 'input', difference: { count: 256, note: 'elements 1792 to 2047' } },
  ]);
  expect((await diff('clean', 'slope')).roots).toMatchObject([
    { launch: 5, cause: 'input', kernel: expect.stringMatching(/leaky_relu/) },
  ]);
});
