import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failures, fixture, folder, kw, ROOT, write } from './support/kw.ts';
import { npy, SCALE_CU, safetensors, scaleProject } from './support/scale.ts';

const check = (cwd, file = 'scale.kernel.ts') => kw(['check', file, '--json'], { cwd });

test('init takes a real file to a verdict, in a bare folder', async () => {
  const cwd = folder(fixture('real'));
  expect((await kw('init affine.cu --json', { cwd })).data.kernels.map(({ name }) => name)).toEqual(
    ['lab::affine'],
  );
  expect((await check(cwd, 'affine.kernel.ts')).json.error.message).toMatch(
    /reference threw .* at .*affine\.kernel\.ts:\d+/,
  );
  const text = readFileSync(join(cwd, 'affine.kernel.ts'), 'utf8');
  write(cwd, {
    'affine.kernel.ts': text.replace(
      /throw new Error.*/,
      'for (let i = 0; i < n; i++) out[i] = in_[i] + shift[i];',
    ),
  });
  const run = await check(cwd, 'affine.kernel.ts');
  expect([failures(run), run.status]).toEqual([[], 0]);
  expect((await kw('init affine.cu --json', { cwd })).json.error.message).toMatch(/exists already/);
});

test.each(['rmsnorm', 'transpose'])('the %s example passes', async (name) => {
  const run = await check(undefined, join(ROOT, `examples/${name}/${name}.kernel.ts`));
  expect(run.data.results.map(({ status }) => status)).toEqual(['pass', 'pass']);
});

const x = Float32Array.from({ length: 1000 }, (_, i) => Math.sin(i));
const files = {
  'x.npy': npy(x),
  'y.npy': npy(x.map((v) => 2.5 * v)),
  'bad.npy': npy(x),
  'io.safetensors': safetensors({ x, y: x.map((v) => 2.5 * v) }),
  'plain.cu': SCALE_CU,
};
const fromFile = (file) => `{ role: 'in', dtype: 'f32', shape: [n], init: { file: '${file}' } }`;

test.each([
  [
    'a CUDA kernel',
    {
      reference:
        "{ source: './plain.cu', plan: ({ n }) => [{ kernel: 'scale', grid: [n], block: [1], args: ['x', 'y', 2.5, n] }] }",
    },
    0,
  ],
  ['.npy files', { x: fromFile('x.npy'), reference: "{ files: { y: 'y.npy' } }" }, 0],
  [
    'a safetensors file',
    { x: fromFile('io.safetensors'), reference: "{ files: 'io.safetensors' }" },
    0,
  ],
  ['a file that disagrees', { x: fromFile('x.npy'), reference: "{ files: { y: 'bad.npy' } }" }, 1],
  ['a file of another size', { n: 999, x: fromFile('x.npy') }, 2],
])('a reference from %s', async (_, parts, status) => {
  expect((await check(scaleProject(parts, files))).status).toBe(status);
});

test('in/out tensors are restored, and atomics may be declared nondeterministic', async () => {
  const declaration = (deterministic) => `export default {
    name: 'sum', shapes: [{ n: 20000 }],
    tensors: ({ n }) => ({ x: { role: 'in', dtype: 'f32', shape: [n], init: { uniform: [0, 1] } }, total: { role: 'inout', dtype: 'f32', shape: [1] } }),
    reference: ({ x, total }) => { for (const value of x) total[0] += value; },
    variants: { atomic: { source: './sum.cu', deterministic: ${deterministic}, plan: ({ n }) => [{ kernel: 'sum', grid: [n / 100], block: [100], args: ['x', 'total'] }] } },
  };`;
  const source =
    '__global__ void sum(const float* x, float* total) { atomicAdd(total, x[blockIdx.x * 100 + threadIdx.x]); }';
  const cwd = folder({ 'sum.cu': source, 'a.ts': declaration(false), 'b.ts': declaration(true) });
  expect((await check(cwd, 'a.ts')).status).toBe(0);
  expect((await check(cwd, 'b.ts')).data.results[0].faults[0].kind).toBe('nondeterministic');
});

test('a variant added to a built-in inherits its shapes, reference and peers', async () => {
  const cwd = folder({
    'mine.cu': `__global__ void mine(const float* a, const float* b, float* c, int n, int k) {
      float sum = 0;
      for (int i = 0; i < k; ++i) sum += a[blockIdx.y * k + i] * b[blockIdx.x * k + i];
      c[blockIdx.y * n + blockIdx.x] = sum;
    }`,
    'mine.kernel.ts': `import { extendOperator, operators } from 'kernelwright';
    export default extendOperator(operators.gemm, { variants: { mine: {
      source: './mine.cu',
      supports: ({ dtype, layout }) => dtype === 'f32' && layout === 'nt',
      plan: ({ m, n, k }) => [{ kernel: 'mine', grid: [n, m], block: [1], args: ['a', 'b', 'c', n, k] }],
    } } });`,
  });
  const { data } = await kw('check mine.kernel.ts --shape m=9,n=7,k=30,dtype=f32 --json', { cwd });
  expect(
    data.results.filter(({ status }) => status === 'pass').map(({ variant }) => variant),
  ).toEqual(['mine', 'tiled', 'naive']);
  expect((await kw('list mine.kernel.ts --json', { cwd })).data.operators[0].peers).toContain(
    'cublas',
  );
});

test.each([
  [{ args: "['x', 'y', n]" }, /takes 4 arguments \(x, y, by, n\), but the plan gives 3/],
  [{ args: "['x', 'y', 2.5, 1.5]" }, /Parameter 4 \(n\) .* 1\.5 is not a whole number/],
  [{ args: "['x', 'y', 2.5, 2 ** 31]" }, /Parameter 4 \(n\) .* overflows/],
  [{ args: "['x', 'y', 'x', n]" }, /Parameter 3 \(by\) .* gives the tensor x/],
  [{ args: "['x', 'z', 2.5, n]" }, /plan\(\)\[0\]\.args names the tensor "z"/],
  [{ x: "{ role: 'in', dtype: 'f16', shape: [n] }" }, /Parameter 1 \(x\) .* holds f16/],
  [{ x: "{ role: 'input', dtype: 'f32', shape: [n] }" }, /tensors\.x\.role/],
  [{ kernel: 'scael' }, /"scael" is not one kernel of scale\.cu/],
  [{ knobs: '{ BLOCK: [] }' }, /variants\.simple\.knobs\.BLOCK/],
  [{ reference: '42' }, /reference must be a function/],
  [{ more: 'tolerence: {},' }, /tolerence is not a known field/],
  [{ more: '}}}' }, /scale\.kernel\.ts:\d+ does not load/],
])('a bad declaration names its field: %o', async (parts, message) => {
  const { status, json } = await check(scaleProject(parts));
  expect([status, json.error?.message]).toEqual([2, expect.stringMatching(message)]);
});

test("a compile error shows the user's file and line, and an edited header is seen", async () => {
  const cwd = scaleProject(
    {},
    {
      'scale.cu': `#include "by.cuh"\n${SCALE_CU.replace('by * x', 'BY * x')}`,
      'by.cuh': '#define BY by\n',
    },
  );
  expect((await check(cwd)).status).toBe(0);
  write(cwd, { 'by.cuh': '\n\nint broken = ;\n#define BY by\n' });
  const { status, json } = await check(cwd);
  expect([status, json.error.code, json.error.message]).toEqual([
    2,
    'compile-error',
    expect.stringMatching(/by\.cuh:3: /),
  ]);
});
