// One tile of a matrix product in float64. Thread (y, x) has rows y + SPAN i and columns x + SPAN
// j.
#pragma once
#include "block_scales.cuh"

constexpr int TILE = 64, DEPTH = 16, PER_THREAD = 4, SPAN = TILE / PER_THREAD;

template <bool MN>
KW_INLINE void load_tile(double (&to)[DEPTH][TILE + 1], const Operand& from, int batch, i64 first,
                         int extent, i64 k0, int depth) {
  for (int i = threadIdx.x; i < TILE * DEPTH; i += SPAN * SPAN) {
    const int along = MN ? i % TILE : i / DEPTH, down = MN ? i / TILE : i % DEPTH;
    const i64 at = first + along, k = k0 + down;
    to[down][along] =
        at < extent && k < depth
            ? to_float(from.data[batch * from.stride + (MN ? k * from.ld + at : at * from.ld + k)])
            : 0;
  }
}

// The scales are those of block-scaled operands.
KW_INLINE void multiply_tile(double (&sums)[PER_THREAD][PER_THREAD], const Size& size,
                             const Operand& a, const Operand& b, const TileIndex& tile,
                             const float* scale_a = nullptr, const float* scale_b = nullptr) {
  __shared__ double a_tile[DEPTH][TILE + 1], b_tile[DEPTH][TILE + 1];
  const int y = threadIdx.x / SPAN, x = threadIdx.x % SPAN;
  for (i64 k0 = 0; k0 < size.k; k0 += DEPTH) {
    load_tile<A_MN>(a_tile, a, tile.batch, i64(tile.m) * TILE, size.m, k0, size.k);
    load_tile<B_MN>(b_tile, b, tile.batch, i64(tile.n) * TILE, size.n, k0, size.k);
    __syncthreads();
    double scales[PER_THREAD];
    for (int i = 0; i < PER_THREAD; ++i) {
      scales[i] =
          BLOCK_SCALED
              ? double(scale_a[scales_of_row(size, tile.batch, tile.m * TILE + y + SPAN * i) +
                               k0 / SCALE_BLOCK]) *
                    scale_b[scales_of_column(size, tile.batch, tile.n * TILE) + k0 / SCALE_BLOCK]
              : 1;
    }
    for (int k = 0; k < DEPTH; ++k) {
      for (int i = 0; i < PER_THREAD; ++i) {
        for (int j = 0; j < PER_THREAD; ++j)
          sums[i][j] += scales[i] * a_tile[k][y + SPAN * i] * b_tile[k][x + SPAN * j];
      }
    }
    __syncthreads();
  }
}
