import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { failures, fixture, folder, git, kw, onGpu, write } from './support/kw.ts';

const HEAT = readFileSync(fixture('trace/heat.cu'), 'utf8');
const cwd = folder({ 'heat.cu': HEAT });
const recorded = await kw('run heat.cu --trace before --json', { cwd });
const here = (command) => kw(`${command} --json`, { cwd });

test('a traced program prints what it always does', async () => {
  expect(recorded.data).toMatchObject({
    trace: 'before',
    stdout: (await here('run heat.cu')).data.stdout,
  });
  expect((await here('run heat.cu --trace before')).json.error.message).toMatch(
    /not an empty folder/,
  );
});

test.runIf(onGpu)("the GPU's recording agrees with the cpu device's", async () => {
  await here('run heat.cu --device cpu --trace emulated');
  expect((await here('diff before emulated')).data).toMatchObject({
    firstDivergence: null,
    counts: { match: 6 },
  });
});

test.each([
  [1, 'a template'],
  [3, 'a struct with a pointer'],
  [4, 'integer atomics'],
])('launch %i, of %s, passes its check once lifted', async (launch) => {
  const { file } = (await here(`init --from before --launch ${launch}`)).data;
  const checked = await here(`check ${file} --no-probes`);
  expect([failures(checked), checked.data.results.length]).toEqual([[], 1]);
});

test('a lifted launch is edited, checked and compared, and its trace pairs with the program', async () => {
  const { file } = (await here('init --from before --launch 2')).data;
  await here(`trace ${file} --out lifted`);
  const { counts, roots } = (await here('diff before lifted')).data;
  expect([counts.match, roots.map(({ cause }) => cause)]).toEqual([1, ['path', 'path']]);

  for (const words of [['init'], ['add', '.'], ['commit', '-m', 'Lift']]) git(cwd, ...words);
  write(cwd, { 'heat.cu': HEAT.replace('a * x[i] + y[i]', 'fmaf(a, x[i], y[i])') });
  expect((await here(`compare ${file} --against HEAD`)).data.results).toHaveLength(1);
  write(cwd, { 'heat.cu': HEAT.replace('a * x[i] + y[i]', 'a * y[i] + x[i]') });
  expect((await here(`check ${file} --no-probes`)).data.results[0].faults[0].kind).toBe(
    'wrong-value',
  );
  write(cwd, { 'heat.cu': HEAT });
});

test('arguments that change places are a fault of the inputs, and parameters that do are none', async () => {
  const call = ['(1.7f, u, v, w)', '(1.7f, v, u, w)'];
  write(cwd, {
    'swapped.cu': HEAT.replace(...call),
    'reordered.cu': HEAT.replace(...call).replace(
      'const float* x, const float* y',
      'const float* y, const float* x',
    ),
  });
  for (const name of ['swapped', 'reordered']) await here(`run ${name}.cu --trace ${name}`);
  expect((await here('diff before swapped')).data.roots).toMatchObject([
    { launch: 2, cause: 'input', argument: 'x' },
  ]);
  expect((await here('diff before reordered --exact')).data.firstDivergence).toBeNull();
});

test('what cannot be lifted is refused by cause', async () => {
  const message = async (flags) => (await here(`init ${flags}`)).json.error.message;
  expect(await message('--from before --launch 6')).toMatch(/no launch 6/);
  expect(await message('--from before')).toMatch(/needs --launch/);
  expect(await message('--launch 0')).toMatch(/a trace and a launch/);
  expect(await message(`--from ${fixture('formats/trace-v1')} --launch 0`)).toMatch(
    /declaration already/,
  );
});
