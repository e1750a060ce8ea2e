// How a consumer warp's 16-bit results leave: in boxes of 16 rows, through shared memory and TMA.
// With DEFERRED they wait in registers, and one box leaves during each k-block of the next tile, so
// the tensor cores pause only for the rounding. staged-output.ts is the host's side.
#pragma once
#include <kw/tile_pipeline.cuh>

#include "problem.cuh"

constexpr int BOX_COLUMNS = BLOCK_N % 64 == 0 ? 64 : BLOCK_N % 32 == 0 ? 32 : 16;
constexpr int WARP_STAGING_BYTES = STAGED ? 4096 : 0;

// With RAGGED, a product's rows may end inside the tensor. TMA cannot stop there, so a box that
// crosses the end leaves by plain stores.
template <int STRIPS, bool TRANSPOSE = false, bool RAGGED = false>
struct StagedOutput : PlainLoop {
  static constexpr int ACROSS = BLOCK_N / BOX_COLUMNS, BOXES = STRIPS * ACROSS;
  using Box = u32[BOX_COLUMNS / 4];

  Staging<Out, BOX_COLUMNS, WARP_STAGING_BYTES, TRANSPOSE> staging;
  const TensorMap& map;
  const Output& output;
  Box held[DEFERRED ? BOXES : 1] = {};
  int row = 0, column = 0, batch = 0, sent = BOXES, rows = 0, columns = 0;

  KW_INLINE StagedOutput(SharedAddress boxes, const TensorMap& map, const Output& output)
      : staging{boxes}, map(map), output(output) {}

  KW_INLINE void store_plainly(const Box& box, int top, int left) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int own = top + 8 * half + lane / 4;
      u32* to = reinterpret_cast<u32*>(output.data + own * output.ld + left) + lane % 4;
#pragma unroll
      for (int i = 0; i < BOX_COLUMNS / 8; ++i) {
        if (own < rows && left + 8 * i < columns) to[4 * i] = box[2 * i + half];
      }
    }
  }

  KW_INLINE void send(const Box& box, int index) {
    const int top = row + index / ACROSS * 64, left = column + index % ACROSS * BOX_COLUMNS;
    if (RAGGED && top + 16 > rows) return store_plainly(box, top, left);
    staging.store(box, map, TRANSPOSE ? top : left, TRANSPOSE ? left : top, batch);
  }

  // Finishes STRIPS strips of 16 rows, 64 apart, from (top, left).
  KW_INLINE void take(const float (&sums)[STRIPS][BLOCK_N / 2], const Epilogue& epilogue, int top,
                      int left, int matrix) {
    flush();
    const int lane = threadIdx.x % 32;
    row = top, column = left, batch = matrix, rows = epilogue.m, columns = epilogue.n;
#pragma unroll
    for (int index = 0; index < BOXES; ++index) {
      const int strip = index / ACROSS, first = index % ACROSS * BOX_COLUMNS;
      Box& box = held[DEFERRED ? index : 0];
#pragma unroll
      for (int i = 0; i < BOX_COLUMNS / 4; ++i) {
        const Epilogue::Cursor at =
            epilogue.cursor(top + 64 * strip + i % 2 * 8 + lane / 4, left + lane % 4 * 2);
        const float* pair = sums[strip] + first / 2 + 2 * i;
        box[i] = pack2<Out>(epilogue.finish(pair[0], at, first + i / 2 * 8),
                            epilogue.finish(pair[1], at, first + i / 2 * 8 + 1));
      }
      if (!DEFERRED) send(box, index);
    }
    if (DEFERRED) sent = 0;
  }

  // Registers have no run-time index, so each box has its own branch.
  KW_INLINE void meanwhile() {
    if constexpr (DEFERRED) {
      if (sent == BOXES) return;
#pragma unroll
      for (int index = 0; index < BOXES; ++index) {
        if (index == sent) send(held[index], index);
      }
      ++sent;
    }
  }

  KW_INLINE void flush() {
#pragma unroll 1
    while (DEFERRED && sent < BOXES) meanwhile();
  }

  KW_INLINE void drain() { flush(), staging.drain(); }
};
