// Each tile of the vocabulary leaves a row's mass, and the tile that holds the chosen token its
// logit. `merge_parts` joins them in a fixed order. The logits themselves are never stored.
#pragma once
#include "../gemm/problem.cuh"
#include "../logp/targets.cuh"

template <class Real>
struct PartsOf {
  Real* masses;  // [tokens, count, 3]
  Real* chosen;  // [tokens]
  int count;

  KW_INLINE MassOf<Real>& at(i64 row, int part) const {
    return reinterpret_cast<MassOf<Real>*>(masses)[row * count + part];
  }
};
using Parts = PartsOf<float>;

// The masses of a thread's two rows of a strip of tensor-core sums, whose corner is (row, column).
template <int COUNT>
KW_INLINE void weigh_strip(Mass (&masses)[2], float (&sums)[COUNT], const Size& size,
                           const Targets& targets, const Parts& parts, int row, int column) {
  const int lane = threadIdx.x % 32, first = column + lane % 4 * 2;
  if (column + 2 * COUNT > size.n) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i)
      sums[i] = i / 4 * 8 + i % 2 < size.n - first ? sums[i] : -infinity();
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int own = row + lane / 4 + 8 * half,
              offset = (own < size.m ? targets.chosen(own) : -1) - first;
    if (u32(offset) < 2 * COUNT && offset % 8 < 2) {
      float logit = 0;
#pragma unroll
      for (int i = 0; i < COUNT / 2; ++i)
        logit = offset == i / 2 * 8 + i % 2 ? sums[i / 2 * 4 + 2 * half + i % 2] : logit;
      parts.chosen[own] = logit;
    }
    masses[half] = Mass::none();
    masses[half].add<COUNT / 2, HAS_ENTROPY, 4>(sums + 2 * half, scale_of(targets));
    masses[half].merge_lanes<4>(scale_of(targets));
  }
}

// A warp for each row, in blocks of 128 threads.
template <class Real>
__global__ void __launch_bounds__(128)
    merge_parts(Size size, TargetsOf<Real> targets, PartsOf<Real> parts) {
  const int row = blockIdx.x * 4 + threadIdx.x / 32;
  wait_for_previous_launch();
  if (row >= size.m) return;
  MassOf<Real> mass = MassOf<Real>::none();
  for (int part = threadIdx.x % 32; part < parts.count; part += 32)
    mass.merge(parts.at(row, part), scale_of(targets));
  mass.template merge_lanes<32>(scale_of(targets));
  if (threadIdx.x % 32 == 0)
    targets.store(
        row,
        mass.log_probability(targets.chosen(row) < 0 ? 0 : parts.chosen[row], scale_of(targets)),
        mass.entropy());
}
