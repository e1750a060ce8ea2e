// Reading rows 16 bytes at a time, whatever their alignment, and combining values across a block.
#pragma once
#include <kw/mma.cuh>

namespace kw {

template <class T>
constexpr int PER_CHUNK = 16 / sizeof(T);

// The 16 bytes that start `skew` bytes into two words.
KW_INLINE uint4 cut_between(const uint4& low, const uint4& high, u32 skew) {
  const u32 bits = skew % 4 * 8;
  u32 w[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
  for (int j = 0; j < 6; ++j) w[j] = skew & 8 ? w[j + 2] : w[j];
#pragma unroll
  for (int j = 0; j < 5; ++j) w[j] = skew & 4 ? w[j + 1] : w[j];
  return {__funnelshift_r(w[0], w[1], bits), __funnelshift_r(w[1], w[2], bits),
          __funnelshift_r(w[2], w[3], bits), __funnelshift_r(w[3], w[4], bits)};
}

// 16 bytes from any address, cut from the two aligned words around them. Both must be readable.
KW_INLINE uint4 load_unaligned(const void* from) {
  const u32 skew = reinterpret_cast<u64>(from) % 16;
  const uint4* aligned = reinterpret_cast<const uint4*>(static_cast<const u8*>(from) - skew);
  return cut_between(aligned[0], aligned[1], skew);
}

template <class T>
KW_INLINE void unpack(float* values, const uint4& chunk) {
  const u32 words[4] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (sizeof(T) == 4)
      values[i] = __uint_as_float(words[i]);
    else
      values[2 * i] = unpack2<T>(words[i]).x, values[2 * i + 1] = unpack2<T>(words[i]).y;
  }
}

// Gives `visit` each of TEAM threads' share of a row as COUNT chunks of floats at a time, with the
// column of the first. Chunks are TEAM chunks apart, and places beyond the row hold `filler`. The
// shares depend on the columns alone, so a row gives the same bits wherever it lies.
template <int TEAM, int COUNT, bool IS_ALIGNED, class T, class Visit>
KW_INLINE void for_each_span(const T* row, i64 length, float filler, Visit visit) {
  constexpr int WIDTH = PER_CHUNK<T>, GAP = TEAM * WIDTH;
  for (i64 first = threadIdx.x * WIDTH; first < length; first += COUNT * GAP) {
    const int room = lesser(length - first, i64(2 * COUNT * GAP));
    auto is_whole = [&](int i) { return i * GAP + (IS_ALIGNED ? 1 : 2) * WIDTH <= room; };
    uint4 chunks[COUNT] = {};
    float values[COUNT * WIDTH];
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      if (is_whole(i))
        chunks[i] = IS_ALIGNED ? load_streaming(row + first + i * GAP)
                               : load_unaligned(row + first + i * GAP);
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) unpack<T>(values + i * WIDTH, chunks[i]);
    if (!is_whole(COUNT - 1)) {
#pragma unroll
      for (int i = 0; i < COUNT * WIDTH; ++i) {
        const int at = i / WIDTH * GAP + i % WIDTH;
        if (!is_whole(i / WIDTH)) values[i] = at < room ? to_float(row[first + at]) : filler;
      }
    }
    visit(values, first);
  }
}

// Combines a value over a block of whole warps, in a fixed order. Every thread gets the result.
template <int TEAM, class T, class F>
KW_INLINE T block_reduce(T value, F combine) {
  __shared__ T of_warps[TEAM / 32];
  value = warp_reduce(value, combine);
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = value;
  __syncthreads();
  return warp_reduce<TEAM / 32>(of_warps[threadIdx.x % (TEAM / 32)], combine);
}
template <int TEAM, class T>
KW_INLINE T block_sum(T value) {
  return block_reduce<TEAM>(value, [](T a, T b) { return a + b; });
}
template <int TEAM, class T>
KW_INLINE T block_max(T value) {
  return block_reduce<TEAM>(value, [](T a, T b) { return greater(a, b); });
}

}  // namespace kw
