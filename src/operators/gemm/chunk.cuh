// Up to eight 16-bit values of a matrix, read where they lie; the rest of the eight are zeros.
// Asking for a chunk and using it are apart, so that many can be in flight.
#pragma once
#include <kw/rows.cuh>

#include "problem.cuh"

// IS_ALIGNED: every chunk starts on 16 bytes, and is whole or absent. ONCE: nobody reads it again.
template <bool IS_ALIGNED, bool ONCE>
struct Chunk {
  uint4 low, high;
  u32 skew;
  int count;

  // `end` is that of the whole tensor, whose last values are read one by one.
  KW_INLINE void request(const In* from, int left, const In* end) {
    count = left, skew = 0, low = high = {};
    if (left <= 0) return;
    if constexpr (IS_ALIGNED) {
      low = ONCE ? load_streaming(from) : *reinterpret_cast<const uint4*>(from);
    } else if (from + 16 <= end) {
      skew = reinterpret_cast<u64>(from) % 16;
      const uint4* words = reinterpret_cast<const uint4*>(from - skew / 2);
      low = words[0], high = words[1];
    } else {
      auto one = [&](int i) -> u32 { return i < left ? from[i].bits : 0; };
      auto two = [&](int i) { return one(i) | one(i + 1) << 16; };
      low = {two(0), two(2), two(4), two(6)};
    }
  }

  KW_INLINE uint4 values() const {
    if constexpr (IS_ALIGNED) return low;
    const uint4 all = cut_between(low, high, skew);
    if (count >= 8) return all;
    auto kept = [&](int first) { return count > first + 1 ? ~0u : count > first ? 0xffffu : 0u; };
    return {all.x & kept(0), all.y & kept(2), all.z & kept(4), all.w & kept(6)};
  }
};
