/** Files as people write them, on a machine whose only CUDA compiler is NVRTC. */
import { delimiter } from 'node:path';
import { describe, expect, test } from 'vitest';
import { folder, kw, lacks, WITHOUT_SASS } from './support/kw.ts';

const TOOLKITS = process.env.KW_TEST_TOOLKITS?.split(delimiter);

const SOURCES = {
  'the standard library': `#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <limits>
#include <unistd.h>
using namespace std;
using namespace std::chrono;
template <class T> __global__ void work(T* y) {
  static_assert(std::is_floating_point<T>::value && std::max({1, 3, 2}) == 3);
  *y = std::min(std::sqrt(*y), numeric_limits<T>::max()) + exp(*y) * M_SQRT2;
}
int main() { work<<<1, 1>>>((float*)nullptr); cout << 1; }`,
  "CUB and cooperative groups, with the host's int64_t": `#include <cooperative_groups.h>
#include <cstdint>
#include <cub/cub.cuh>
#include <cuda.h>
#include <thrust/device_vector.h>
template <class T> __global__ void work(T* y) {
  static_assert(cuda::std::is_same<T, int64_t>::value && cuda::std::is_same<T, cuda::std::int64_t>::value);
  using Reduce = cub::BlockReduce<T, 64>;
  __shared__ typename Reduce::TempStorage room;
  *y = Reduce(room).Reduce(y[cooperative_groups::this_thread_block().thread_rank()], cub::Max());
}
void launch(int64_t* y) { work<<<1, 64>>>(y); }`,
  "a struct with the host's methods": `#include <cstdio>
struct Box { int size; Box(int given) : size(given) {} int twice() const { return 2 * size; } };
__global__ void work(Box box, int* y) { *y = box.size; }`,
  "the limits of PyTorch's types": `#include <torch/extension.h>
__global__ void work(at::Half* y, c10::Float8_e4m3fn* z) {
  *y = std::numeric_limits<at::Half>::lowest();
  *z = std::numeric_limits<c10::Float8_e4m3fn>::max();
}`,
};

describe.skipIf(lacks(TOOLKITS)).each(TOOLKITS ?? [''])('with only %s', (toolkit) => {
  const inspect = async (source) =>
    (
      await kw('inspect a.cu --tier h100 --json', {
        cwd: folder({ 'a.cu': source }),
        env: { KW_CUDA_HOME: toolkit, ...WITHOUT_SASS },
      })
    ).json;

  test.each(Object.keys(SOURCES))('a kernel compiles that uses %s', async (name) => {
    const { error, data } = await inspect(SOURCES[name]);
    expect(error).toBeUndefined();
    expect(data.kernels).toMatchObject([
      { compiler: expect.stringContaining('NVRTC'), warnings: [] },
    ]);
  });

  test("a kernel's own mistake is not blamed on the system's headers", async () => {
    const { error } = await inspect(
      '#include <stdio.h>\n#include <sys/time.h>\n__global__ void work(int* y) { *y = missed; }',
    );
    expect(error.message).toMatch(/does not compile.*\na\.cu:3: .*"missed"/);
  });

  test.each([
    '#include <vector>\nstruct All { std::vector<int> own; };\n__global__ void work(All* y) {}',
    '#include <mma.h>\n__global__ void work(int* y) { *y = nvcuda::wmma::mem_row_major; }',
  ])('what only nvcc can compile is told so', async (source) => {
    const { error } = await inspect(source);
    expect(error).toMatchObject({ code: 'no-compiler', fix: expect.stringContaining('nvcc') });
  });
});
