/** Writes a program that calls every scalar device function that the toolkit's headers declare. */

import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const HEADERS = [
  'cuda_fp16.h',
  'cuda_bf16.h',
  'crt/device_functions.h',
  'crt/device_double_functions.h',
  'crt/math_functions.h',
  'sm_20_intrinsics.h',
  'sm_32_intrinsics.h',
  'sm_61_intrinsics.h',
];
const TYPE =
  /^(float2?|double|bool|(unsigned |signed )?(char|short|short int|int|long long|long long int)|unsigned|__half2?|__nv_bfloat162?)$/;
/** Those that are no function of their arguments alone, and the internals of other C libraries. */
const IMPURE =
  /shfl|sync|vote|ballot|__(all|any|uni)$|clock|prof|^nan|trap|brkpt|sleep|__pm\d|rand|^_[^_]|^__(is|inline|finite|signbit)/;
export const SAMPLES = 96;

export function declaredFunctions() {
  const rules = execFileSync('nvcc', ['-M', '-x', 'cu', '/dev/null'], { encoding: 'utf8' });
  const folder = /(\S+)\/cuda_runtime\.h/.exec(rules)[1];
  const found = new Map();
  for (const header of HEADERS) {
    const text = readFileSync(join(folder, header), 'utf8').replace(/\/\*.*?\*\/|\/\/[^\n]*/gs, '');
    for (const [, lead, name, list] of text.matchAll(
      /^((?:extern |static )?__\w+(?:DECL__|device__|host__)[\w \t]*?)\b(\w+) ?\(([\w\s,]*)\)/gm,
    )) {
      const result = lead
        .replace(/extern|static|__\w+__|__CUDA_\w+|_CRTIMP|_ACRTIMP/g, '')
        .trim()
        .replace(/\s+/g, ' ');
      const parameters = list.split(',').map((own) =>
        own
          .replace('const ', '')
          .trim()
          .replace(/\s+\w+$/, '')
          .replace(/\s+/g, ' '),
      );
      if ([result, ...parameters].every((type) => TYPE.test(type)) && !IMPURE.test(name))
        found.set(`${name}(${parameters.join(', ')})`, { name, result, parameters });
    }
  }
  return found;
}

/** Each line of its output has a function's signature, then each lane of each result as a double. */
export function programFor(functions) {
  const calls = [...functions.values()].map(({ name, parameters }, index) => {
    // Bessel functions take an order, and loop as often.
    const made = parameters.map((type, i) =>
      /^[jy]nf?$/.test(name) && i === 0 ? '2' : `make<${type}>(i, ${i})`,
    );
    return `__global__ void f${index}(double* out) { const int i = threadIdx.x; put(out + 2 * i, ${name}(${made.join(', ')})); }`;
  });
  return `#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cstdio>
__device__ unsigned long long bits(int i, int k) {
  unsigned long long x = (i * 8 + k + 1) * 0x9e3779b97f4a7c15ull;
  x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9ull;
  return x ^ x >> 29;
}
__device__ double real(int i, int k) {
  const double edges[] = {0.0, -0.0, 0.5, -1.5, 2.5, 1.0, INFINITY, NAN};
  return i < 24 ? edges[(i + i / 8 * k * 3) % 8] : int(bits(i, k)) * (i % 3 ? 0x1p-30 : 0x1p-25);
}
template <class T> __device__ T make(int i, int k) { return T(i < 16 ? (i >> k) % 5 - 2 : bits(i, k) >> i % 4 * 19); }
template <> __device__ double make(int i, int k) { return real(i, k) * 1.0000000001; }
template <> __device__ float make(int i, int k) { return real(i, k); }
template <> __device__ float2 make(int i, int k) { return make_float2(real(i, k), real(i, k + 4)); }
template <> __device__ __half make(int i, int k) { return __float2half(real(i, k)); }
template <> __device__ __nv_bfloat16 make(int i, int k) { return __float2bfloat16(real(i, k)); }
template <> __device__ __half2 make(int i, int k) { return __floats2half2_rn(real(i, k), real(i, k + 4)); }
template <> __device__ __nv_bfloat162 make(int i, int k) { return __floats2bfloat162_rn(real(i, k), real(i, k + 4)); }
template <class T> __device__ void put(double* to, T x) { to[0] = unsigned(x), to[1] = (unsigned long long)x >> 32; }
__device__ void put(double* to, double x) { to[0] = x, to[1] = 0; }
__device__ void put(double* to, float x) { put(to, double(x)); }
__device__ void put(double* to, float2 x) { to[0] = x.x, to[1] = x.y; }
__device__ void put(double* to, __half x) { put(to, __half2float(x)); }
__device__ void put(double* to, __nv_bfloat16 x) { put(to, __bfloat162float(x)); }
__device__ void put(double* to, __half2 x) { put(to, __half22float2(x)); }
__device__ void put(double* to, __nv_bfloat162 x) { put(to, __bfloat1622float2(x)); }
${calls.join('\n')}
void show(const char* name, double* out) {
  cudaDeviceSynchronize();
  printf("%s:", name);
  for (int i = 0; i < 2 * ${SAMPLES}; ++i) printf(" %.17g", out[i]);
  printf("\\n");
}
int main() {
  double* out;
  cudaMallocManaged(&out, 16 * ${SAMPLES});
${[...functions.keys()].map((key, i) => `  f${i}<<<1, ${SAMPLES}>>>(out); show("${key}", out);`).join('\n')}
}
`;
}

export const resultsIn = (stdout) =>
  new Map(
    stdout
      .split('\n')
      .filter((line) => /^\w+\(.*\): /.test(line))
      .map((line) => line.split(': '))
      .map(([key, values]) => [key, values.replaceAll('inf', 'Infinity').split(' ').map(Number)]),
  );
