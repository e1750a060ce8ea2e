// CUB's primitives for a warp, or for each run of WIDTH lanes in one.
#pragma once

namespace cub {

template <int WIDTH>
unsigned kw_own_lanes() {
  return ~0u >> (32 - WIDTH) << kw_cpu::lane() / WIDTH * WIDTH;
}

template <int WIDTH, class T>
KW_THIN T ShuffleIndex(T value, int source, unsigned mask) {
  return kw_cpu::shuffled(mask, value, kw_cpu::lane_at(source, WIDTH));
}

template <int WIDTH, class T>
KW_THIN T ShuffleUp(T value, int by, int first, unsigned mask) {
  const int lane = kw_cpu::lane();
  return kw_cpu::shuffled(mask, value, lane % WIDTH - by < first ? lane : lane - by);
}
template <int WIDTH, class T>
KW_THIN T ShuffleDown(T value, int by, int last, unsigned mask) {
  const int lane = kw_cpu::lane();
  return kw_cpu::shuffled(mask, value, lane % WIDTH + by > last ? lane : lane + by);
}

template <class T, int WIDTH = 32, int = 0>
struct WarpReduce : KwCollective {
  using KwCollective::KwCollective;
  // As in CUB, only the first lane gets the result.
  template <class Op>
  KW_THIN T Reduce(T value, Op op, int valid = WIDTH) {
    return kw_cpu::fold_lanes(kw_own_lanes<WIDTH>(), value, kw_cpu::lane() % WIDTH ? 0 : valid, op,
                              value);
  }
  KW_THIN T Sum(T value, int valid = WIDTH) { return Reduce(value, cub::Sum(), valid); }
  KW_THIN T Max(T value, int valid = WIDTH) { return Reduce(value, cub::Max(), valid); }
  KW_THIN T Min(T value, int valid = WIDTH) { return Reduce(value, cub::Min(), valid); }
};

template <class T, int WIDTH = 32, int = 0>
struct WarpScan : KwCollective {
  using KwCollective::KwCollective;
  template <class Op>
  KW_THIN T kw_fold(T value, int count, Op op) {
    return kw_cpu::fold_lanes(kw_own_lanes<WIDTH>(), value, count, op, T{});
  }
  template <class Op>
  KW_THIN void InclusiveScan(T value, T& result, Op op) {
    result = kw_fold(value, kw_cpu::lane() % WIDTH + 1, op);
  }
  template <class Op>
  KW_THIN void ExclusiveScan(T value, T& result, Op op) {
    result = kw_fold(value, kw_cpu::lane() % WIDTH, op);
  }
  template <class Op>
  KW_THIN void InclusiveScan(T value, T& result, Op op, T& total) {
    InclusiveScan(value, result, op), total = kw_fold(value, WIDTH, op);
  }
  template <class Op>
  KW_THIN void ExclusiveScan(T value, T& result, T first, Op op) {
    ExclusiveScan(value, result, op);
    result = kw_cpu::lane() % WIDTH ? T(op(first, result)) : first;
  }
  template <class... Total>
  KW_THIN void InclusiveSum(T value, T& result, Total&... total) {
    InclusiveScan(value, result, cub::Sum(), total...);
  }
  KW_THIN void ExclusiveSum(T value, T& result) { ExclusiveScan(value, result, cub::Sum()); }
  KW_THIN void ExclusiveSum(T value, T& result, T& total) {
    ExclusiveSum(value, result), total = kw_fold(value, WIDTH, cub::Sum());
  }
  KW_THIN T Broadcast(T value, unsigned source) {
    return ShuffleIndex<WIDTH>(value, source, kw_own_lanes<WIDTH>());
  }
};

enum WarpLoadAlgorithm {
  WARP_LOAD_DIRECT,
  WARP_LOAD_STRIPED,
  WARP_LOAD_VECTORIZE,
  WARP_LOAD_TRANSPOSE
};
enum WarpStoreAlgorithm {
  WARP_STORE_DIRECT,
  WARP_STORE_STRIPED,
  WARP_STORE_VECTORIZE,
  WARP_STORE_TRANSPOSE
};
template <class T, int ITEMS, WarpLoadAlgorithm HOW = WARP_LOAD_DIRECT, int WIDTH = 32>
using WarpLoad = KwTransfer<T, WIDTH, ITEMS, HOW == WARP_LOAD_STRIPED, false>;
template <class T, int ITEMS, WarpStoreAlgorithm HOW = WARP_STORE_DIRECT, int WIDTH = 32>
using WarpStore = KwTransfer<T, WIDTH, ITEMS, HOW == WARP_STORE_STRIPED, false>;

}  // namespace cub
