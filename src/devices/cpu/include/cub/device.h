// CUB's device-wide reductions and scans, done on the host.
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

// Older releases take a flag for debugging after the stream.
#define KW_CALL(NAME, ...)                                                                   \
  static cudaError_t NAME(void* storage, size_t& bytes, __VA_ARGS__, cudaStream_t = nullptr, \
                          bool = false)
#define KW_WORK(...) return kw_device_call(storage, bytes, [&] { __VA_ARGS__; })

template <class It>
using KwValue = typename std::iterator_traits<It>::value_type;
// An output's type, unless it takes any.
template <class Out, class In>
using KwResult = std::conditional_t<std::is_empty_v<KwValue<Out>> || std::is_void_v<KwValue<Out>>,
                                    KwValue<In>, KwValue<Out>>;

// Pairs combine first, which keeps a sum's error as small as a GPU's.
template <class T, class In, class Op>
T kw_tree(In in, size_t count, Op op) {
  return count == 1 ? T(in[0])
                    : T(op(kw_tree<T>(in, count / 2, op),
                           kw_tree<T>(in + count / 2, count - count / 2, op)));
}
template <class In, class Op, class T>
auto kw_reduce(In in, ptrdiff_t count, Op op, T first) {
  using Total = std::decay_t<decltype(op(first, in[0]))>;
  return count > 0 ? Total(op(first, kw_tree<Total>(in, count, op))) : Total(first);
}
template <class In, class Op>
KeyValuePair<int, KwValue<In>> kw_extreme(In in, ptrdiff_t count, Op op, KwValue<In> fallback) {
  KeyValuePair<int, KwValue<In>> best{1, fallback};
  for (int i = 0; i < count; ++i) best = i ? op(best, {i, in[i]}) : decltype(best){0, in[0]};
  return best;
}

// Calls `visit` with the number, start and length of each run of equal keys. Gives their count.
template <class In, class F, class Equal = Equality>
size_t kw_each_run(In keys, size_t count, F visit, Equal equal = {}) {
  size_t runs = 0;
  for (size_t start = 0, end = 1; start < count; ++end) {
    if (end < count && equal(keys[end - 1], keys[end])) continue;
    visit(runs++, start, end - start);
    start = end;
  }
  return runs;
}

#define KW_LIMITS std::numeric_limits<KwValue<In>>

struct DeviceReduce {
  template <class In, class Out, class Op, class T>
  KW_CALL(Reduce, In in, Out out, size_t count, Op op, T first) {
    KW_WORK(*out = kw_reduce(in, count, op, first));
  }
  template <class In, class Out, class Op, class F, class T>
  KW_CALL(TransformReduce, In in, Out out, size_t count, Op op, F map, T first) {
    return Reduce(storage, bytes, thrust::make_transform_iterator(in, map), out, count, op, first);
  }
  template <class In, class Out>
  KW_CALL(Sum, In in, Out out, size_t count) {
    return Reduce(storage, bytes, in, out, count, cub::Sum(), KwResult<Out, In>{});
  }
#define KW_EXTREME(NAME, FALLBACK)                                               \
  template <class In, class Out>                                                 \
  KW_CALL(NAME, In in, Out out, size_t count) {                                  \
    return Reduce(storage, bytes, in, out, count, cub::NAME(), FALLBACK);        \
  }                                                                              \
  template <class In, class Out>                                                 \
  KW_CALL(Arg##NAME, In in, Out out, size_t count) {                             \
    KW_WORK(*out = kw_extreme(in, count, cub::Arg##NAME(), FALLBACK));           \
  }                                                                              \
  template <class In, class Out, class Index, class = KwValue<Index>>            \
  KW_CALL(Arg##NAME, In in, Out out, Index index, size_t count) {                \
    KW_WORK(const auto best = kw_extreme(in, count, cub::Arg##NAME(), FALLBACK); \
            *out = best.value, *index = best.key);                               \
  }
  KW_EXTREME(Min, KW_LIMITS::max())
  KW_EXTREME(Max, KW_LIMITS::lowest())
#undef KW_EXTREME
  template <class Keys, class Unique, class In, class Out, class Runs, class Op>
  KW_CALL(ReduceByKey, Keys keys, Unique unique, In in, Out out, Runs runs, Op op, size_t count) {
    KW_WORK(*runs = kw_each_run(keys, count, [&](size_t run, size_t start, size_t length) {
              unique[run] = keys[start],
              out[run] = kw_tree<KwResult<Out, In>>(in + start, length, op);
            }));
  }
};

#define KW_SEGMENTS size_t segments, Begin begins, End ends
#define KW_EACH_SEGMENT(FUNCTION, ...)                   \
  KW_WORK(for (size_t i = 0; i < segments; ++i) out[i] = \
              FUNCTION(in + begins[i], ptrdiff_t(ends[i]) - begins[i], __VA_ARGS__))

struct DeviceSegmentedReduce {
  template <class In, class Out, class Begin, class End, class Op, class T>
  KW_CALL(Reduce, In in, Out out, KW_SEGMENTS, Op op, T first) {
    KW_EACH_SEGMENT(kw_reduce, op, first);
  }
#define KW_SEGMENTED(NAME, FUNCTION, ...)                \
  template <class In, class Out, class Begin, class End> \
  KW_CALL(NAME, In in, Out out, KW_SEGMENTS) {           \
    KW_EACH_SEGMENT(FUNCTION, cub::NAME(), __VA_ARGS__); \
  }
  KW_SEGMENTED(Sum, kw_reduce, KwResult<Out, In>{})
  KW_SEGMENTED(Min, kw_reduce, KW_LIMITS::max())
  KW_SEGMENTED(Max, kw_reduce, KW_LIMITS::lowest())
  KW_SEGMENTED(ArgMin, kw_extreme, KW_LIMITS::max())
  KW_SEGMENTED(ArgMax, kw_extreme, KW_LIMITS::lowest())
#undef KW_SEGMENTED
};
#undef KW_EACH_SEGMENT
#undef KW_LIMITS

template <class In, class Out, class Op>
void kw_inclusive_scan(In in, Out out, Op op, size_t count) {
  std::decay_t<decltype(op(in[0], in[0]))> total{};
  for (size_t i = 0; i < count; ++i) out[i] = total = i ? op(total, in[i]) : decltype(total)(in[0]);
}
template <class In, class Out, class Op, class T>
void kw_exclusive_scan(In in, Out out, Op op, T first, size_t count) {
  std::decay_t<decltype(op(first, in[0]))> total = first;
  for (size_t i = 0; i < count; ++i) out[i] = std::exchange(total, op(total, in[i]));
}

struct DeviceScan {
  template <class In, class Out, class Op>
  KW_CALL(InclusiveScan, In in, Out out, Op op, size_t count) {
    KW_WORK(kw_inclusive_scan(in, out, op, count));
  }
  template <class In, class Out, class Op, class T>
  KW_CALL(ExclusiveScan, In in, Out out, Op op, T first, size_t count) {
    KW_WORK(kw_exclusive_scan(in, out, op, first, count));
  }
  template <class In, class Out, class = KwValue<Out>>
  KW_CALL(InclusiveSum, In in, Out out, size_t count) {
    return InclusiveScan(storage, bytes, in, out, cub::Sum(), count);
  }
  template <class In, class Out, class = KwValue<Out>>
  KW_CALL(ExclusiveSum, In in, Out out, size_t count) {
    return ExclusiveScan(storage, bytes, in, out, cub::Sum(), KwValue<In>{}, count);
  }
  template <class Data>
  KW_CALL(InclusiveSum, Data data, size_t count) {
    return InclusiveSum(storage, bytes, data, data, count);
  }
  template <class Data>
  KW_CALL(ExclusiveSum, Data data, size_t count) {
    return ExclusiveSum(storage, bytes, data, data, count);
  }
  template <class Keys, class In, class Out, class Op, class Equal = Equality>
  KW_CALL(InclusiveScanByKey, Keys keys, In in, Out out, Op op, size_t count, Equal equal = {}) {
    const auto scan = [&](size_t, size_t start, size_t length) {
      kw_inclusive_scan(in + start, out + start, op, length);
    };
    KW_WORK(kw_each_run(keys, count, scan, equal));
  }
  template <class Keys, class In, class Out, class Op, class T, class Equal = Equality>
  KW_CALL(ExclusiveScanByKey, Keys keys, In in, Out out, Op op, T first, size_t count,
          Equal equal = {}) {
    const auto scan = [&](size_t, size_t start, size_t length) {
      kw_exclusive_scan(in + start, out + start, op, first, length);
    };
    KW_WORK(kw_each_run(keys, count, scan, equal));
  }
  template <class Keys, class In, class Out, class Equal = Equality>
  KW_CALL(InclusiveSumByKey, Keys keys, In in, Out out, size_t count, Equal equal = {}) {
    return InclusiveScanByKey(storage, bytes, keys, in, out, cub::Sum(), count, equal);
  }
  template <class Keys, class In, class Out, class Equal = Equality>
  KW_CALL(ExclusiveSumByKey, Keys keys, In in, Out out, size_t count, Equal equal = {}) {
    return ExclusiveScanByKey(storage, bytes, keys, in, out, cub::Sum(), KwValue<In>{}, count,
                              equal);
  }
};

}  // namespace cub
