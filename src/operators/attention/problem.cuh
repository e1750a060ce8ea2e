// What every attention variant shares: O = softmax(scale Q Kᵀ) V. general.cuh adds the options.
// The shape's part of the build arrives as defines (see problem.ts):
//   ELEMENT   f16 or bf16
//   DIM       the head size: 64, 128 or 256
//   CAUSAL    1 where the last query sees every key, and each earlier one sees one fewer
#pragma once
#include <kw/mma.cuh>
using namespace kw;

using Element = ELEMENT;

// In elements. The last dimension is contiguous.
struct Strides {
  i64 batch, head, row;
  KW_INLINE i64 offset(int b, int h, i64 r) const { return b * batch + h * head + r * row; }
};

template <class Result, class Real>
struct ProblemOf {
  const Element *q, *k, *v;
  Result* o;
  Real* lse;           // [batch, heads, seq], or null
  const int* lengths;  // keys in each sequence, or null
  Strides queries, keys;
  int batch, heads, group, seq, kv_seq;  // `group` query heads share each key head
  float scale;

  KW_INLINE int keys_in(int b) const {
    return lengths ? lesser(greater(lengths[b], 0), kv_seq) : kv_seq;
  }

  // How many of a sequence's `length` keys a query sees.
  KW_INLINE int visible(int query, int length) const {
    return CAUSAL ? greater(lesser(length - seq + query + 1, length), 0) : length;
  }

  KW_INLINE void store_lse(int b, int head, int query, Real value) const {
    if (lse && query < seq) lse[(i64(b) * heads + head) * seq + query] = value;
  }
};
using Problem = ProblemOf<Element, float>;
