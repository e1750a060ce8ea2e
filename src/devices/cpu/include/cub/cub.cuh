// CUB's warp, block and device primitives. They keep their contracts, but they combine values in
// order, so float sums round otherwise than on a GPU.
#pragma once
#define CUB_VERSION 200800
#include <algorithm>
#include <iostream>
#include <iterator>
#include <limits>
#include <numeric>
#include <vector>

#include "../cuda/functional"
#include "../kw_cpu/collectives.h"
#include "../thrust/iterators.h"

#define CubDebug(CALL) cudaError_t(CALL)
#define CUB_MIN(A, B) ((B) < (A) ? (B) : (A))
#define CUB_MAX(A, B) ((B) > (A) ? (B) : (A))
#define CUB_RUNTIME_FUNCTION
#define CubDebugExit(CALL) (cudaError_t(CALL) ? exit(1) : void())

namespace cub {

struct NullType {};
using Sum = std::plus<>;
using Equality = std::equal_to<>;
using Inequality = std::not_equal_to<>;
using Difference = std::minus<>;
using Max = cuda::maximum<>;
using Min = cuda::minimum<>;

template <class K, class V>
struct KeyValuePair {
  K key;
  V value;
  KeyValuePair() = default;
  KeyValuePair(K key, V value) : key(key), value(value) {}
};
struct ArgMax {
  template <class P>
  P operator()(const P& a, const P& b) const {
    return b.value > a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};
struct ArgMin {
  template <class P>
  P operator()(const P& a, const P& b) const {
    return b.value < a.value || (b.value == a.value && b.key < a.key) ? b : a;
  }
};

inline unsigned LaneId() { return kw_cpu::lane(); }

struct KwCollective {
  struct TempStorage {
    unsigned kw_turn;
  };
  TempStorage* kw_storage = nullptr;
  KwCollective() = default;
  KwCollective(TempStorage& storage) : kw_storage(&storage) {}
};

}  // namespace cub

#include "block.h"
#include "block_neighbours.h"
#include "utilities.h"
#include "warp.h"

#include "device.h"
#include "device_selections.h"
#include "device_sorts.h"
#undef KW_CALL
#undef KW_WORK
#undef KW_SEGMENTS
