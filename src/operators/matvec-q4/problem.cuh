// y[m, n] = x[m, k] Wᵀ, where W = code x scale + bias, with 4-bit codes in groups of GROUP along k.
//   weights  [n / 16, k / 64, 32 lanes, 4 words]. With g = lane / 4 and u = lane % 4, nibble i of
//            word w is row g + 8(i & 1), and column 32(w >> 1) + 8u + 4(w & 1) + (i & 2) + i / 4.
//            So a word is one lane's A operand of an mma, and the x that it meets is 16 contiguous
//            bytes.
//   scales   [n / 16, k / GROUP, 8, 4]: the scale and bias of row g, then those of row g + 8.
// n is padded to 16 and k to 128. packing.ts writes this layout.
#pragma once
#include <kw/mma.cuh>
using namespace kw;

using Element = ELEMENT;

struct Problem {
  const Element* x;
  const u32* weights;
  const Element* scales;
  int m, n, k;

  // In steps of 128 of k.
  KW_INLINE u32 steps() const { return ceil_div(u32(k), 128u); }
};
