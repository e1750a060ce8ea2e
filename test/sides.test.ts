import { describe, expect, test } from 'vitest';
import { fixture, folder, kw } from './support/kw.ts';

const MISTAKES = [
  [
    'a struct copied without what it points at',
    'struct Rows { int* values; int width, height; };',
    'const Rows own = *(Rows*)data; *data = own.values[1];',
    'Rows rows{new int[2](), 2, 1}; cudaMemcpy(data, &rows, 16, cudaMemcpyHostToDevice); work<<<1, 1>>>(data);',
    { kind: 'out-of-bounds', line: 2, message: /host memory, through a pointer that the host put/ },
  ],
  [
    'a call of a host function',
    'int seven() { return 7; }',
    '*data = seven();',
    'work<<<1, 1>>>(data);',
    { kind: 'crash', line: 1, call: { line: 2 }, message: /calls seven, a host function/ },
  ],
  [
    'a wait for child launches',
    '__global__ void child(int* data) { *data = 1; }',
    'child<<<1, 1>>>(data); cudaDeviceSynchronize();',
    'work<<<1, 1>>>(data);',
    { kind: 'crash', line: 2, message: /only the host may.*cudaStreamTailLaunch/ },
  ],
  [
    "the host's assignment to a variable",
    '__constant__ int factor;',
    '*data = factor;',
    'factor = 2; work<<<1, 1>>>(data);',
    { kind: 'uninitialised', line: 2, other: { line: 4 }, message: /factor.*cudaMemcpyToSymbol/ },
  ],
  [
    "the host's read of a variable",
    '__device__ int count;',
    'atomicAdd(&count, 1);',
    'work<<<1, 1>>>(data); cudaDeviceSynchronize(); if (count == 5) return 1;',
    { kind: 'uninitialised', line: 4, other: { line: 2 }, message: /cudaMemcpyFromSymbol/ },
  ],
  [
    "a variable as a kernel's argument",
    '__device__ int table[4];',
    '*data = 1;',
    'work<<<1, 1>>>(table);',
    { kind: 'out-of-bounds', line: 4, message: /address of table.*cudaGetSymbolAddress/ },
  ],
  [
    'a plain copy to a variable',
    '__device__ int count;',
    '',
    'int one = 1; cudaMemcpy(&count, &one, 4, cudaMemcpyHostToDevice);',
    { kind: 'out-of-bounds', line: 4, message: /address of count/ },
  ],
  [
    'an address given as a symbol',
    '__device__ int count;',
    '',
    'int one = 1; if (cudaMemcpyToSymbol(&count, &one, 4) != cudaErrorInvalidSymbol) return 1;',
    { kind: 'out-of-bounds', line: 4, message: /without &/ },
  ],
  [
    'an index beyond a constant array',
    '__constant__ const int weights[2] = {1, 2};',
    '*data = weights[threadIdx.x + 2];',
    'work<<<1, 1>>>(data);',
    { kind: 'out-of-bounds', line: 2, message: /index 2 of the array weights/ },
  ],
];

describe.each(['g++', 'clang++'])('with %s', (CXX) => {
  test.each(MISTAKES)('%s is found', async (_, before, kernel, host, { message, ...fault }) => {
    const source = `${before}
__global__ void work(int* data) { ${kernel} }
int main() { int* data; cudaMalloc(&data, 16);
  ${host}
  cudaDeviceSynchronize(); }`;
    const cwd = folder({ 'a.cu': source });
    const { status, data } = await kw('run a.cu --json', { cwd, env: { CXX } });
    expect([status, data.exitCode, data.faults]).toMatchObject([
      1,
      0,
      [{ ...fault, message: expect.stringMatching(message) }],
    ]);
  });

  test('their correct counterparts pass', async () => {
    const { status, stdout } = await kw(['run', fixture('programs/sides.cu')], { env: { CXX } });
    expect([status, stdout]).toEqual([0, expect.stringContaining('49 149 149')]);
  });
});
