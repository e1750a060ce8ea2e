// What the plain kernels share. A warp has one row, and each lane DIM / 32 of it.
#pragma once
#include "general.cuh"

constexpr int PER_LANE = DIM / 32;

// This warp's row, in blocks of 4 warps.
KW_INLINE Tile own_row(const General& p, int extent, int heads) {
  Tile tile = p.tile<4>(blockIdx.x, extent, heads);
  tile.first += threadIdx.x / 32;
  return tile;
}

template <class Real>
struct Row {
  Real values[PER_LANE] = {};

  KW_INLINE Row() {}
  // Zeros where `at` is negative.
  KW_INLINE Row(const Element* from, i64 at) {
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i)
      values[i] = at < 0 ? 0 : to_float(from[at + threadIdx.x % 32 + 32 * i]);
  }
  KW_INLINE Real dot(const Row& other) const {
    Real sum = 0;
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) sum += values[i] * other.values[i];
    return warp_sum(sum);
  }
  KW_INLINE void add(Real weight, const Row& other, Real keep = 1) {
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) values[i] = keep * values[i] + weight * other.values[i];
  }
  template <class Result>
  KW_INLINE void store(Result* to, Real factor = 1) const {
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i)
      to[threadIdx.x % 32 + 32 * i] = narrowed<Result>(factor * values[i]);
  }
};
