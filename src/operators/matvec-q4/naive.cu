// The 4-bit product, the baseline: a thread for each output unpacks weight after weight.
// With double for both types it is also the reference for large shapes.
#include "problem.cuh"

template <class Real, class Result>
__global__ void __launch_bounds__(128) matvec_naive(Problem p, Result* y) {
  const int row = blockIdx.x * 128 + threadIdx.x;
  if (row >= p.n) return;
  const i64 tile = i64(row / 16) * p.steps();
  Real sum = 0;
  for (int c = 0; c < p.k; ++c) {
    const u32 word = p.weights[((2 * tile + c / 64) * 32 + row % 8 * 4 + c / 8 % 4) * 4 +
                               c / 32 % 2 * 2 + c / 4 % 2];
    const int code = word >> 4 * (row / 8 % 2 + (c & 2) + c % 2 * 4) & 15;
    const Element* pair =
        p.scales + (tile * (128 / GROUP) + c / GROUP) * 32 + row % 8 * 4 + row / 8 % 2 * 2;
    sum += (Real(code) * to_float(pair[0]) + to_float(pair[1])) *
           to_float(p.x[i64(blockIdx.y) * p.k + c]);
  }
  if constexpr (is_same<Result, double>)
    y[i64(blockIdx.y) * p.n + row] = sum;
  else
    y[i64(blockIdx.y) * p.n + row] = from_float<Result>(sum);
}
