// Up to eight 16-bit values of a matrix, read where they lie; the rest of the eight are zeros.
// Asking for a chunk and using it are apart, so that many can be in flight.
#pragma once
#include <kw/rows.cuh>

#include "problem.cuh"

// IS_ALIGNED: every chunk starts on 16 bytes, and is whole or absent. ONCE: nobody reads it again.
template <bool IS_ALIGNED, bool ONCE>
struct Chunk {
  uint4 low, high;
  const In* from;
  int count;
  bool by_words;

  KW_INLINE u32 skew() const { return reinterpret_cast<u64>(from) % 16; }

  // `end` is that of the whole tensor, whose last values are read one by one.
  KW_INLINE void request(const In* first, int left, const In* end) {
    from = first, count = left, low = high = {};
    by_words = count > 0 && (IS_ALIGNED || from + 16 <= end);
    if (!by_words) return;
    if constexpr (IS_ALIGNED) {
      low = ONCE ? load_streaming(from) : *reinterpret_cast<const uint4*>(from);
    } else {
      const uint4* words = reinterpret_cast<const uint4*>(from - skew() / 2);
      low = words[0], high = words[1];
    }
  }

  KW_INLINE uint4 values() const {
    if constexpr (IS_ALIGNED) return low;
    const uint4 all = cut_between(low, high, skew());
    if (count <= 0 || (by_words && count >= 8)) return all;
    u32 words[4] = {all.x, all.y, all.z, all.w};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (i >= count)
        words[i / 2] &= i % 2 ? 0xffff : 0;
      else if (!by_words)
        words[i / 2] |= u32(from[i].bits) << i % 2 * 16;
    }
    return {words[0], words[1], words[2], words[3]};
  }
};
