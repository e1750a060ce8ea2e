// Draws a token from each row: temperature, then top-k, then top-p over what top-k left.
// Tokens are ranked by logit, and equal logits by index. Among those kept, the winner has the
// greatest logit / temperature + Gumbel noise, which is an exact draw and needs no prefix sum. The
// noise is a hash of the seed, the row and the token. NaN counts as minus infinity.
#pragma once
#include <kw/rows.cuh>
using namespace kw;

constexpr int THREADS = 1024;

struct Problem {
  const ELEMENT* logits;
  const u32* seed;
  int* tokens;
  int vocab, top_k;  // 0: off
  float top_p, temperature;
};

// Orders as the pair (value, -index), so no two tokens tie.
KW_INLINE u64 rank_of(float value, int index) {
  const u32 bits = __float_as_uint(fmaxf(value, -infinity()) + 0.0f);
  return u64(bits >> 31 ? ~bits : bits | 0x80000000) << 32 | ~u32(index);
}
KW_INLINE int index_of(u64 rank) { return ~u32(rank); }
KW_INLINE float value_of(u64 rank) {
  return __uint_as_float(rank >> 63 ? u32(rank >> 32) & 0x7fffffff : ~u32(rank >> 32));
}

// How far a logit lies below the row's greatest. Logits of plus infinity tie at 0, and leave
// nothing to the rest.
template <class Real>
KW_INLINE Real below(Real value, Real top) {
  return value == top ? 0 : value - top;
}

// One step of mixSeed in core/numbers.ts.
KW_INLINE u32 mix(u32 hash, u32 part) {
  hash = (hash ^ part) * 0x85ebca6b;
  hash = (hash ^ hash >> 15) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}
KW_INLINE u32 row_key(const Problem& p) { return mix(mix(0x9e3779b9, *p.seed), blockIdx.x); }

// Small uniforms give the large noise, and floats are dense there.
template <class Real>
KW_INLINE Real gumbel(u32 key, int index) {
  const Real u =
      fmin((Real(mix(mix(key, index), key)) + Real(0.5)) * Real(0x1p-32), Real(1 - 0x1p-24));
  if constexpr (is_same<Real, double>) return -log(-log1p(-u));
  // The fast logarithm loses digits near 1, where a short series has them all.
  else
    return -__logf(u < 0.0625f ? u * (1 + u * (0.5f + u * (1 / 3.0f + u * (0.25f + u * 0.2f))))
                               : -__logf(1 - u));
}
