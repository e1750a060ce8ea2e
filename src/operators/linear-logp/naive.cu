// Log-probabilities from hidden states, the baseline: plain tiles of 64 x 64 in float64. With
// Real = double it is also the reference for large shapes. It takes any hidden size.
#include "../gemm/reference_tile.cuh"
#include "parts.cuh"

template <class Real>
__global__ void __launch_bounds__(SPAN* SPAN, 1)
    linear_logp_naive(Size size, TargetsOf<Real> targets, PartsOf<Real> parts, Operand a,
                      Operand b) {
  const TileIndex tile = tile_at(blockIdx.x, tiles_in(size.m, TILE), tiles_in(size.n, TILE), 16);
  double sums[PER_THREAD][PER_THREAD] = {};
  multiply_tile(sums, size, a, b, tile);
#pragma unroll
  for (int i = 0; i < PER_THREAD; ++i) {
    const int row = tile.m * TILE + threadIdx.x / SPAN + SPAN * i;
    Real logits[PER_THREAD];
#pragma unroll
    for (int j = 0; j < PER_THREAD; ++j) {
      const int column = tile.n * TILE + threadIdx.x % SPAN + SPAN * j;
      logits[j] = column < size.n ? sums[i][j] : -infinity();
      if (row < size.m && column == targets.chosen(row)) parts.chosen[row] = logits[j];
    }
    MassOf<Real> mass = MassOf<Real>::none();
    mass.template add<PER_THREAD, true>(logits, scale_of(targets));
    mass.template merge_lanes<SPAN>(scale_of(targets));
    if (threadIdx.x % SPAN == 0 && row < size.m) parts.at(row, tile.n) = mass;
  }
}
