// Log-probabilities, the baseline: a block for each row, and a pass each for the maximum, the sums
// and the gradient. With Real = double it is also the reference for large shapes.
#include "targets.cuh"

constexpr int THREADS = 256;

template <class Real, class Gradient>
__global__ void __launch_bounds__(THREADS)
    logp_naive(const ELEMENT* logits, TargetsOf<Real> targets, const float* upstream,
               Gradient* gradient) {
  const i64 row = blockIdx.x, start = row * targets.vocab;
  auto logit = [&](int i) { return Real(to_float(logits[start + i])); };
  Real top = LOWEST_FLOAT, sum = 0, weighted = 0;
  for (int i = threadIdx.x; i < targets.vocab; i += THREADS) top = fmax(top, logit(i));
  top = block_max<THREADS>(top);
  auto exponent = [&](int i) { return (logit(i) - top) / targets.temperature; };
  for (int i = threadIdx.x; i < targets.vocab; i += THREADS) {
    const Real weight = exp(exponent(i));
    sum += weight;
    if (weight > 0) weighted += weight * exponent(i);
  }
  sum = block_sum<THREADS>(sum), weighted = block_sum<THREADS>(weighted);
  const int chosen = targets.chosen(row);
  if (threadIdx.x == 0)
    targets.store(row, exponent(greater(chosen, 0)) - log(sum), log(sum) - weighted / sum);
  for (int i = threadIdx.x; gradient && i < targets.vocab; i += THREADS) {
    const Real value =
        chosen < 0 ? 0
                   : upstream[row] * ((i == chosen) - exp(exponent(i)) / sum) / targets.temperature;
    if constexpr (is_same<Gradient, double>)
      gradient[start + i] = value;
    else
      gradient[start + i] = from_float<Gradient>(value);
  }
}
