// Stands in for PyTorch's 8-bit floats. As there, a value too large for e4m3 becomes NaN.
#pragma once
#include <cuda_fp8.h>

#include "torch.h"

#define KW_FLOAT8(T, FORM, GREATEST)                                                  \
  namespace c10 {                                                                     \
  struct alignas(1) T {                                                               \
    unsigned char x;                                                                  \
    struct from_bits_t {};                                                            \
    static constexpr KW_BOTH                                                          \
    from_bits_t from_bits() { return {}; }                                            \
    constexpr KW_BOTH                                                                 \
    T(unsigned char bits, from_bits_t) : x(bits) {}                                   \
    T() = default;                                                                    \
    KW_BOTH                                                                           \
    T(float value) : x(__nv_cvt_float_to_fp8(value, __NV_NOSAT, FORM)) {}             \
    KW_BOTH                                                                           \
    operator float() const { return __half2float(__nv_cvt_fp8_to_halfraw(x, FORM)); } \
  };                                                                                  \
  }                                                                                   \
  KW_ELEMENT(T)                                                                       \
  KW_LIMITS(T, GREATEST)

#ifdef __CUDACC_RTC__
#define KW_ELEMENT(T)
#else
#define KW_ELEMENT(T)                         \
  template <>                                 \
  struct c10::KwElement<c10::ScalarType::T> { \
    using Type = c10::T;                      \
  };
#endif
#ifndef KW_STD
#define KW_LIMITS(T, GREATEST)
#else
#define KW_LIMITS(T, GREATEST)                        \
  template <>                                         \
  struct KW_STD::numeric_limits<c10::T> {             \
    static constexpr KW_BOTH                          \
    c10::T max() { return {GREATEST, {}}; }           \
    static constexpr KW_BOTH                          \
    c10::T lowest() { return {0x80 + GREATEST, {}}; } \
  };
#endif

KW_FLOAT8(Float8_e4m3fn, __NV_E4M3, 0x7e)
KW_FLOAT8(Float8_e5m2, __NV_E5M2, 0x7b)
#undef KW_FLOAT8
#undef KW_ELEMENT
#undef KW_LIMITS
