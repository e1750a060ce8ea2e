// A block's ways to read its row of logits.
#pragma once
#include "problem.cuh"

constexpr int LOADS = 2, WIDTH = PER_CHUNK<ELEMENT>;

struct Row {
  const Problem& p;
  float top, scale;

  KW_INLINE float logit(int index) const {
    return to_float(p.logits[i64(blockIdx.x) * p.vocab + index]);
  }

  static KW_INLINE int index_at(int first, int i) {
    return first + i / WIDTH * THREADS * WIDTH + i % WIDTH;
  }

  // Visits this thread's spans whose greatest logit reaches `floor`, with that logit.
  template <class Visit>
  KW_INLINE void for_each_span_from(float floor, Visit visit) const {
    for_each_span<THREADS, LOADS, ALIGNED>(p.logits + i64(blockIdx.x) * p.vocab, p.vocab,
                                           -infinity(), [&](const float* values, int first) {
                                             float most = -infinity();
#pragma unroll
                                             for (int i = 0; i < LOADS * WIDTH; ++i)
                                               most = fmaxf(most, values[i]);
                                             if (most >= floor) visit(values, first, most);
                                           });
  }

  // Visits the ranks of this thread's logits from `floor` to `ceiling`.
  template <class Visit>
  KW_INLINE void for_each(float floor, float ceiling, Visit visit) const {
    for_each_span_from(floor, [&](const float* values, int first, float) {
#pragma unroll
      for (int i = 0; i < LOADS * WIDTH; ++i) {
        if (!(values[i] < floor) && !(values[i] > ceiling) && index_at(first, i) < p.vocab)
          visit(rank_of(values[i], index_at(first, i)));
      }
    });
  }

  // A token's probability over the likeliest one's.
  KW_INLINE float weight(float value) const { return fast_exp2(below(value, top) * scale * LOG2E); }
  // The same in fewer instructions. NaN gives 1.
  KW_INLINE float weight_of_number(float value) const {
    return fast_exp2(fminf(value - top, 0) * fminf(scale * LOG2E, -LOWEST_FLOAT));
  }
  KW_INLINE u32 mass(u64 rank) const { return u32(weight(value_of(rank)) * 0x1p31f); }
  KW_INLINE u64 share(u64 total) const { return greater(u64(ceil(double(total) * p.top_p)), 1ull); }
  KW_INLINE u64 noisy(u64 rank, u32 key) const {
    if (is_under_min_p(p, below(value_of(rank), top) * scale)) return 0;
    return rank_of(below(value_of(rank), top) * scale + gumbel<float>(key, index_of(rank)),
                   index_of(rank));
  }
};

KW_INLINE float floor_of(u64 rank) { return fmaxf(value_of(rank), -infinity()); }
