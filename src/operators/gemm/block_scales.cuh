// The scales of block-scaled fp8 operands: one f32 for each 1 x 128 of A, as [batch, m, k / 128],
// and for each 128 x 128 of B, as [batch, n / 128, k / 128]. Counts are rounded up.
#pragma once
#include "problem.cuh"

constexpr int SCALE_BLOCK = 128;

// Where the scales of a row of A, or of a column of B, start. Places beyond the edge get the last.
KW_INLINE u32 scales_of_row(const Size& size, int batch, int row) {
  return (batch * size.m + lesser(row, size.m - 1)) * tiles_in(size.k, SCALE_BLOCK);
}
KW_INLINE u32 scales_of_column(const Size& size, int batch, int column) {
  return (batch * tiles_in(size.n, SCALE_BLOCK) + lesser(column, size.n - 1) / SCALE_BLOCK) *
         tiles_in(size.k, SCALE_BLOCK);
}

// The grid's threads ask L2 for the first scales, a piece each.
KW_INLINE void prefetch_scales(const Output& output, const Size& size, u32 piece) {
  const u64 depth = tiles_in(size.k, SCALE_BLOCK);
  prefetch_piece(output.scale_a, depth * size.batch * size.m, piece);
  prefetch_piece(output.scale_b, depth * size.batch * tiles_in(size.n, SCALE_BLOCK), piece);
}

// A thread's scales, for STRIPS strips of tensor-core sums, GAP rows apart and WIDTH columns wide.
// The four lanes of a row each load one of the next four k-blocks', so a load has long to arrive.
template <int STRIPS, int GAP, int WIDTH>
struct BlockScales {
  // Strips start at multiples of GRAIN, so B's scale changes only there, and at most once.
  static constexpr int GRAIN = lesser(WIDTH & -WIDTH, SCALE_BLOCK), SPANS = WIDTH > GRAIN ? 2 : 1;
  static_assert(WIDTH - GRAIN <= SCALE_BLOCK);

  struct Factors {
    float a[STRIPS][2], b[SPANS];
    int first_span;

    KW_INLINE float of(int strip, int sum) const {
      const int column = sum / 4 * 8 / GRAIN * GRAIN;
      return a[strip][sum / 2 % 2] * (column == 0 || column < first_span ? b[0] : b[SPANS - 1]);
    }
  };

  const Output& output;
  const Size& size;
  int batch, row, column, block;
  u32 turn = 0;
  Factors held = {}, ahead = {};

  KW_INLINE BlockScales(const Output& output, const Size& size, int batch, int row, int column,
                        int first_block)
      : output(output),
        size(size),
        batch(batch),
        row(row + threadIdx.x % 32 / 4),
        column(column),
        block(first_block + threadIdx.x % 4) {
    load();
  }

  KW_INLINE void load() {
    const int own = lesser(block, tiles_in(size.k, SCALE_BLOCK) - 1);
#pragma unroll
    for (int i = 0; i < 2 * STRIPS; ++i)
      ahead.a[i / 2][i % 2] =
          output.scale_a[scales_of_row(size, batch, row + i / 2 * GAP + i % 2 * 8) + own];
#pragma unroll
    for (int i = 0; i < SPANS; ++i)
      ahead.b[i] = output.scale_b[scales_of_column(size, batch, column + i * SCALE_BLOCK) + own];
    block += 4;
  }

  // For a whole warp.
  KW_INLINE Factors next() {
    if (turn == 0) held = ahead;
    if (turn == 1) load();
    Factors now;
#pragma unroll
    for (int i = 0; i < 2 * STRIPS; ++i)
      now.a[i / 2][i % 2] = __shfl_sync(~0u, held.a[i / 2][i % 2], turn, 4);
#pragma unroll
    for (int i = 0; i < SPANS; ++i) now.b[i] = __shfl_sync(~0u, held.b[i], turn, 4);
    now.first_span = SCALE_BLOCK - column % SCALE_BLOCK;
    turn = (turn + 1) % 4;
    return now;
  }
};
