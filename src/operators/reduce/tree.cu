// A deterministic sum at the memory's limit: a tree whose shape depends on n and the knobs alone.
//   Launch        a block for each `per_block` elements; then one block over their sums
//   Memory        LOADS independent 16-byte loads a thread
//   Accumulation  f32
//   Runs on       any GPU, and the cpu device
#include <kw/rows.cuh>
using namespace kw;

template <class T>
__global__ void __launch_bounds__(THREADS) sum_tree(const T* x, float* sums, i64 n, i64 per_block) {
  wait_for_previous_launch();
  let_next_launch_start();
  const i64 start = blockIdx.x * per_block;
  float own[4] = {};
  for_each_span<THREADS, LOADS, true>(x + start, lesser(per_block, n - start), 0,
                                      [&](const float* values, i64) {
#pragma unroll
                                        for (int i = 0; i < LOADS * PER_CHUNK<T>; ++i)
                                          own[i % 4] += values[i];
                                      });
  const float total = block_sum<THREADS>((own[0] + own[1]) + (own[2] + own[3]));
  if (threadIdx.x == 0) sums[blockIdx.x] = total;
}
