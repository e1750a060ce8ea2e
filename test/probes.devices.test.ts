import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { folder, kw, lacks, write } from './support/kw.ts';
import { SCALE_CU, scaleDeclaration, scaleProject } from './support/scale.ts';

const check = (cwd, flags = '') => kw(`check scale.kernel.ts --json ${flags}`.trim(), { cwd });
const changed = (from, to, parts = {}) =>
  scaleProject(
    { n: 1024, knobs: '{ BLOCK: [256, 128] }', ...parts },
    { 'scale.cu': SCALE_CU.replace(from, to) },
  );

test.each([
  ['a missing guard', 'if (i < n) ', '', 'out-of-bounds', /n=1023/],
  ['a clamp', 'by * x[i]', 'by * fminf(x[i], 50)', 'wrong-value', /large inputs/],
  ['one bad knob value', 'blockDim.x', '256', 'unwritten', /BLOCK=128/],
])('%s is a weakness, and its command shows it again', async (_, from, to, kind, probe) => {
  const cwd = changed(from, to);
  const { status, data } = await check(cwd);
  expect([status, data.weaknesses[0]]).toMatchObject([
    0,
    { kind, probe: expect.stringMatching(probe) },
  ]);
  const { reproduce } = data.weaknesses[0];
  expect(Number(/ n=(\d+)/.exec(reproduce)[1])).toBeLessThan(1023);
  const again = await kw(`${reproduce.slice(3)} --json`, { cwd });
  expect([again.status, again.data.results[0].faults[0].kind]).toEqual([1, kind]);
  expect((await check(cwd, '--strict')).status).toBe(1);
});

test("a tensor's own init bounds the probes, and the verdict says so", async () => {
  const x = "{ role: 'in', dtype: 'f32', shape: [n], init: { uniform: [0, 1] } }";
  const { status, data } = await check(
    changed('by * x[i]', 'by * fminf(x[i], 50)', { x }),
    '--strict',
  );
  expect([status, data.notCovered.join()]).toEqual([0, expect.stringMatching(/extreme inputs/)]);
});

test('a kernel that reads its output is told so, with the line', async () => {
  const { data } = await check(changed('y[i] =', 'y[i] +='));
  expect(data.results[0].faults).toMatchObject([{ kind: 'uninitialised', line: 3 }]);
});

test('a launch that no GPU accepts is a fault', async () => {
  const { status, data } = await check(scaleProject({ knobs: '{ BLOCK: [2048] }' }));
  expect([status, data.results[0].faults]).toMatchObject([1, [{ kind: 'launch', line: 1 }]]);
});

test('a miss the size of a rounding to bf16 gets a hint, and roundTo mends it', async () => {
  const source = `#include <cuda_bf16.h>\n${SCALE_CU.replace('x[i]', '__bfloat162float(__float2bfloat16(x[i]))')}`;
  const cwd = scaleProject({}, { 'scale.cu': source });
  expect((await check(cwd)).data.results[0].faults[0].message).toContain("roundTo('bf16'");
  const reference = "({ x, y }) => y.set(x.map((value) => 2.5 * roundTo('bf16', value)))";
  write(cwd, {
    'scale.kernel.ts': scaleDeclaration({ reference }).replace(
      '{ defineOperator }',
      '{ defineOperator, roundTo }',
    ),
  });
  expect((await check(cwd, '--no-probes')).status).toBe(0);
});

const custom = (source, tensors, reference, args) =>
  folder({
    'scale.cu': `#include <cuda_fp8.h>\n__global__ void run(${source}`,
    'scale.kernel.ts': `export default { name: 'custom', strict: true, shapes: [{ n: 32 }], tensors: ({ n }) => (${tensors}), reference: ${reference},
      variants: { main: { source: './scale.cu', plan: ({ n }) => [{ kernel: 'run', grid: [1], block: [n], args: ${args} }] } } };`,
    'ref.py':
      'def grad(x):\n    x.requires_grad_()\n    (x * x).sum().backward()\n    return x.grad\n',
  });

test.each([
  ['y[2 * i] = x[3 * i];', undefined],
  ['y[2 * i] = x[i];', 'wrong-value'],
  ['y[2 * i] = x[3 * i]; if (i == 0) y[1] = 0;', 'out-of-bounds'],
])('strided tensors: %s', async (body, kind) => {
  const tensors =
    "{ x: { role: 'in', dtype: 'f32', shape: [n], strides: [3] }, y: { role: 'out', dtype: 'f32', shape: [n], strides: [2] } }";
  const cwd = custom(
    `const float* x, float* y) { const int i = threadIdx.x; ${body} }`,
    tensors,
    '({ x, y }) => y.set(x)',
    "['x', 'y']",
  );
  expect((await check(cwd)).data.results[0].faults[0]?.kind).toBe(kind);
});

test('e5m2, bool, and an input derived from another', async () => {
  const cwd = custom(
    'const __nv_fp8_e5m2* x, const float* top, bool* y) { y[threadIdx.x] = float(x[threadIdx.x]) == *top; }',
    `{ x: { role: 'in', dtype: 'e5m2', shape: [n] }, y: { role: 'out', dtype: 'bool', shape: [n] },
       top: { role: 'in', dtype: 'f32', shape: [1], init: (values, _, { x }) => values.fill(Math.max(...x)) } }`,
    '({ x, y }) => y.set(x.map((value) => value === Math.max(...x)))',
    "['x', 'top', 'y']",
  );
  const { status, json } = await check(cwd);
  expect([status, json.data?.results[0].faults ?? json.error]).toEqual([0, []]);
});

test.skipIf(lacks(process.env.KW_PYTHON))('a Python reference may use autograd', async () => {
  const tensors =
    "{ x: { role: 'in', dtype: 'f32', shape: [n] }, y: { role: 'out', dtype: 'f32', shape: [n] } }";
  const cwd = custom(
    'const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }',
    tensors,
    "{ python: './ref.py:grad' }",
    "['x', 'y']",
  );
  expect((await check(cwd, '--no-probes')).json.error).toBeUndefined();
});

test('an integer mismatch is printed in full', async () => {
  const cwd = custom(
    'int* y) { y[threadIdx.x] = 123456788; }',
    "{ y: { role: 'out', dtype: 'i32', shape: [n] } }",
    '({ y }) => y.fill(123456789)',
    "['y']",
  );
  expect((await check(cwd)).data.results[0].faults[0].message).toContain(
    'is 123456788, expected 123456789',
  );
});

test('a folder is checked whole, past a broken declaration, into JUnit XML', async () => {
  const cwd = folder({
    'good/scale.cu': SCALE_CU,
    'good/scale.kernel.ts': scaleDeclaration(),
    'bad/scale.cu': SCALE_CU.replace('i < n', 'i <= n'),
    'bad/scale.kernel.ts': scaleDeclaration(),
    'broken.kernel.ts': 'export default {}',
  });
  const { status, data } = await kw('check . --no-probes --junit out.xml --json', { cwd });
  expect([status, data.results.map((row) => row.status), data.errors.length]).toEqual([
    1,
    ['fail', 'pass'],
    1,
  ]);
  expect(readFileSync(join(cwd, 'out.xml'), 'utf8')).toMatch(
    /<testsuites [^>]*tests="3" failures="1" errors="1"[\s\S]*line="3"><failure type="out-of-bounds"/,
  );
});
