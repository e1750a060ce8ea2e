// What logp and linear-logp share: each row's chosen token, and what becomes of its result.
#pragma once
#include <kw/rows.cuh>
using namespace kw;

template <class Real>
struct TargetsOf {
  const INDEX* ids;
  Real* logp;
  Real* entropy;  // or null
  u32* invalid;   // counts ids out of range; zero before the launch
  int vocab, ignore;
  float temperature;

  // The row's token, or -1 where it is ignored or out of range.
  KW_INLINE int chosen(i64 row) const {
    return ids[row] != ignore && ids[row] >= 0 && ids[row] < vocab ? int(ids[row]) : -1;
  }

  // For one thread. An ignored row gives 0; an id out of range gives NaN, and is counted.
  KW_INLINE void store(i64 row, Real value, Real row_entropy) const {
    const bool out_of_range = chosen(row) < 0 && ids[row] != ignore;
    if (out_of_range) atomicAdd(invalid, 1);
    logp[row] = out_of_range ? not_a_number() : chosen(row) < 0 ? 0 : value;
    if (entropy) entropy[row] = row_entropy;
  }
};
using Targets = TargetsOf<float>;

// Part of a softmax's denominator, in base 2: with d = (logit - top) scale, the sums of 2^d and of
// d 2^d. `top` starts finite, so that logits of minus infinity never meet their own negation. It is
// subtracted before scaling, which is exact for the greatest logit however large that is.
template <class Real>
struct MassOf {
  Real top, sum, weighted;

  static KW_INLINE MassOf none() { return {LOWEST_FLOAT, 0, 0}; }
  static KW_INLINE Real power(Real d) {
    if constexpr (is_same<Real, float>)
      return fast_exp2(d);
    else
      return exp2(d);
  }

  KW_INLINE void raise_to(Real next, Real scale) {
    const Real gap = fmax((top - next) * scale, Real(-1e30f)), keep = power(gap);
    weighted = keep * weighted + keep * gap * sum;
    sum *= keep;
    top = next;
  }

  // Adds COUNT logits, PITCH apart in pairs, rescaling once for all of them.
  template <int COUNT, bool WITH_ENTROPY, int PITCH = 2>
  KW_INLINE void add(const Real* logits, Real scale) {
    Real most = logits[0];
#pragma unroll
    for (int i = 1; i < COUNT; ++i) most = fmax(most, logits[i / 2 * PITCH + i % 2]);
    raise_to(fmax(top, most), scale);
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const Real d = (logits[i / 2 * PITCH + i % 2] - top) * scale, weight = power(d);
      sum += weight;
      if (WITH_ENTROPY) weighted += weight * fmax(d, Real(-1e30f));
    }
  }

  KW_INLINE void merge(MassOf other, Real scale) {
    raise_to(fmax(top, other.top), scale);
    other.raise_to(top, scale);
    sum += other.sum, weighted += other.weighted;
  }

  template <int LANES>
  KW_INLINE void merge_lanes(Real scale) {
    raise_to(warp_reduce<LANES>(top, [](Real a, Real b) { return fmax(a, b); }), scale);
    sum = warp_sum<LANES>(sum), weighted = warp_sum<LANES>(weighted);
  }

  template <int BLOCK>
  KW_INLINE void merge_block(Real scale) {
    raise_to(block_max<BLOCK>(top), scale);
    sum = block_sum<BLOCK>(sum), weighted = block_sum<BLOCK>(weighted);
  }

  KW_INLINE Real log_probability(Real logit, Real scale) const {
    return (logit - top) * (scale * Real(0.6931471805599453)) - log(sum);
  }
  KW_INLINE Real entropy() const { return (log2(sum) - weighted / sum) * Real(0.6931471805599453); }
};
using Mass = MassOf<float>;

// What turns a logit into a base-2 exponent.
template <class Real>
KW_INLINE Real scale_of(const TargetsOf<Real>& targets) {
  return fmin(Real(1.4426950408889634) / targets.temperature, Real(-LOWEST_FLOAT));
}
