// Stands in for the part of the standard library that kernels use, where NVRTC is the only
// compiler. The mathematics is NVRTC's own, and the templates are libcu++'s.
#pragma once
#include "nvrtc_basics.h"

#if __has_include(<cuda/std/limits>)
#include <cuda/std/limits>
#include <cuda/std/type_traits>
#include <cuda/std/utility>
namespace std {
using namespace ::cuda::std;
}
// Where a template of the library is specialised.
#define KW_STD cuda::std
#endif
// From 13 on, NVRTC has no device runtime built in. The toolkit's needs its crt folder.
#if __CUDACC_VER_MAJOR__ >= 13 && __has_include(<crt/host_defines.h>)
#include <cuda_device_runtime_api.h>
#endif

typedef unsigned short ushort;
typedef unsigned long ulong;
typedef int64_t ssize_t;

#define __extension__
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.220446049250313e-16
#define HUGE_VALF INFINITY
#define HUGE_VAL double(INFINITY)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880

namespace std {
using ::abs, ::acos, ::acosh, ::asin, ::asinh, ::atan, ::atan2, ::atanh, ::cbrt, ::ceil, ::copysign,
    ::cos, ::cosh, ::erf, ::erfc, ::exp, ::exp2, ::expm1, ::fabs, ::fdim, ::floor, ::fma, ::fmax,
    ::fmin, ::fmod, ::frexp, ::hypot, ::isfinite, ::isinf, ::isnan, ::ldexp, ::lgamma, ::llrint,
    ::llround, ::log, ::log10, ::log1p, ::log2, ::lrint, ::lround, ::modf, ::nearbyint, ::nextafter,
    ::pow, ::remainder, ::rint, ::round, ::scalbn, ::signbit, ::sin, ::sinh, ::sqrt, ::tan, ::tanh,
    ::tgamma, ::trunc;
using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t;
using ::memcpy, ::memset, ::printf, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;

#define KW_CHOICE(NAME, TAKES_SECOND)                                \
  template <class T>                                                 \
  constexpr const T& NAME(const T& a, const T& b) {                  \
    return TAKES_SECOND ? b : a;                                     \
  }                                                                  \
  template <class T>                                                 \
  constexpr T NAME(initializer_list<T> values) {                     \
    T chosen = *values.begin();                                      \
    for (const T& value : values) chosen = std::NAME(chosen, value); \
    return chosen;                                                   \
  }
KW_CHOICE(min, b < a)
KW_CHOICE(max, a < b)
#undef KW_CHOICE
template <class T>
constexpr const T& clamp(const T& value, const T& low, const T& high) {
  return value < low ? low : high < value ? high : value;
}

// Host code opens these with `using namespace`.
namespace chrono {}
namespace chrono_literals {}
namespace literals {}
namespace placeholders {}
}  // namespace std
