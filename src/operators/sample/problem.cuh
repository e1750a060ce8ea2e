// Draws a token from each row: temperature, then top-k, then top-p over what top-k left, then
// min-p. Tokens are ranked by logit, and equal logits by index. Among those kept, the winner has
// the greatest logit / temperature + Gumbel noise, which is an exact draw and needs no prefix sum.
// The noise is a hash of the seed, the row and the token. NaN counts as minus infinity.
#pragma once
#include <kw/rows.cuh>
using namespace kw;

constexpr int THREADS = 1024;

struct Problem {
  const ELEMENT* logits;
  const u32* seed;
  INDEX* tokens;
  int vocab, top_k;  // 0: off
  float top_p, temperature, min_p;
  // With PER_ROW, each row has its own.
  const int* top_ks;
  const float *top_ps, *temperatures, *min_ps;
};

// As settingsOf in operator.ts. A setting that is out of its range is off.
KW_INLINE Problem for_own_row(Problem p) {
  const int k = p.top_ks[blockIdx.x];
  const float top_p = p.top_ps[blockIdx.x], temperature = p.temperatures[blockIdx.x],
              min_p = p.min_ps[blockIdx.x];
  p.top_k = !(temperature > 0) ? 1 : k > 0 && k < p.vocab ? k : 0;
  p.top_p = top_p > 0 ? top_p : 1, p.min_p = min_p <= 1 ? min_p : 0;
  p.temperature = temperature > 0 ? temperature : 1;
  return p;
}

// `exponent` is the logarithm of a token's probability over the likeliest one's.
template <class Real>
KW_INLINE bool is_under_min_p(const Problem& p, Real exponent) {
  return HAS_MIN_P && exponent < log(Real(p.min_p));
}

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
KW_INLINE u32 stir(u32 hash) {
  hash *= 0x85ebca6b;
  return (hash ^ hash >> 15) * 0xc2b2ae35;
}
KW_INLINE u32 mix(u32 hash, u32 part) {
  hash = stir(hash ^ part);
  return hash ^ hash >> 16;
}
// The top 16 bits are those of the token's uniform.
KW_INLINE u32 leading_noise_bits(u32 key, int index) { return stir(mix(key, index) ^ key); }
KW_INLINE u32 row_key(const Problem& p) { return mix(mix(0x9e3779b9, *p.seed), blockIdx.x); }

// Under the softmax of the whole row at its temperature, as the operator `logp` gives it.
template <class Real>
KW_INLINE void store_logp(const Problem& p, Real* logp, int token, Real top) {
  const auto exponent = [&](int i) {
    const float logit = fmaxf(to_float(p.logits[i64(blockIdx.x) * p.vocab + i]), -infinity());
    return below<Real>(logit, top) / p.temperature;
  };
  Real sum = 0;
  for (int i = threadIdx.x; i < p.vocab; i += THREADS) sum += exp(exponent(i));
  sum = block_sum<THREADS>(sum);
  if (threadIdx.x == 0) logp[blockIdx.x] = exponent(token) - log(sum);
}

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
