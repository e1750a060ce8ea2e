import { expect, test } from 'vitest';
import { folder, kw } from './support/kw.ts';

const HEAD = `#include <thrust/device_vector.h>
#include <cuda/atomic>
__global__ void fill(int* to, int value) { to[threadIdx.x] = value; }
__global__ void add(int* to, const int* from) { to[threadIdx.x] += from[threadIdx.x]; }
__global__ void count(int* to) { atomicAdd(to, 1); }
int *x, *y, *managed, *pinned, pageable[64];
volatile int seen;
cudaStream_t a, b, apart;
cudaEvent_t done;
void reset() {
  cudaDeviceSynchronize();
  for (int* one : {x, y, managed, pinned}) cudaMemset(one, 0, 256);
}
int main() {
  cudaMalloc(&x, 256), cudaMalloc(&y, 256), cudaMallocManaged(&managed, 256), cudaMallocHost(&pinned, 256);
  cudaStreamCreate(&a), cudaStreamCreate(&b), cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  cudaEventCreate(&done);`;

const fill = (to, stream, value = 1) => `fill<<<1, 32, 0, ${stream}>>>(${to}, ${value});`;
const add = (to, from, stream) => `add<<<1, 32, 0, ${stream}>>>(${to}, ${from});`;
const copy = (to, from, stream) =>
  `cudaMemcpyAsync(${to}, ${from}, 128, cudaMemcpyDefault, ${stream});`;
const AFTER_A = 'cudaEventRecord(done, a); cudaStreamWaitEvent(b, done);';

/** Each case is one line of a program. */
const run = async (cases) => {
  const source = [HEAD, ...cases.map((line) => `reset(); { ${line} }`), '}'].join('\n');
  const { data, json } = await kw('run a.cu --device cpu --json', {
    cwd: folder({ 'a.cu': source }),
  });
  return data?.faults ?? json.error;
};

test('work that nothing orders is a race, with both sides', async () => {
  const cases = [
    [
      `${fill('x', 'a')} ${add('y', 'x', 'b')}`,
      /^In add.*reads .* x, which fill writes at line 3 in another/,
    ],
    [`${fill('x', 0)} ${fill('x', 'apart', 2)}`, /^In fill.*writes .* x, which fill writes/],
    [
      `${fill('managed', 0)} seen = managed[5];`,
      /^Host code reads byte 20 of managed, which fill writes/,
    ],
    [
      `${add('y', 'managed', 'a')} cudaStreamSynchronize(b); managed[0] = 3;`,
      /^Host code writes.*add reads/,
    ],
    [`${fill('x', 'a')} ${copy('pinned', 'x', 'b')}`, /^This copy reads .* x, which fill writes/],
    [
      `${fill('x', 'a')} ${copy('pinned', 'x', 'a')} seen = pinned[1];`,
      /^Host code reads.*a copy writes/,
    ],
    [
      `${copy('x', 'pinned', 'a')} pinned[2] = 7;`,
      /^Host code writes byte 8 of pinned, which a copy reads/,
    ],
    [`pinned[0] = 4; ${copy('x', 'pinned', 'a')} ${add('y', 'x', 'b')}`, /^In add.*a copy writes/],
    [`${AFTER_A} count<<<1, 1, 0, a>>>(x); ${add('y', 'x', 'b')}`, /^In add.*count writes/],
  ];
  expect(await run(cases.map(([line]) => line))).toMatchObject(
    cases.map(([, message]) => ({
      kind: 'race',
      message: expect.stringMatching(message),
      other: { file: 'a.cu' },
    })),
  );
});

test('every way to order work is followed', async () => {
  const cases = [
    `${fill('x', 'a')} ${AFTER_A} ${add('y', 'x', 'b')}`,
    `${fill('x', 'a')} ${add('y', 'x', 0)} ${add('x', 'y', 'b')}`,
    `${fill('x', 'a')} cudaStreamSynchronize(a); ${add('y', 'x', 'apart')}`,
    `${fill('x', 'a')} ${fill('x + 32', 'b', 2)} ${copy('pinned', 'x', 'a')} ${copy('pinned + 32', 'x + 32', 'b')}`,
    `${fill('x', 'a')} ${fill('x', 'b')}`,
    'count<<<1, 1, 0, a>>>(x); count<<<1, 1, 0, b>>>(x);',
    `${fill('managed', 'a')} seen = managed[40];`,
    `${fill('managed', 'a')} cudaEventRecord(done, a); while (cudaEventQuery(done)) {} seen = managed[0];`,
    `${fill('managed', 'a')} cudaMemcpy(pageable, y, 4, cudaMemcpyDefault); seen = managed[0];`,
    `${fill('managed', 'apart')} ${copy('pageable', 'y', 'apart')} seen = managed[0];`,
    `${fill('pinned', 'a')} while (!*(volatile int*)pinned) {} seen = pinned[1];`,
    `${fill('pinned', 'a')} cudaLaunchHostFunc(a, [](void*) { seen = pinned[0]; }, nullptr);`,
    'count<<<1, 1, 0, a>>>(managed); __sync_fetch_and_add(managed, 1); seen = managed[0];',
    'count<<<1, 1, 0, a>>>(managed); while (!cuda::atomic_ref<int>(*managed).load()) {} seen = managed[0];',
    `thrust::device_vector<int> v(32); ${fill('v.data().get()', 0)} seen = v[3];`,
    `${fill('x', 'a')} ${AFTER_A} for (int i = 0; i < 200; ++i) ${add('y', 'x', 'b')}`,
    `cudaGraph_t graph; cudaGraphExec_t ready; cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal); ${fill('x', 'a')} ${AFTER_A} ${add('y', 'x', 'b')} cudaEventRecord(done, b); cudaStreamWaitEvent(a, done); cudaStreamEndCapture(a, &graph); cudaGraphInstantiate(&ready, graph, 0); cudaGraphLaunch(ready, a); cudaGraphLaunch(ready, a);`,
  ];
  expect(await run(cases)).toEqual([]);
});
