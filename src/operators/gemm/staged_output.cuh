// How a consumer warp's results leave: in boxes BOX_COLUMNS wide, through WARP_STAGING_BYTES of
// shared memory and TMA. With DEFERRED they wait in registers, and one box leaves during each
// k-block of the next tile, so the tensor cores pause only for the rounding. With UNALIGNED they
// take plain stores. Results of 32 bits leave only at once, by TMA, and untransposed.
// staged-output.ts is the host's side.
#pragma once
#include <kw/tile_pipeline.cuh>

#include "problem.cuh"

#ifndef UNALIGNED
#define UNALIGNED 0
#endif

// Staging for Cᵀ. TMA stores short rows slowly, so the four warps of a consumer fill a box
// together: BOX_COLUMNS rows of 64 values. The first warp gives the place.
struct TransposedStaging {
  static constexpr int BOX_BYTES = BOX_COLUMNS * PANEL_ROW_BYTES,
                       BOXES = greater(2, 4 * WARP_STAGING_BYTES / BOX_BYTES);
  SharedAddress boxes;
  int warp;
  u32 next = 0;

  KW_INLINE void store(const u32* pairs, const TensorMap& map, int x, int y, int z) {
    const int lane = threadIdx.x % 32;
    const SharedAddress box = boxes + next++ % BOXES * BOX_BYTES;
    const SharedAddress own =
        box + panel_offset(lane / 16 * 8 + lane % 8, warp % 4 * 2 + lane / 8 % 2);
#pragma unroll
    for (int step = 0; step < BOX_COLUMNS / 16; ++step) {
      const u32* d = pairs + 4 * step;
      asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                       own + 16 * step * PANEL_ROW_BYTES),
                   "r"(d[0]), "r"(d[1]), "r"(d[2]), "r"(d[3])
                   : "memory");
    }
    fence_async_shared();
    // One meeting says both that this box is written and that the next is free.
    if (warp % 4 == 0 && elect_one()) wait_for_store_reads<BOXES - 2>();
    __syncwarp();
    named_sync(2 + warp / 4, WARPGROUP_THREADS);
    if (warp % 4 == 0 && elect_one()) tma_store(map, box, x, y, z);
  }
};

// With RAGGED, a product's rows may end inside the tensor. TMA cannot stop there, so a box that
// crosses the end leaves by plain stores. With ADDS, whole boxes are added to what is there.
template <int STRIPS, bool TRANSPOSE = false, bool RAGGED = false, bool ADDS = false>
struct StagedOutput : PlainLoop {
  static constexpr int ACROSS = ceil_div(BLOCK_N, BOX_COLUMNS), BOXES = STRIPS * ACROSS;
  static constexpr int PAIR_WORDS = sizeof(Out) / 2;
  static_assert(!ADDS || !(TRANSPOSE || RAGGED || BLOCK_N % BOX_COLUMNS));

  Staging<Out, BOX_COLUMNS, WARP_STAGING_BYTES, ADDS> staging;
  TransposedStaging transposed;
  const TensorMap& map;
  const Output& output;
  u32 pairs[STRIPS][BLOCK_N / 4 * PAIR_WORDS] = {};
  int row = 0, column = 0, batch = 0, sent = BOXES, rows = 0, columns = 0;

  // `warp` counts the consumers' warps, and `space` is all of theirs.
  KW_INLINE StagedOutput(SharedAddress space, int warp, const TensorMap& map, const Output& output)
      : staging{space + warp * WARP_STAGING_BYTES},
        transposed{space + warp / 4 * 4 * WARP_STAGING_BYTES, warp},
        map(map),
        output(output) {}

  KW_INLINE void store_plainly(const u32* box, int top, int left) const {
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

  // TMA takes only rows that start on 16 bytes. These leave a row at a time, with a value a lane.
  KW_INLINE void store_unaligned(const u32* box, int top, int left) const {
    constexpr int ROW_BYTES = 2 * BOX_COLUMNS, ACROSS = lesser(BOX_COLUMNS, 32), DOWN = 32 / ACROSS;
    const int down = threadIdx.x % 32 / ACROSS, across = threadIdx.x % ACROSS;
    __syncwarp();
    stage_rows<BOX_COLUMNS>(staging.boxes, box);
    __syncwarp();
    const u8* from = shared_at<u8>(staging.boxes - aligned_dynamic_shared());
    Out* to = output.data + batch * output.stride + (top + down) * output.ld + left + across;
#pragma unroll 2
    for (int own = down; own < lesser(16, rows - top); own += DOWN, to += DOWN * output.ld) {
#pragma unroll
      for (int i = 0; i < BOX_COLUMNS; i += ACROSS) {
        const Out value = *reinterpret_cast<const Out*>(
            from + swizzled<ROW_BYTES>(own * ROW_BYTES + 2 * (across + i)));
        if (across + i < columns - left) to[i] = value;
      }
    }
  }

  // A strip's last box ends where the tile does, and may repeat columns of the one before.
  KW_INLINE void send(int index) {
    const int first = lesser(index % ACROSS * BOX_COLUMNS, BLOCK_N - BOX_COLUMNS);
    const int top = row + index / ACROSS * 64, left = column + first;
    const u32* box = pairs[index / ACROSS] + first / 4 * PAIR_WORDS;
    if constexpr (TRANSPOSE)
      transposed.store(box, map, top, left, batch);
    else if constexpr (UNALIGNED)
      store_unaligned(box, top, left);
    else if (RAGGED && top + 16 > rows)
      store_plainly(box, top, left);
    else
      staging.store(box, map, left, top, batch);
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
#pragma unroll
      for (int i = first / 4; i < lesser(first + BOX_COLUMNS, BLOCK_N) / 4; ++i) {
        const Epilogue::Cursor at =
            epilogue.cursor(top + 64 * strip + i % 2 * 8 + lane / 4, left + lane % 4 * 2);
        const float even = epilogue.finish(sums[strip][2 * i], at, i / 2 * 8),
                    odd = epilogue.finish(sums[strip][2 * i + 1], at, i / 2 * 8 + 1);
        if constexpr (PAIR_WORDS == 1) {
          pairs[strip][i] = pack2<Out>(even, odd);
        } else {
          pairs[strip][2 * i] = __float_as_uint(even);
          pairs[strip][2 * i + 1] = __float_as_uint(odd);
        }
      }
      if (!DEFERRED) send(index);
    }
    if (DEFERRED) sent = 0;
  }

  // Registers have no run-time index, so each box has its own branch.
  KW_INLINE void meanwhile() {
    if constexpr (DEFERRED) {
      if (sent == BOXES) return;
#pragma unroll
      for (int index = 0; index < BOXES; ++index) {
        if (index == sent) send(index);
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
