// CUB's device-wide sorts, done on the host. All are stable.
#pragma once

namespace cub {

template <class T>
struct DoubleBuffer {
  T* d_buffers[2] = {};
  int selector = 0;
  DoubleBuffer() = default;
  DoubleBuffer(T* current, T* alternate) : d_buffers{current, alternate} {}
  T* Current() const { return d_buffers[selector]; }
  T* Alternate() const { return d_buffers[selector ^ 1]; }
};

// The places [begin, end) of `from`, in the order of `keys`. `from` and `to` may be the same.
template <class Keys, class From, class To, class Less>
void kw_sort_by(Keys keys, From from, To to, ptrdiff_t begin, ptrdiff_t end, Less less) {
  std::vector<ptrdiff_t> order(std::max<ptrdiff_t>(end - begin, 0));
  std::iota(order.begin(), order.end(), begin);
  std::stable_sort(order.begin(), order.end(),
                   [&](ptrdiff_t a, ptrdiff_t b) { return less(keys[a], keys[b]); });
  std::vector<KwValue<From>> sorted;
  for (const ptrdiff_t place : order) sorted.push_back(from[place]);
  std::copy(sorted.begin(), sorted.end(), to + begin);
}

template <class K, class V, class Begin, class End>
void kw_sort_segments(const K* in, K* out, const V* values, V* sorted, size_t segments,
                      Begin begins, End ends, KwRadixOrder<K> less) {
  for (size_t i = 0; i < segments; ++i) {
    if (values) kw_sort_by(in, values, sorted, begins[i], ends[i], less);
    kw_sort_by(in, in, out, begins[i], ends[i], less);
  }
}

// The four forms of one sort. WHERE declares what says which items are sorted, and SEGMENTS makes
// that a count, begins and ends. A result in double buffers may be in either, so here it changes
// sides, which shows a program that does not ask.
#define KW_SORTS(PREFIX, SUFFIX, DESCENDING, WHERE, SEGMENTS, ...)                         \
  template <class K, class V __VA_ARGS__>                                                  \
  KW_CALL(PREFIX##Pairs##SUFFIX, const K* in, K* out, const V* values, V* sorted, WHERE) { \
    KW_WORK(kw_sort_segments(in, out, values, sorted, SEGMENTS(DESCENDING)));              \
  }                                                                                        \
  template <class K __VA_ARGS__>                                                           \
  KW_CALL(PREFIX##Keys##SUFFIX, const K* in, K* out, WHERE) {                              \
    KW_WORK(kw_sort_segments<K, int>(in, out, nullptr, nullptr, SEGMENTS(DESCENDING)));    \
  }                                                                                        \
  template <class K, class V __VA_ARGS__>                                                  \
  KW_CALL(PREFIX##Pairs##SUFFIX, DoubleBuffer<K>& keys, DoubleBuffer<V>& values, WHERE) {  \
    KW_WORK(kw_sort_segments(keys.Current(), keys.Alternate(), values.Current(),           \
                             values.Alternate(), SEGMENTS(DESCENDING));                    \
            keys.selector ^= 1, values.selector ^= 1);                                     \
  }                                                                                        \
  template <class K __VA_ARGS__>                                                           \
  KW_CALL(PREFIX##Keys##SUFFIX, DoubleBuffer<K>& keys, WHERE) {                            \
    KW_WORK(kw_sort_segments<K, int>(keys.Current(), keys.Alternate(), nullptr, nullptr,   \
                                     SEGMENTS(DESCENDING));                                \
            keys.selector ^= 1);                                                           \
  }
#define KW_BITS int begin = 0, int end = 8 * sizeof(K)

struct DeviceRadixSort {
#define KW_WHERE size_t count, KW_BITS
#define KW_WHOLE(DESCENDING) \
  1, thrust::make_constant_iterator(0), &count, { begin, end, DESCENDING }
  KW_SORTS(Sort, , false, KW_WHERE, KW_WHOLE)
  KW_SORTS(Sort, Descending, true, KW_WHERE, KW_WHOLE)
#undef KW_WHERE
#undef KW_WHOLE
};

struct DeviceSegmentedRadixSort {
#define KW_WHERE size_t, KW_SEGMENTS, KW_BITS
#define KW_PARTS(DESCENDING) \
  segments, begins, ends, { begin, end, DESCENDING }
  KW_SORTS(Sort, , false, KW_WHERE, KW_PARTS, , class Begin, class End)
  KW_SORTS(Sort, Descending, true, KW_WHERE, KW_PARTS, , class Begin, class End)
#undef KW_WHERE
#undef KW_PARTS
};

struct DeviceSegmentedSort {
#define KW_WHERE size_t, KW_SEGMENTS
#define KW_PARTS(DESCENDING) \
  segments, begins, ends, { 0, 8 * sizeof(K), DESCENDING }
  KW_SORTS(Sort, , false, KW_WHERE, KW_PARTS, , class Begin, class End)
  KW_SORTS(Sort, Descending, true, KW_WHERE, KW_PARTS, , class Begin, class End)
  KW_SORTS(StableSort, , false, KW_WHERE, KW_PARTS, , class Begin, class End)
  KW_SORTS(StableSort, Descending, true, KW_WHERE, KW_PARTS, , class Begin, class End)
#undef KW_WHERE
#undef KW_PARTS
};
#undef KW_BITS
#undef KW_SORTS

struct DeviceMergeSort {
#define KW_SORTS(PREFIX)                                                      \
  template <class In, class Out, class Less>                                  \
  KW_CALL(PREFIX##KeysCopy, In in, Out out, size_t count, Less less) {        \
    KW_WORK(kw_sort_by(in, in, out, 0, count, less));                         \
  }                                                                           \
  template <class K, class Less>                                              \
  KW_CALL(PREFIX##Keys, K keys, size_t count, Less less) {                    \
    KW_WORK(kw_sort_by(keys, keys, keys, 0, count, less));                    \
  }                                                                           \
  template <class Keys, class Values, class Less>                             \
  KW_CALL(PREFIX##Pairs, Keys keys, Values values, size_t count, Less less) { \
    KW_WORK(kw_sort_by(keys, values, values, 0, count, less);                 \
            kw_sort_by(keys, keys, keys, 0, count, less));                    \
  }
  KW_SORTS(Sort)
  KW_SORTS(StableSort)
#undef KW_SORTS
};

}  // namespace cub
