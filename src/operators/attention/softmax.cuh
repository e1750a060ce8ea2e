// The online softmax of a strip of 16 queries, on tensor-core accumulators. A thread has two rows;
// score i belongs to row (i >> 1) & 1, and to key 8(i >> 2) + 2(lane % 4) + (i & 1) of the block.
#pragma once
#include "problem.cuh"

// Hides the keys from `visible[row]` on, counted within the block. It also hides NaN there.
template <int COUNT>
KW_INLINE void mask(float (&scores)[COUNT], int first_visible, int second_visible) {
  const int own = threadIdx.x % 4 * 2, limit[2] = {first_visible - own, second_visible - own};
#pragma unroll
  for (int i = 0; i < COUNT; ++i)
    scores[i] = i / 4 * 8 + i % 2 < limit[i / 2 % 2] ? scores[i] : -infinity();
}

// Hides the keys before each row's first, counted within the block.
template <int COUNT>
KW_INLINE void mask_before(float (&scores)[COUNT], int upper_first, int lower_first) {
  const int own = threadIdx.x % 4 * 2, limit[2] = {upper_first - own, lower_first - own};
#pragma unroll
  for (int i = 0; i < COUNT; ++i)
    scores[i] = i / 4 * 8 + i % 2 >= limit[i / 2 % 2] ? scores[i] : -infinity();
}

struct Softmax {
  // The reference moves only once a score exceeds it by this many powers of two. Weights up to
  // 2^SLACK lose nothing in 16 bits, and most blocks then need no rescaling of the output.
  static constexpr float SLACK = 4;
  // A weight is 2^fma(score, scale, -offset), where the offset is the rounded reference times
  // scale. From here up, that rounding alone could overflow the weight. The scale is then cut to a
  // power of two, whose product is exact: scores so large differ by more than the cut can matter.
  static constexpr float HUGE_OFFSET = 0x1p24f;

  float reference[2];  // a score, not yet scaled
  float sum[2];        // this thread's part
  float correction[2];

  KW_INLINE void reset() { reference[0] = reference[1] = LOWEST_FLOAT, sum[0] = sum[1] = 0; }

  static KW_INLINE float scale_at(float reference, float scale_log2) {
    const float exact = fminf(__uint_as_float(__float_as_uint(scale_log2) & 0xff800000), 1);
    return fabsf(reference) * scale_log2 < HUGE_OFFSET ? scale_log2 : exact;
  }
  KW_INLINE bool is_within(int row, float score, float scale_log2) const {
    return !((score - reference[row]) * scale_log2 > SLACK);
  }

  // Moves the references. Returns whether the warp must apply `rescale` to its output.
  template <int COUNT>
  KW_INLINE bool follow(const float (&scores)[COUNT], float scale_log2) {
    bool moved = false;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float even = scores[2 * row], odd = scores[2 * row + 1];
#pragma unroll
      for (int i = 4 + 2 * row; i < COUNT; i += 4)
        even = fmaxf(even, scores[i]), odd = fmaxf(odd, scores[i + 1]);
      const float top = warp_max<4>(fmaxf(even, odd));
      const float next = is_within(row, top, scale_log2) ? reference[row] : top;
      const float scale = scale_at(next, scale_log2);
      moved |= next != reference[row];
      correction[row] = fast_exp2(__fmul_rn(reference[row], scale) - __fmul_rn(next, scale));
      reference[row] = next;
      sum[row] *= correction[row];
    }
    return __any_sync(~0u, moved);
  }

  // Whether `follow` would surely move none of the warp's references. Positive floats order as
  // their bits do, and Hopper takes the greatest of three integers at once. Negative scores count
  // as zero, so a reference far below zero always gives false.
  template <int COUNT>
  KW_INLINE bool stays(const float (&scores)[COUNT], float scale_log2) const {
    bool within = true;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      int tops[2] = {0, 0};
#pragma unroll
      for (int i = 2 * row; i < COUNT; i += 4) {
        int& top = tops[i / 4 % 2];
        top = greater(greater(top, __float_as_int(scores[i])), __float_as_int(scores[i + 1]));
      }
      within &= is_within(row, __int_as_float(greater(tops[0], tops[1])), scale_log2);
    }
    return __all_sync(~0u, within);
  }

  template <int COUNT>
  KW_INLINE void exponentiate(float (&scores)[COUNT], float scale_log2) {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      const float own = reference[i / 2 % 2], scale = scale_at(own, scale_log2);
      scores[i] = fast_exp2(fmaf(scores[i], scale, -__fmul_rn(own, scale)));
      sum[i / 2 % 2] += scores[i];
    }
  }

  // Turns scores into weights. Returns whether the warp must apply `rescale` to its output.
  template <int COUNT>
  KW_INLINE bool weigh(float (&scores)[COUNT], float scale_log2) {
    const bool moved = follow(scores, scale_log2);
    exponentiate(scores, scale_log2);
    return moved;
  }

  template <int COUNT>
  KW_INLINE void rescale(float (&output)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) output[i] *= correction[i / 2 % 2];
  }

  // The natural logarithm of what the row's weights were divided by.
  KW_INLINE float top(int row, float scale_log2) const {
    return fmaxf(__fmul_rn(reference[row], scale_log2) * LN2, LOWEST_FLOAT);
  }

  // A row that saw no key gives zeros, and a log-sum-exp of minus infinity.
  struct Totals {
    float inverse[2], lse[2];
  };
  KW_INLINE Totals totals(float scale_log2) const {
    Totals result;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float total = warp_sum<4>(sum[row]);
      result.inverse[row] = total == 0 ? 0 : __fdividef(1.0f, total);
      result.lse[row] = top(row, scale_log2) + __logf(total);
    }
    return result;
  }
};

// Weights as the A operand of the second product. The layouts agree, so no lane needs another's.
template <int COUNT>
KW_INLINE void pack_weights(u32 (&packed)[COUNT / 2], const float (&weights)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT / 2; ++i)
    packed[i] = pack2<Element>(weights[2 * i], weights[2 * i + 1]);
}

KW_INLINE int column_of(int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }

// Stores this thread's part of the upper (0) or lower (1) of its two rows.
KW_INLINE void store_row(Element* row, const float (&sums)[DIM / 2], int half, float factor = 1) {
#pragma unroll
  for (int i = 2 * half; i < DIM / 2; i += 4)
    reinterpret_cast<u32*>(row)[column_of(i) / 2] =
        pack2<Element>(sums[i] * factor, sums[i + 1] * factor);
}
