import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { failures, folder, kw, write } from './support/kw.ts';

async function initialised(source, reference = '', flags = []) {
  const cwd = folder({ 'own.cu': source });
  const { data } = await kw(['init', 'own.cu', '--json', ...flags], { cwd });
  const text = readFileSync(join(cwd, data.file), 'utf8');
  write(cwd, { [data.file]: text.replace(/throw new Error.*/, reference) });
  const roles = Object.fromEntries(
    [...text.matchAll(/(\w+): \{ role: '(\w+)'/g)].map(([, name, role]) => [name, role]),
  );
  return { data, text, roles, check: () => kw(`check ${data.file} --no-probes --json`, { cwd }) };
}

test('finds a launcher whose launch is inside macros, and roles that only helpers show', async () => {
  const { data, roles, check } = await initialised(
    `template <int N> __device__ void fetch(void* to, const void* from);
template <> __device__ void fetch<4>(void* to, const void* from) {
  *static_cast<float*>(to) = *static_cast<const float*>(from);
}
__device__ void put(float* to, float value) { to[0] = value; }
template <int STEP> __global__ void shift(float* state, float* copy, float* by, int n) {
  int i = blockIdx.x * 32 + threadIdx.x;
  if (i >= n) return;
  float value;
  fetch<4>(&value, state + i);
  put(state + i, value + STEP * __ldg(by + i));
  put(&copy[i], value);
}
#define LAUNCH(step) shift<step><<<(n + 31) / 32, 32>>>(state, copy, by, n)
#define DISPATCH() if (n > 0) LAUNCH(2)
void run(float* state, float* copy, float* by, int n) { DISPATCH(); }`,
    'copy.set(state); by.forEach((own, i) => { state[i] += 2 * own; });',
  );
  expect(data).toMatchObject({ launchers: ['run'], leftOut: [] });
  expect(roles).toEqual({ state: 'inout', copy: 'out', by: 'in' });
  const checked = await check();
  expect([checked.status, failures(checked)]).toEqual([0, []]);
});

test('follows a pointer through recursion, and through a launcher that renames it', async () => {
  const { roles } = await initialised(`
__device__ float fold(float* p, int n) { return n ? *p + fold(p + 1, n - 1) : 0; }
__global__ void total(float* p, float* q, int n) { atomicAdd(q, fold(p, n)); }
void run(float* terms, float* sum, int n) { total<<<1, 1>>>(terms, sum, n); }`);
  expect(roles).toEqual({ terms: 'in', sum: 'inout' });
});

test.each([
  ['constexpr int LANES = 32;', 'LANES * 4', 128],
  ['constexpr int LANES = 32;\n#define WIDTH (3 * LANES)', 'WIDTH, 2', 96],
])('takes the block from __launch_bounds__ after %j', async (before, bounds, threads) => {
  const { text } = await initialised(`${before}
__global__ void __launch_bounds__(${bounds}) clear(float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 0;
}`);
  expect(text).toContain(`block: [${threads}],\n`);
});

test('keeps made-up indices inside the tensors', async () => {
  const { check } = await initialised(
    `__global__ void gather(const float* x, const long* indices, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[indices[i]];
}`,
    'indices.forEach((at, i) => { y[i] = x[at]; });',
  );
  const checked = await check();
  expect([checked.status, failures(checked)]).toEqual([0, []]);
});

test('reads past blocks that each branch of an #if opens or closes', async () => {
  const { data, check } = await initialised(
    `#include "absent.h"
template <int BLOCK_LIMIT = 0>
#ifdef WIDE
__global__ void fill(float* y, long n) {
#else
__global__ void fill(float* y, int n) {
#endif
  int i = blockIdx.x * blockDim.x + threadIdx.x;
#if defined(ONE)
  if (i == 0) {
#elif defined(TWO)
  if (i < 2) {
#else
#ifdef ALL
  {
#else
  if (i < n) {
#endif
#endif
    y[i] = 7;
#ifdef ONE
  }
#else
  }
#endif
}
__global__ void other(int* y) { *y = 0; }
void report(Absent* log) { log->flush(); }`,
    'y.fill(7);',
  );
  expect(data.leftOut).toEqual(['other']);
  const checked = await check();
  expect([checked.status, checked.json.error, failures(checked)]).toEqual([0, undefined, []]);
});

test("a grid that a loop counts, and a struct's unused table of pointers, still load", async () => {
  const { check } = await initialised(
    `struct Batch { float* y; int** pages; int n; };
__device__ int place() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void clear(Batch batch) { if (place() < batch.n) batch.y[place()] = 3; }
int main() {
  Batch batch{};
  int blocks = 0;
  for (int done = 0; done < batch.n; done += 128) blocks++;
  clear<<<blocks, 128>>>(batch);
}`,
    'y.fill(3);',
  );
  const checked = await check();
  expect([checked.status, checked.json.error, failures(checked)]).toEqual([0, undefined, []]);
});

test("keeps a compiler's flag in the declaration", async () => {
  const { text, check } = await initialised(
    `template <class T> concept Small = sizeof(T) < 9;
template <Small T> __global__ void one(T* y, int n) { if (threadIdx.x < n) y[threadIdx.x] = 1; }
void launch(float* y, int n) { one<<<1, 1024>>>(y, n); }`,
    'y.fill(1);',
    ['--compiler-flag=-std=c++20'],
  );
  expect(text).toContain("flags: ['-std=c++20']");
  const checked = await check();
  expect([checked.status, failures(checked)]).toEqual([0, []]);
});

test.each([
  [[], 'f32'],
  [['-D', 'WIDE'], 'f64'],
  [['-D', 'WHOLE'], 'i32'],
])('with %j, reads the branch of an #if that is built', async (flags, dtype) => {
  const { text, roles, check } = await initialised(
    `#ifdef WIDE
#define REAL double
#elif defined(WHOLE) && \\
    !defined(WIDE)
typedef int REAL;
#else
#  if 0
using REAL = short;
#  else
using REAL = float;
#  endif
#endif
__global__ void add(REAL* x, REAL* y, REAL* z, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) z[i] = x[i] + y[i];
}`,
    'x.forEach((value, i) => (z[i] = value + y[i]));',
    flags,
  );
  expect(text.match(/dtype: '\w+'/g)).toEqual(Array(3).fill(`dtype: '${dtype}'`));
  expect(roles).toEqual({ x: 'in', y: 'in', z: 'out' });
  const checked = await check();
  expect([checked.status, failures(checked)]).toEqual([0, []]);
});

test('names the macro without which the kernels are not built', async () => {
  const source = `#ifdef WITH_GPU
__global__ void one(float* y) { *y = 1; }
#else
void one(float* y) { *y = 1; }
#endif`;
  const refused = await kw('init own.cu --json', { cwd: folder({ 'own.cu': source }) });
  expect(refused.json.error.fix).toContain('-D WITH_GPU');
  expect((await initialised(source, '', ['-D', 'WITH_GPU'])).roles).toEqual({ y: 'out' });
});
