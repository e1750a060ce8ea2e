// Decoding splits a row's keys into parts, which are joined afterwards. Beside those of
// problem.cuh, the defines are (see decode.ts):
//   PAGE            tokens to a page of the cache; 0 where there is none
//   PREFIX_SPLITS   how many further parts a shared prefix makes; 0 where none is looked for
//   WINDOWED, CAPPED, HAS_SINKS   whether `window`, `cap` and `sinks` apply
#pragma once
#include "warp_tiles.cuh"

constexpr int TEAM = DIM / 4;  // threads that span a head, while parts are joined

struct Parts {
  // [batch, heads, seq, count()], and a head of values for each. Null where there is one part.
  float* outputs;
  float2* masses;  // each part's top and sum
  int splits;
  // K and V are then pages, and `keys.batch` is the step between them.
  const int* table;
  int table_width, pages;
  // For each sequence: the keys of its shared prefix, and how many from it on share them.
  int2* prefixes;
  const float* sinks;
  int window;
  float cap;

  KW_INLINE int count() const { return splits + PREFIX_SPLITS; }
  KW_INLINE int prefix_of(int batch) const { return PREFIX_SPLITS ? prefixes[batch].x : 0; }

  KW_INLINE int page_of(int batch, int key) const {
    return PAGE ? table[i64(batch) * table_width + key / greater(PAGE, 1)] : batch;
  }
  // Negative for a page that does not exist, which reads as zeros.
  KW_INLINE i64 key_at(const Problem& p, int page, int kv_head, int key) const {
    if (!PAGE) return p.keys.offset(page, kv_head, key);
    return u32(page) < u32(pages) ? p.keys.offset(page, kv_head, key % greater(PAGE, 1)) : -1;
  }

  // The first key of the window of a query, the last of which is level with the last key.
  KW_INLINE int first_seen(const Problem& p, int query, int length) const {
    return WINDOWED ? greater(length - p.seq + query + 1 - window, 0) : 0;
  }

  template <int COUNT>
  KW_INLINE void bend(const Problem& p, float (&scores)[COUNT]) const {
#pragma unroll
    for (int i = 0; i < (CAPPED ? COUNT : 0); ++i) scores[i] = tanhf(scores[i] * p.scale / cap);
  }
  // What takes a bent score to a base-2 exponent.
  KW_INLINE float scale_log2(const Problem& p) const { return (CAPPED ? cap : p.scale) * LOG2E; }
};

// Four columns of a row, over the parts added so far. Each weighs exp(its top - the whole's).
// Top and sum stay apart, because a huge top would swallow the sum's logarithm.
struct Joined {
  float4 output = {};
  float top = LOWEST_FLOAT, sum = 0;

  KW_INLINE void add(const float4& other, float2 mass) {
    const float other_top = mass.x, other_sum = mass.y;
    const float next = fmaxf(top, other_top), keep = __expf(top - next),
                weight = __expf(other_top - next);
    output = {output.x * keep + other.x * weight, output.y * keep + other.y * weight,
              output.z * keep + other.z * weight, output.w * keep + other.w * weight};
    sum = sum * keep + other_sum * weight;
    top = next;
  }
  KW_INLINE float lse() const { return top + __logf(sum); }
  KW_INLINE float4 normalised() const {
    const float inverse = sum == 0 ? 0 : __fdividef(1.0f, sum);
    return {output.x * inverse, output.y * inverse, output.z * inverse, output.w * inverse};
  }
  KW_INLINE void store(const Problem& p, const Parts& parts, int batch, int head, int query,
                       int column) {
    if (HAS_SINKS) add({}, {parts.sinks[head], 1});
    const float4 o = normalised();
    reinterpret_cast<uint2*>(p.o + p.queries.offset(batch, head, query))[column] = {
        pack2<Element>(o.x, o.y), pack2<Element>(o.z, o.w)};
    if (column == 0) p.store_lse(batch, head, query, lse());
  }
};
