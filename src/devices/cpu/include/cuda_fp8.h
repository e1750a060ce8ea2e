// The 8-bit floating-point types e4m3 and e5m2, alone and packed by two and four.
#pragma once
#define __CUDA_FP8_TYPES_EXIST__
#include "cuda_bf16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

namespace kw_cpu {
constexpr Format format_of(__nv_fp8_interpretation_t kind) {
  return kind == __NV_E4M3 ? Format::E4M3 : Format::E5M2;
}
}  // namespace kw_cpu

#define KW_HOW __nv_saturation_t saturation, __nv_fp8_interpretation_t kind
inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(double x, KW_HOW) {
  return kw_cpu::encode(x, kw_cpu::format_of(kind), kw_cpu::NEAREST, saturation == __NV_SATFINITE);
}
inline __nv_fp8x2_storage_t __nv_cvt_double2_to_fp8x2(double2 a, KW_HOW) {
  return __nv_cvt_double_to_fp8(a.x, saturation, kind) |
         __nv_cvt_double_to_fp8(a.y, saturation, kind) << 8;
}
#define KW_TO_FP8(NAME, ONE, TWO, WIDEN)                                                    \
  inline __nv_fp8_storage_t __nv_cvt_##NAME##_to_fp8(ONE a, KW_HOW) {                       \
    return __nv_cvt_double_to_fp8(WIDEN(a), saturation, kind);                              \
  }                                                                                         \
  inline __nv_fp8x2_storage_t __nv_cvt_##NAME##2_to_fp8x2(TWO a, KW_HOW) {                  \
    return __nv_cvt_double2_to_fp8x2({WIDEN(ONE{a.x}), WIDEN(ONE{a.y})}, saturation, kind); \
  }
KW_TO_FP8(float, float, float2, double)
KW_TO_FP8(halfraw, __half_raw, __half2_raw, __half2float)
KW_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat162_raw, __bfloat162float)
#undef KW_TO_FP8
#undef KW_HOW

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t bits, __nv_fp8_interpretation_t kind) {
  return {__double2half(kw_cpu::decode(bits, kw_cpu::format_of(kind))).__x};
}
inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t bits,
                                              __nv_fp8_interpretation_t kind) {
  return {__nv_cvt_fp8_to_halfraw(bits, kind).x, __nv_cvt_fp8_to_halfraw(bits >> 8, kind).x};
}

#define KW_FP8(NAME, KIND)                                                                      \
  struct __nv_fp8_##NAME {                                                                      \
    __nv_fp8_storage_t __x;                                                                     \
    using KwNarrow = void;                                                                      \
    __nv_fp8_##NAME() = default;                                                                \
    template <class V, class = std::enable_if_t<std::is_arithmetic_v<V>>>                       \
    KW_THIN explicit __nv_fp8_##NAME(V value)                                                   \
        : __x(__nv_cvt_double_to_fp8(value, __NV_SATFINITE, KIND)) {}                           \
    KW_THIN explicit __nv_fp8_##NAME(__half value) : __nv_fp8_##NAME(__half2float(value)) {}    \
    KW_THIN explicit __nv_fp8_##NAME(__nv_bfloat16 value)                                       \
        : __nv_fp8_##NAME(__bfloat162float(value)) {}                                           \
    template <class V, class = std::enable_if_t<std::is_arithmetic_v<V>>>                       \
    KW_THIN explicit operator V() const {                                                       \
      const float value = kw_cpu::decode(__x, kw_cpu::format_of(KIND));                         \
      if constexpr (std::is_floating_point_v<V> || std::is_same_v<V, bool>)                     \
        return value;                                                                           \
      else                                                                                      \
        return kw_cpu::to_integer<V>(value, kw_cpu::TOWARD_ZERO);                               \
    }                                                                                           \
  };                                                                                            \
  struct __nv_fp8x2_##NAME {                                                                    \
    __nv_fp8x2_storage_t __x;                                                                   \
    __nv_fp8x2_##NAME() = default;                                                              \
    template <class V, class = decltype(V::y)>                                                  \
    KW_THIN explicit __nv_fp8x2_##NAME(V a)                                                     \
        : __x(__nv_fp8_##NAME(a.x).__x | __nv_fp8_##NAME(a.y).__x << 8) {}                      \
    KW_THIN explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, KIND); } \
    KW_THIN explicit operator float2() const {                                                  \
      return __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, KIND));                             \
    }                                                                                           \
  };                                                                                            \
  struct __nv_fp8x4_##NAME {                                                                    \
    __nv_fp8x4_storage_t __x;                                                                   \
    __nv_fp8x4_##NAME() = default;                                                              \
    template <class V>                                                                          \
    KW_THIN __nv_fp8x4_##NAME(V low, V high)                                                    \
        : __x(__nv_fp8x2_##NAME(low).__x | unsigned(__nv_fp8x2_##NAME(high).__x) << 16) {}      \
    template <class V, class = decltype(V::w)>                                                  \
    KW_THIN explicit __nv_fp8x4_##NAME(V a)                                                     \
        : __nv_fp8x4_##NAME(double2{a.x, a.y}, double2{a.z, a.w}) {}                            \
    KW_THIN explicit operator float4() const {                                                  \
      const float2 low = __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x, KIND));                 \
      const float2 high = __half22float2(__nv_cvt_fp8x2_to_halfraw2(__x >> 16, KIND));          \
      return {low.x, low.y, high.x, high.y};                                                    \
    }                                                                                           \
  };
KW_FP8(e4m3, __NV_E4M3)
KW_FP8(e5m2, __NV_E5M2)
#undef KW_FP8
