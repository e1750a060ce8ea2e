// CUB's warp, block and commonest device primitives. They keep their contracts and need no
// temporary storage, and they combine values in order, so float sums round otherwise than on a GPU.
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

#define CubDebugExit(CALL) (cudaError_t(CALL) ? exit(1) : void())

namespace cub {

struct NullType {};
using Sum = std::plus<>;
using Equality = std::equal_to<>;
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
    char unused;
  };
  KwCollective() = default;
  KwCollective(TempStorage&) {}
};

}  // namespace cub

#include "block.h"
#include "device.h"
#include "warp.h"
