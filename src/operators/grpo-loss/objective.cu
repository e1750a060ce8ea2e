// GRPO's objective, from each token's log-probability: the loss, the figures that trainers log, and
// the loss's gradient by each log-probability. With doubles it serves the reference.
//   Launch        a block for each sequence, twice
//   Accumulation  f32, in a fixed order
//   Runs on       any GPU, and the cpu device
#include "objective.cuh"

constexpr int THREADS = 256;

template <class Real>
struct Figures {
  Real *loss, *kl, *clipped, *entropy;
  u32* invalid;
};

// The gradients that it leaves are not yet divided by anything.
template <class Real>
__global__ void __launch_bounds__(THREADS) sequence_sums(Batch<Real> b) {
  Real sums[SUMS] = {};
  for (int at = threadIdx.x; at < b.length; at += THREADS) {
    const i64 i = i64(blockIdx.x) * b.length + at;
    b.upstream[i] = 0;
    if (!b.mask[i]) continue;
    const bool is_invalid = b.is_invalid(i);
    const Objective<Real> own(b, i, is_invalid ? not_a_number() : b.logp[i]);
    b.upstream[i] = own.upstream;
    sums[KEPT] += 1, sums[CLIPPED] += own.clipped, sums[INVALID] += is_invalid;
    sums[LOSS] += own.loss, sums[DIVERGENCE] += own.divergence;
    sums[ENTROPY] += is_invalid ? 0 : b.entropies[i];
  }
#pragma unroll
  for (int kind = 0; kind < SUMS; ++kind) {
    const Real total = block_sum<THREADS>(sums[kind]);
    if (threadIdx.x == 0) b.sums[blockIdx.x * SUMS + kind] = total;
  }
}

// Every block finds the batch's totals, and divides its own sequence's gradients. The first
// reports.
template <class Real>
__global__ void __launch_bounds__(THREADS) normalise(Batch<Real> b, Figures<Real> figures) {
  const auto kept_in = [&](int sequence) { return fmax(b.sums[sequence * SUMS + KEPT], Real(1)); };
  Real totals[SUMS] = {};
  for (int sequence = threadIdx.x; sequence < b.sequences; sequence += THREADS) {
#pragma unroll
    for (int kind = 0; kind < SUMS; ++kind) {
      const bool is_mean = kind == LOSS && b.normalisation == BY_SEQUENCE;
      totals[kind] += b.sums[sequence * SUMS + kind] / (is_mean ? kept_in(sequence) : 1);
    }
  }
#pragma unroll
  for (Real& total : totals) total = block_sum<THREADS>(total);
  const Real kept = fmax(totals[KEPT], Real(1));
  const Real divisor = b.normalisation == BY_TOKEN      ? kept
                       : b.normalisation == BY_SEQUENCE ? b.sequences
                                                        : b.divisor;
  const Real own = divisor * (b.normalisation == BY_SEQUENCE ? kept_in(blockIdx.x) : 1);
  for (int at = threadIdx.x; at < b.length; at += THREADS)
    b.upstream[i64(blockIdx.x) * b.length + at] /= own;
  if (blockIdx.x || threadIdx.x) return;
  *figures.loss = totals[LOSS] / divisor, *figures.kl = totals[DIVERGENCE] / kept;
  *figures.clipped = totals[CLIPPED] / kept, *figures.entropy = totals[ENTROPY] / kept;
  *figures.invalid = totals[INVALID];
}
