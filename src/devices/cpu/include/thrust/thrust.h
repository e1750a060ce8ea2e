// Thrust's containers, iterators and common algorithms, run on the host in order.
#pragma once
#define THRUST_VERSION 200800
#define THRUST_MAJOR_VERSION 2
#define THRUST_MINOR_VERSION 8
#define THRUST_SUBMINOR_VERSION 0
#include <algorithm>
#include <complex>
#include <iostream>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "../cuda/functional"

namespace thrust {

using ::cuda::maximum, ::cuda::minimum;
using std::advance, std::distance, std::iterator_traits, std::make_reverse_iterator,
    std::reverse_iterator, std::swap, std::min, std::max;
using std::get, std::make_pair, std::make_tuple, std::pair, std::tie, std::tuple,
    std::tuple_element, std::tuple_size;
using std::less, std::greater, std::less_equal, std::greater_equal, std::equal_to,
    std::not_equal_to;
using std::logical_and, std::logical_or, std::logical_not, std::not_fn, std::complex, std::abs,
    std::norm, std::conj;
using std::plus, std::minus, std::multiplies, std::divides, std::modulus, std::negate, std::bit_and,
    std::bit_or, std::bit_xor;
using system_error = std::runtime_error;
namespace system {
using thrust::system_error;
}
template <class A, class R>
struct unary_function {
  using argument_type = A;
  using result_type = R;
};
template <class A, class B, class R>
struct binary_function {
  using result_type = R;
};
template <class T = void>
struct identity {
  template <class V>
  V operator()(V value) const {
    return value;
  }
};
template <class T = void>
struct square {
  template <class V>
  V operator()(V value) const {
    return value * value;
  }
};

namespace random {
using default_random_engine = std::minstd_rand;
using std::minstd_rand, std::minstd_rand0, std::normal_distribution, std::uniform_int_distribution,
    std::uniform_real_distribution;
}  // namespace random
using namespace random;
template <class A, class B>
struct project2nd {
  B operator()(const A&, const B& b) const { return b; }
};

struct kw_policy {
  kw_policy on(cudaStream_t) const { return {}; }
};
constexpr kw_policy host, device, seq;
namespace cuda {
constexpr kw_policy par, par_nosync;
}

}  // namespace thrust

#include "iterators.h"

#include "algorithms.h"
#include "containers.h"
#include "placeholders.h"
