// A sum, the baseline: one block reads everything, an element a thread at a time.
// With Real = double it is also the reference for large shapes, over any number of blocks.
#include <kw/rows.cuh>
using namespace kw;

constexpr int THREADS = 1024;

template <class Real>
__global__ void __launch_bounds__(THREADS) sum_naive(const ELEMENT* x, Real* sum, i64 n) {
  Real own = 0;
  for (i64 i = i64(blockIdx.x) * THREADS + threadIdx.x; i < n; i += i64(gridDim.x) * THREADS)
    own += to_float(x[i]);
  own = block_sum<THREADS>(own);
  if (threadIdx.x == 0) atomicAdd(sum, own);
}
