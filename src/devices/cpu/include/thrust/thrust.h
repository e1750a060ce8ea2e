// Thrust's containers, iterators and common algorithms, run on the host in order.
#pragma once
#define THRUST_VERSION 200800
#define THRUST_MAJOR_VERSION 2
#define THRUST_MINOR_VERSION 8
#define THRUST_SUBMINOR_VERSION 0
#define THRUST_PATCH_NUMBER 0
// Programs count on the standard headers that the real one brings.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <complex>
#include <iostream>
#include <iterator>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <system_error>
#include <tuple>
#include <vector>

#include "../cuda/functional"

namespace thrust {

using ::cuda::maximum, ::cuda::minimum;
using std::advance, std::distance, std::iterator_traits, std::make_reverse_iterator,
    std::reverse_iterator, std::swap, std::min, std::max;
using std::less, std::greater, std::less_equal, std::greater_equal, std::equal_to,
    std::not_equal_to;
using std::logical_and, std::logical_or, std::logical_not, std::not_fn, std::complex, std::abs,
    std::norm, std::conj;
using std::plus, std::minus, std::multiplies, std::divides, std::modulus, std::negate, std::bit_and,
    std::bit_or, std::bit_xor;
using std::polar, std::arg, std::exp, std::log, std::pow, std::sqrt, std::sin, std::cos, std::tan,
    std::sinh, std::cosh, std::tanh, std::log10, std::real, std::imag;
namespace system {
using std::error_code, std::system_error;
inline const std::error_category& cuda_category() {
  static const struct : std::error_category {
    const char* name() const noexcept override { return "cuda"; }
    std::string message(int code) const override {
      return std::string(cudaGetErrorName(cudaError_t(code))) + ": " +
             cudaGetErrorString(cudaError_t(code));
    }
  } category;
  return category;
}
}  // namespace system
using system::cuda_category, system::error_code, system::system_error;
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

template <class A, class B>
struct project1st {
  A operator()(const A& a, const B&) const { return a; }
};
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
#include "fronts.h"
#include "placeholders.h"
#include "engines.h"
