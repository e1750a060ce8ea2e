// Attention in full: sequences that are dense, packed or paged, and the options that reshape
// scores. The forward and backward kernels all take their masks from here. Beside those of
// problem.cuh, the defines are (see general.ts):
//   PACKED     1 where sequences lie end to end, and `starts` says where
//   PAGE       tokens to a page of the cache; 0 where there is none
//   WINDOWED, CAPPED   whether `window` and `cap` apply
//   MASK       0 for none, 1 for a bias on the scores, 2 for booleans that say what is seen
#pragma once
#include "problem.cuh"

constexpr bool HAS_BIAS = MASK == 1;

// From `begin` up to, and without, `end`.
struct Span {
  int begin, end;
  KW_INLINE bool has(int index) const { return index >= begin && index < end; }
};

struct Sequence {
  int index;
  int start;  // its first row, where sequences are packed
  int queries, keys;
};

// Some rows of one head of a sequence: a block's work.
struct Tile {
  Sequence sequence;
  int head, first;
};

struct General {
  const Element *q, *k, *v;
  const int *lengths, *starts, *table;
  const float* sinks;  // a logit for each head, or null
  const void* mask;
  Strides queries, keys;  // paged, `keys.batch` is the step from page to page
  Strides rows, masks;    // of the log-sum-exp, and of the mask
  int batch, heads, group;
  int seq, kv_seq;  // packed, both are the tokens of all sequences
  int window, pages, table_width;
  float scale, cap;

  // Whatever `starts` and `lengths` hold, the rows exist.
  KW_INLINE Sequence sequence(int index) const {
    const auto within = [&](int value, int least) { return lesser(greater(value, least), kv_seq); };
    if (!PACKED) return {index, 0, seq, lengths ? within(lengths[index], 0) : kv_seq};
    const int start = within(starts[index], 0), length = within(starts[index + 1], start) - start;
    return {index, start, length, length};
  }

  // The tile with this number, of ROWS out of `extent`. Packed, sequence s has the slots from
  // starts[s] / ROWS + s on, which are enough, and which need no prefix sum. A spare one is beyond
  // its sequence's end.
  template <int ROWS>
  KW_INLINE Tile tile(u32 number, int extent, int head_count) const {
    const u32 slots = PACKED ? extent / ROWS + batch : ceil_div(extent, ROWS);
    // Late queries see the most keys, so they go first.
    const int slot = slots - 1 - number % slots, head = number / slots % head_count;
    if (!PACKED) return {sequence(number / slots / head_count), head, slot * ROWS};
    const auto first_slot = [&](int index) { return sequence(index).start / ROWS + index; };
    int low = 0;
    for (int high = batch - 1; low < high;) {
      const int middle = (low + high + 1) / 2;
      first_slot(middle) <= slot ? low = middle : high = middle - 1;
    }
    return {sequence(low), head, slot < first_slot(low) ? extent : (slot - first_slot(low)) * ROWS};
  }

  KW_INLINE i64 query_at(const Sequence& s, int head, int query) const {
    return queries.offset(s.index, head, s.start + query);
  }
  KW_INLINE i64 row_at(const Sequence& s, int head, int query) const {
    return rows.offset(s.index, head, s.start + query);
  }
  KW_INLINE int page_of(const Sequence& s, int key) const {
    return table[i64(s.index) * table_width + u32(key) / greater(PAGE, 1)];
  }
  // Negative for a page that does not exist, whose keys and values count as zeros.
  KW_INLINE i64 key_at(const Sequence& s, int kv_head, int key) const {
    if (!PAGE) return keys.offset(s.index, kv_head, s.start + key);
    const int page = page_of(s, key);
    return u32(page) < u32(pages) ? keys.offset(page, kv_head, key % greater(PAGE, 1)) : -1;
  }

  // The last query is level with the last key.
  KW_INLINE Span keys_seen_by(const Sequence& s, int query) const {
    const int own = query + s.keys - s.queries;
    return {WINDOWED ? greater(own - window + 1, 0) : 0, CAUSAL ? lesser(own + 1, s.keys) : s.keys};
  }
  KW_INLINE Span queries_that_see(const Sequence& s, int key) const {
    const int own = key + s.queries - s.keys;
    return {CAUSAL ? greater(own, 0) : 0, WINDOWED ? lesser(own + window, s.queries) : s.queries};
  }

  // A product of query and key as the softmax takes it. `slope` is its derivative.
  template <class Real>
  struct Score {
    Real value, slope;
  };
  template <class Real>
  KW_INLINE Score<Real> score(Real product, const Sequence& s, int head, int query, int key) const {
    const Score<Real> hidden = {-infinity(), 0};
    if (query >= s.queries || !keys_seen_by(s, query).has(key)) return hidden;
    Score<Real> own = {product * scale, scale};
    if (CAPPED) {
      const Real bent = tanh(own.value / cap);
      own = {bent * cap, (1 - bent * bent) * scale};
    }
    const i64 at = masks.offset(s.index, head, query) + key;
    if (HAS_BIAS) own.value += to_float(static_cast<const Element*>(mask)[at]);
    return MASK == 2 && !static_cast<const u8*>(mask)[at] ? hidden : own;
  }

  // A sink joins the softmax's denominator, and has no value. Gives the share left to the keys.
  template <class Real>
  KW_INLINE Real add_sink(Real& lse, int head) const {
    if (!sinks || sinks[head] == -infinity()) return 1;
    const Real sink = sinks[head], earlier = lse;
    lse = fmax(lse, sink) + log1p(exp(-fabs(lse - sink)));
    return exp(earlier - lse);
  }
};

template <class Result, class Real>
struct OutputsOf {
  Result* o;
  Real* lse;  // or null
};

template <class Result, class Real>
struct GradientsOf {
  const Element *o, *d_o;
  const float* lse;
  Real* deltas;  // each query's o . d_o, laid out as the log-sum-exp is
  Result *d_q, *d_k, *d_v;
  Real* d_sinks;
};

// A key's weight, and the loss's gradient by its product with the query.
template <class Real>
struct Slopes {
  Real weight, d_product;
  KW_INLINE Slopes(General::Score<Real> score, Real lse, Real d_weight, Real delta)
      : weight(score.value == -infinity() ? 0 : exp(score.value - lse)),
        d_product(weight == 0 ? 0 : weight * (d_weight - delta) * score.slope) {}
};

template <class Result, class Real>
KW_INLINE Result narrowed(Real value) {
  if constexpr (is_same<Result, double>)
    return value;
  else
    return from_float<Result>(value);
}
