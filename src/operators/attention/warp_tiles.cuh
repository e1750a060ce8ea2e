// Attention's two products for one warp, on mma.sync. A tile of ROWS x DIM lies in shared memory as
// one swizzled panel for each 64 of the head size.
#pragma once
#include "softmax.cuh"

constexpr int ROW_CHUNKS = DIM / 8, ROW_BYTES = 2 * DIM;

template <int ROWS>
KW_INLINE int tile_offset(int row, int chunk) {
  return chunk / 8 * ROWS * PANEL_ROW_BYTES + panel_offset(row, chunk % 8);
}

// THREADS threads, numbered by `thread`, copy a tile. Rows from `valid` on become zeros, so that
// whatever lies beyond a sequence's end never meets a weight.
template <int ROWS, int THREADS>
KW_INLINE void copy_tile(SharedAddress tile, const Element* from, i64 stride, int valid,
                         int thread) {
  constexpr int STEP = THREADS / ROW_CHUNKS;
  const int row = thread / ROW_CHUNKS, chunk = thread % ROW_CHUNKS;
  const Element* own = from + row * stride + chunk * 8;
  auto place = [&](int i) {
    return tile + tile_offset<ROWS>(row + i % 8, chunk) + i / 8 * 8 * PANEL_ROW_BYTES;
  };
  if (valid >= ROWS) {
#pragma unroll
    for (int i = 0; i < ROWS; i += STEP, own += STEP * stride) copy_async(place(i), own);
  } else {
#pragma unroll 1
    for (int i = 0; i < ROWS; i += STEP, own += STEP * stride)
      copy_async(place(i), row + i < valid ? own : from, row + i < valid ? 16 : 0);
  }
}

// The address for ldmatrix of the 16 x 16 piece at (row, column). `across` orders its four
// matrices along the columns first, which is how two B operands want their registers.
template <int ROWS>
KW_INLINE SharedAddress piece(SharedAddress tile, int row, int column, bool across) {
  const int lane = threadIdx.x % 32, matrix = lane / 8;
  const int own = panel_offset(lane % 8 + 8 * (across ? matrix / 2 : matrix % 2),
                               across ? matrix % 2 : matrix / 2);
  return tile + (own ^ column % 64 * 2) + (column / 64 * ROWS + row) * PANEL_ROW_BYTES;
}

// scores = Q Kᵀ, for STRIPS strips of 16 queries from `first_query` of the Q tile.
template <int QUERIES, int KEYS, int STRIPS>
KW_INLINE void score(float (&scores)[STRIPS][KEYS / 2], SharedAddress q, int first_query,
                     SharedAddress k) {
#pragma unroll
  for (int i = 0; i < STRIPS * KEYS / 2; ++i) scores[i / (KEYS / 2)][i % (KEYS / 2)] = 0;
#pragma unroll
  for (int column = 0; column < DIM; column += 16) {
    u32 a[STRIPS][4], b[4];
#pragma unroll
    for (int strip = 0; strip < STRIPS; ++strip)
      load_matrices<false>(a[strip], piece<QUERIES>(q, first_query + 16 * strip, column, false));
#pragma unroll
    for (int key = 0; key < KEYS; key += 16) {
      load_matrices<false>(b, piece<KEYS>(k, key, column, true));
#pragma unroll
      for (int i = 0; i < 2 * STRIPS; ++i)
        mma<Element>(scores[i / 2] + key / 2 + i % 2 * 4, a[i / 2], b[i % 2 * 2], b[i % 2 * 2 + 1]);
    }
  }
}

// output += weights V.
template <int KEYS, int STRIPS>
KW_INLINE void accumulate(float (&output)[STRIPS][DIM / 2],
                          const float (&weights)[STRIPS][KEYS / 2], SharedAddress v) {
#pragma unroll
  for (int key = 0; key < KEYS; key += 16) {
    u32 a[STRIPS][4], b[4];
#pragma unroll
    for (int i = 0; i < 4 * STRIPS; ++i)
      a[i / 4][i % 4] = pack2<Element>(weights[i / 4][key / 2 + i % 4 * 2],
                                       weights[i / 4][key / 2 + i % 4 * 2 + 1]);
#pragma unroll
    for (int column = 0; column < DIM; column += 16) {
      load_matrices<true>(b, piece<KEYS>(v, key, column, false));
#pragma unroll
      for (int i = 0; i < 2 * STRIPS; ++i)
        mma<Element>(output[i / 2] + column / 2 + i % 2 * 4, a[i / 2], b[i % 2 * 2],
                     b[i % 2 * 2 + 1]);
    }
  }
}
