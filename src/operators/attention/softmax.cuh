// The online softmax of a strip of 16 queries, on tensor-core accumulators. A thread has two rows;
// score i belongs to row (i >> 1) & 1, and to key 8(i >> 2) + 2(lane % 4) + (i & 1) of the block.
#pragma once
#include "problem.cuh"

// Hides the keys from `visible[row]` on, counted within the block. It also hides NaN there.
template <int COUNT> KW_INLINE void mask(float (&scores)[COUNT], int first_visible, int second_visible) {
  const int own = threadIdx.x % 4 * 2, limit[2] = {first_visible - own, second_visible - own};
#pragma unroll
  for (int i = 0; i < COUNT; ++i) scores[i] = i / 4 * 8 + i % 2 < limit[i / 2 % 2] ? scores[i] : -infinity();
}

struct Softmax {
  // The reference moves only once a score exceeds it by this many powers of two. Weights up to
  // 2^SLACK lose nothing in 16 bits, and most blocks then need no rescaling of the output.
  static constexpr float SLACK = 4, NO_KEY = -1e30f;

  float reference[2];  // scaled, in base 2
  float sum[2];        // this thread's part
  float correction[2];

  KW_INLINE void reset() { reference[0] = reference[1] = NO_KEY, sum[0] = sum[1] = 0; }

  // Turns scores into weights. Returns whether the warp must apply `rescale` to its output.
  template <int COUNT> KW_INLINE bool weigh(float (&scores)[COUNT], float scale_log2) {
    bool moved = false;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float even = scores[2 * row], odd = scores[2 * row + 1];
#pragma unroll
      for (int i = 4 + 2 * row; i < COUNT; i += 4) even = fmaxf(even, scores[i]), odd = fmaxf(odd, scores[i + 1]);
      const float top = warp_max<4>(fmaxf(even, odd)) * scale_log2;
      const float next = top > reference[row] + SLACK ? top : reference[row];
      moved |= next != reference[row];
      correction[row] = fast_exp2(reference[row] - next);
      reference[row] = next;
      sum[row] *= correction[row];
    }
#pragma unroll
    for (int i = 0; i < COUNT; ++i) {
      scores[i] = fast_exp2(fmaf(scores[i], scale_log2, -reference[i / 2 % 2]));
      sum[i / 2 % 2] += scores[i];
    }
    return __any_sync(~0u, moved);
  }

  template <int COUNT> KW_INLINE void rescale(float (&output)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < COUNT; ++i) output[i] *= correction[i / 2 % 2];
  }

  // A row that saw no key gives zeros, and a log-sum-exp of minus infinity.
  struct Totals { float inverse[2], lse[2]; };
  KW_INLINE Totals totals() const {
    Totals result;
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float total = warp_sum<4>(sum[row]);
      result.inverse[row] = total == 0 ? 0 : __fdividef(1.0f, total);
      result.lse[row] = (reference[row] + __log2f(total)) * LN2;
    }
    return result;
  }
};

// Weights as the A operand of the second product. The layouts agree, so no lane needs another's.
template <int COUNT> KW_INLINE void pack_weights(u32 (&packed)[COUNT / 2], const float (&weights)[COUNT]) {
#pragma unroll
  for (int i = 0; i < COUNT / 2; ++i) packed[i] = pack2<Element>(weights[2 * i], weights[2 * i + 1]);
}
