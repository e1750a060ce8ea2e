// The epilogue of X Wᵀ for a loss of log-probabilities, where X holds only the tokens that count.
// With d = (logit - reference) scale + offset, a logit's gradient is factor 2^d. The defines are:
//   MASSES   1 to leave each tile's Part
//   RESULT   what is stored, in 16 bits: 0 for nothing, 1 for 2^d, 2 for the gradient, 3 for depths
#pragma once
#include <kw/rows.cuh>
using namespace kw;

// A depth is how far d lies under its Part's greatest, in fixed point. That is four times finer
// than bf16, so a gradient made from it is as good as one rounded once. The deepest stands for
// zero.
constexpr float DEPTHS_PER_UNIT = 512, DEEPEST = 65535;
enum Result { NOTHING, POWERS, GRADIENTS, DEPTHS };

struct Row {
  float reference, offset, factor;
  float chosen, entry;  // the target's logit, and what stands for its 2^d
  int target;
};

// Of some of a row's logits, without the target's: the greatest, and the sums of 2^d and of d 2^d.
struct Part {
  float top, sum, weighted;
};

struct Rows {
  const int* count;  // which only the device knows
  float *row_words, *part_words;
  int parts_per_row, first_column;
  float scale;  // from a logit to a base-2 exponent

  KW_INLINE Row& row(int index) const { return reinterpret_cast<Row*>(row_words)[index]; }
  KW_INLINE Part& part(int row, int index) const {
    return reinterpret_cast<Part*>(part_words)[i64(row) * parts_per_row + index];
  }
};

// For a strip of 16 rows of tensor-core sums, whose corner is (top, left) in `count` x `columns`.
template <bool WITH_MASSES, int AS, int COUNT>
KW_INLINE void exponentiate(float (&sums)[COUNT], const Rows& rows, int count, int columns, int top,
                            int left) {
  const int lane = threadIdx.x % 32, first = left + lane % 4 * 2;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int index = top + lane / 4 + 8 * half;
    const Row own = rows.row(lesser(index, count - 1));
    const int target = own.target - rows.first_column - first;
    const bool has_target = u32(target) < u32(lesser(2 * COUNT, greater(columns - first, 0)));
    const auto value = [&](int i) -> float& { return sums[i / 2 * 4 + 2 * half + i % 2]; };
    if (has_target || left + 2 * COUNT > columns) {
#pragma unroll
      for (int i = 0; i < COUNT / 2; ++i) {
        const int column = i / 2 * 8 + i % 2;
        value(i) = column < columns - first && column != target ? value(i) : -infinity();
      }
    }
    Part mass = {-infinity(), 0, 0};
#pragma unroll
    for (int i = 0; i < COUNT / 2; ++i) {
      const float d = fmaf(value(i) - own.reference, rows.scale, own.offset), power = fast_exp2(d);
      mass = {fmaxf(mass.top, value(i)), mass.sum + power,
              mass.weighted + power * fmaxf(d, -1e30f)};
      if (AS == POWERS || AS == GRADIENTS) value(i) = AS == GRADIENTS ? own.factor * power : power;
    }
    if (AS == GRADIENTS && has_target) {
#pragma unroll
      for (int i = 0; i < COUNT / 2; ++i)
        value(i) = i / 2 * 8 + i % 2 == target ? own.factor * own.entry : value(i);
    }
    if constexpr (WITH_MASSES) {
      mass = {warp_max<4>(mass.top), warp_sum<4>(mass.sum), warp_sum<4>(mass.weighted)};
      if (lane % 4 == 0 && index < count && left < columns)
        rows.part(index, (rows.first_column + left) / (2 * COUNT)) = mass;
    }
    if constexpr (AS == DEPTHS) {
      const float scale = fminf(rows.scale * DEPTHS_PER_UNIT, -LOWEST_FLOAT);
#pragma unroll
      for (int i = 0; i < COUNT / 2; ++i) value(i) = fminf((mass.top - value(i)) * scale, DEEPEST);
    }
  }
}
