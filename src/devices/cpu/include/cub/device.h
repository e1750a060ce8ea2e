// CUB's commonest device-wide calls, done on the host.
#pragma once

namespace cub {

// The first call, without storage, only asks how much is needed.
template <class F>
cudaError_t kw_device_call(void* storage, size_t& bytes, F work) {
  const kw_cpu::LibraryCall call;
  if (storage)
    work();
  else
    bytes = 1;
  return kw_cpu::status();
}

#define KW_CALL(NAME, ...)                                                           \
  static cudaError_t NAME(void* storage, size_t& bytes, In in, Out out, __VA_ARGS__, \
                          cudaStream_t = nullptr)
#define KW_VALUE std::decay_t<decltype(out[0])>

struct DeviceReduce {
  template <class T, class In, class Op>
  static T kw_tree(In in, size_t count, Op op) {
    return count == 1 ? T(in[0])
                      : T(op(kw_tree<T>(in, count / 2, op),
                             kw_tree<T>(in + count / 2, count - count / 2, op)));
  }
  template <class In, class Out, class Op, class T>
  KW_CALL(Reduce, size_t count, Op op, T first) {
    return kw_device_call(storage, bytes,
                          [&] { out[0] = count ? op(first, kw_tree<T>(in, count, op)) : first; });
  }
  template <class In, class Out>
  KW_CALL(Sum, size_t count) {
    return Reduce(storage, bytes, in, out, count, cub::Sum(), KW_VALUE{});
  }
  template <class In, class Out>
  KW_CALL(Min, size_t count) {
    return Reduce(storage, bytes, in, out, count, cub::Min(), std::numeric_limits<KW_VALUE>::max());
  }
  template <class In, class Out>
  KW_CALL(Max, size_t count) {
    return Reduce(storage, bytes, in, out, count, cub::Max(),
                  std::numeric_limits<KW_VALUE>::lowest());
  }
};

struct DeviceScan {
  template <class In, class Out, class Op>
  KW_CALL(InclusiveScan, Op op, size_t count) {
    return kw_device_call(storage, bytes, [&] { std::partial_sum(in, in + count, out, op); });
  }
  template <class In, class Out, class Op, class T>
  KW_CALL(ExclusiveScan, Op op, T first, size_t count) {
    return kw_device_call(storage, bytes, [&] {
      for (size_t i = 0; i < count; ++i) out[i] = std::exchange(first, op(first, in[i]));
    });
  }
  template <class In, class Out>
  KW_CALL(InclusiveSum, size_t count) {
    return InclusiveScan(storage, bytes, in, out, cub::Sum(), count);
  }
  template <class In, class Out>
  KW_CALL(ExclusiveSum, size_t count) {
    return ExclusiveScan(storage, bytes, in, out, cub::Sum(), KW_VALUE{}, count);
  }
};

struct DeviceRadixSort {
  template <class K, class V>
  static void kw_sort(const K* in, K* out, const V* values, V* sorted, size_t count,
                      KwRadixOrder<K> less) {
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](size_t a, size_t b) { return less(in[a], in[b]); });
    for (size_t i = 0; i < count; ++i) out[i] = in[order[i]];
    for (size_t i = 0; values && i < count; ++i) sorted[i] = values[order[i]];
  }
#define KW_SORTS(SUFFIX, DESCENDING)                                                              \
  template <class In, class Out, class V>                                                         \
  KW_CALL(SortPairs##SUFFIX, const V* values, V* sorted, size_t count, int begin = 0,             \
          int end = 8 * sizeof(*Out())) {                                                         \
    return kw_device_call(storage, bytes, [&] {                                                   \
      kw_sort<KW_VALUE>(in, out, values, sorted, count, {begin, end, DESCENDING});                \
    });                                                                                           \
  }                                                                                               \
  template <class In, class Out>                                                                  \
  KW_CALL(SortKeys##SUFFIX, size_t count, int begin = 0, int end = 8 * sizeof(*Out())) {          \
    return SortPairs##SUFFIX(storage, bytes, in, out, (int*)nullptr, (int*)nullptr, count, begin, \
                             end);                                                                \
  }
  KW_SORTS(, false)
  KW_SORTS(Descending, true)
#undef KW_SORTS
};

#undef KW_CALL
#undef KW_VALUE

}  // namespace cub
