// What lies between the matrix products of linear-logp's backward pass (see gradients.ts): a slice
// of the logits becomes its own gradient. With doubles, the same kernels serve the reference.
//   Accumulation  f32; the gradient of a logit is rounded to bf16 once
//   Runs on       any GPU, and the cpu device
#include <kw/numeric.cuh>
using namespace kw;

template <class Real, class T>
KW_INLINE Real widened(T value) {
  if constexpr (is_same<T, double>)
    return value;
  else
    return to_float(value);
}

// `Given` is the type of what the caller knows of each token.
template <class Real, class Given>
struct Tokens {
  const INDEX* targets;
  const Given *logp, *upstream;
  Real* chosen;  // the target's logit
  int count, vocab, ignore;
  float temperature;

  KW_INLINE bool counts(i64 row) const {
    return targets[row] != ignore && u64(targets[row]) < u64(vocab) && upstream[row] != 0;
  }
};

// A warp for each token. With its log-probability, this logit gives the softmax's denominator.
template <class Real, class Given>
__global__ void __launch_bounds__(128)
    chosen_logits(Tokens<Real, Given> t, const bf16* states, const bf16* weights, int hidden) {
  const i64 row = i64(blockIdx.x) * 4 + threadIdx.x / 32;
  if (row >= t.count || !t.counts(row)) return;
  Real sum = 0;
  for (int i = threadIdx.x % 32; i < hidden; i += 32)
    sum += Real(to_float(states[row * hidden + i])) *
           to_float(weights[i64(t.targets[row]) * hidden + i]);
  sum = warp_sum(sum);
  if (threadIdx.x % 32 == 0) t.chosen[row] = sum;
}

// A block for each token. The slice has `width` columns from `first` on, in rows `ld` apart.
// The rest of a row becomes zeros, since a GEMM may load it.
template <class Real, class Given, class Slope>
__global__ void __launch_bounds__(256) logit_slopes(Tokens<Real, Given> t, const Real* logits,
                                                    Slope* slopes, int first, int width, int ld) {
  const i64 row = blockIdx.x;
  const bool counts = t.counts(row);
  const Real inverse = Real(1) / t.temperature, factor = t.upstream[row] * inverse;
  const Real logp = t.logp[row], chosen = counts ? t.chosen[row] : 0;
  const int target = counts ? t.targets[row] - first : -1;
#pragma unroll 4
  for (int i = threadIdx.x; i < ld; i += 256) {
    const Real slope = !counts || i >= width ? 0
                       : i == target
                           ? -factor * expm1(logp)
                           : -factor * exp((logits[row * ld + i] - chosen) * inverse + logp);
    if constexpr (is_same<Slope, double>)
      slopes[row * ld + i] = slope;
    else
      slopes[row * ld + i] = from_float<Slope>(slope);
  }
}

__global__ void __launch_bounds__(256) round_sums(const float* sums, bf16* to, i64 count) {
  const i64 i = i64(blockIdx.x) * 256 + threadIdx.x;
  if (i < count) to[i] = from_float<bf16>(sums[i]);
}

// The reference's product, in tiles of 64 x 64: c[i, j] = sum over l of a[i, l] b[j, l].
template <class T>
struct Matrix {
  const T* data;
  i64 outer, inner;  // strides along i or j, and along l
};
template <class A>
__global__ void __launch_bounds__(256)
    exact_product(Matrix<A> a, Matrix<bf16> b, double* c, i64 ld, int m, int n, int k, bool adds) {
  __shared__ double as[16][65], bs[16][65];
  const int top = blockIdx.x / ceil_div(n, 64) * 64, left = blockIdx.x % ceil_div(n, 64) * 64;
  const int y = threadIdx.x / 16, x = threadIdx.x % 16;
  double sums[16] = {};
  for (int start = 0; start < k; start += 16) {
    for (int i = y; i < 64; i += 16) {
      const i64 l = start + x;
      as[x][i] =
          top + i < m && l < k ? widened<double>(a.data[(top + i) * a.outer + l * a.inner]) : 0;
      bs[x][i] = left + i < n && l < k ? to_float(b.data[(left + i) * b.outer + l * b.inner]) : 0;
    }
    __syncthreads();
#pragma unroll 16
    for (int i = 0; i < 256; ++i)
      sums[i % 16] += as[i / 16][y + i % 16 / 4 * 16] * bs[i / 16][x + i % 4 * 16];
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int row = top + y + i / 4 * 16, column = left + x + i % 4 * 16;
    if (row < m && column < n) c[row * ld + column] = sums[i] + (adds ? c[row * ld + column] : 0);
  }
}
