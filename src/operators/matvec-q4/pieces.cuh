// x, arranged for wgmma.cu. A piece is TOKENS rows by 128 of k, as it will lie in shared memory:
// two panels, with k in the order in which the codes are packed, and then each group's sums.
#pragma once
#include <kw/rows.cuh>

#include "codes.cuh"

constexpr int PANEL_BYTES = TOKENS * PANEL_ROW_BYTES, X_SUMS_AT = 2 * PANEL_BYTES,
              PIECE_BYTES = X_SUMS_AT + 4 * GROUPS * TOKENS;

struct Pieces {
  u8* bytes;
  u32 tiles, steps;  // both padded with zeros

  KW_INLINE u8* at(u32 tile, u32 step) const {
    return bytes + (i64(tile) * steps + step) * PIECE_BYTES;
  }
};

// Of every 16 tokens, the four that one lane's accumulators hold lie together.
KW_INLINE int sum_place(int token) {
  return token / 16 * 16 + token % 8 / 2 * 4 + token / 8 % 2 * 2 + token % 2;
}

// A thread has 32 values of a row.
__global__ void __launch_bounds__(128) arrange_x(Problem p, Pieces pieces) {
  let_next_launch_start();
  const u64 index = u64(blockIdx.x) * 128 + threadIdx.x;
  const u32 token = index / (4 * pieces.steps), part = index % (4 * pieces.steps);
  if (token >= pieces.tiles * TOKENS) return;
  uint4 x[4] = {};
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (token < p.m && 32 * part < p.k)
      x[i] = *reinterpret_cast<const uint4*>(p.x + i64(token) * p.k + 32 * part + 8 * i);
    float values[8];
    unpack<Element>(values, x[i]);
#pragma unroll
    for (const float value : values) sum += value;
  }
  u8* const piece = pieces.at(token / TOKENS, part / 4);
  const uint4 chunks[4] = {{x[0].x, x[1].x, x[2].x, x[3].x},
                           {x[0].y, x[1].y, x[2].y, x[3].y},
                           {x[0].z, x[1].z, x[2].z, x[3].z},
                           {x[0].w, x[1].w, x[2].w, x[3].w}};
#pragma unroll
  for (int i = 0; i < 4; ++i)
    *reinterpret_cast<uint4*>(piece + part / 2 % 2 * PANEL_BYTES +
                              panel_offset(token % TOKENS, part % 2 * 4 + i)) = chunks[i];
  sum = warp_sum<GROUP / 32>(sum);
  float* const sums = reinterpret_cast<float*>(piece + X_SUMS_AT) + part % 4 * 32 / GROUP * TOKENS;
  if (part % (GROUP / 32) == 0) sums[sum_place(token % TOKENS)] = sum;
}
