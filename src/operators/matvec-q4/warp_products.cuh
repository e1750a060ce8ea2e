// The 4-bit product on mma.sync, where a block's WARPS warps share TILES x 16 weight rows and
// TOKEN_TILES x 8 rows of x, and take the steps of 128 of k in turns.
#pragma once
#include "codes.cuh"

constexpr u32 ONE_BITS = is_same<Element, bf16> ? 0x3f803f80 : 0x3c003c00;

constexpr int SUMS = TILES * TOKEN_TILES * 4;
using Sums = float[TILES][TOKEN_TILES][4];

// One lane's codes of 128 of k, for one tile.
struct Codes {
  uint4 words[2];

  KW_INLINE void load(const uint4* from) {
    words[0] = load_streaming(from), words[1] = load_streaming(from + 32);
  }

  // Adds the product of the i-th 16 of k.
  KW_INLINE void multiply(float (&products)[4], int i, u32 b0, u32 b1) const {
    const uint4& four = words[i / 4];
    const u32 word = i % 4 == 0 ? four.x : i % 4 == 1 ? four.y : i % 4 == 2 ? four.z : four.w;
    const u32 a[4] = {as_floats(word), as_floats(word >> 4), as_floats(word >> 8),
                      as_floats(word >> 12)};
    mma<Element>(products, a, b0, b1);
  }
};

KW_INLINE void add_columns(float (&x_sums)[4], u32 b0, u32 b1) {
  const u32 ones[4] = {ONE_BITS, ONE_BITS, ONE_BITS, ONE_BITS};
  mma<Element>(x_sums, ones, b0, b1);
}

KW_INLINE float scaled(u32 scale_and_bias, float product, float x_sum) {
  const float2 pair = unpack2<Element>(scale_and_bias);
  return pair.x * fmaf(-OFFSET, x_sum, product) + pair.y * x_sum;
}

// Adds the warps' sums in their order, and stores them. Each warp's `space` is `pitch` after the
// last one's.
KW_INLINE void join_warps(const Sums& sums, float* space, int pitch, int warp, const Problem& p,
                          Element* y) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < SUMS; ++i)
    space[warp * pitch + 32 * i + lane] = sums[i / 4 / TOKEN_TILES][i / 4 % TOKEN_TILES][i % 4];
  __syncthreads();
  for (int i = warp; i < SUMS; i += WARPS) {
    const int row = (blockIdx.x * TILES + i / 4 / TOKEN_TILES) * 16 + lane / 4 + (i & 2) * 4,
              token = i / 4 % TOKEN_TILES * 8 + lane % 4 * 2 + i % 2;
    float total = 0;
#pragma unroll
    for (int other = 0; other < WARPS; ++other) total += space[other * pitch + 32 * i + lane];
    if (row < p.n && token < p.m) y[i64(token) * p.n + row] = from_float<Element>(total);
  }
}
