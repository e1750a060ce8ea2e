// The 6-bit floating-point types e2m3 and e3m2. Each value takes a byte.
#pragma once
#define __CUDA_FP6_TYPES_EXIST__
#include "cuda_fp8.h"

typedef unsigned char __nv_fp6_storage_t;
typedef unsigned short __nv_fp6x2_storage_t;
typedef unsigned __nv_fp6x4_storage_t;
enum __nv_fp6_interpretation_t { __NV_E2M3, __NV_E3M2 };

namespace kw_cpu {
constexpr Format format_of(__nv_fp6_interpretation_t kind) {
  return kind == __NV_E2M3 ? Format::E2M3 : Format::E3M2;
}
}  // namespace kw_cpu

inline __nv_fp6_storage_t __nv_cvt_double_to_fp6(double x, __nv_fp6_interpretation_t kind,
                                                 cudaRoundMode rounding) {
  return kw_cpu::encode(x, kw_cpu::format_of(kind), kw_cpu::rounding_of(rounding), true);
}
KW_TINY_CONVERSIONS(fp6, bfloat16raw2, 8, __nv_fp6_interpretation_t, cudaRoundMode)
KW_TINY_TO_HALF(fp6, 8)
KW_TINY_TYPES(fp6, e2m3, kw_cpu::Saturating<kw_cpu::Format::E2M3, 8>)
KW_TINY_TYPES(fp6, e3m2, kw_cpu::Saturating<kw_cpu::Format::E3M2, 8>)
