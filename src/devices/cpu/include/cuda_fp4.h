// The 4-bit floating-point type e2m1.
#pragma once
#define __CUDA_FP4_TYPES_EXIST__
#include "cuda_fp6.h"

typedef unsigned char __nv_fp4_storage_t;
typedef unsigned char __nv_fp4x2_storage_t;
typedef unsigned short __nv_fp4x4_storage_t;
enum __nv_fp4_interpretation_t { __NV_E2M1 };

namespace kw_cpu {
constexpr Format format_of(__nv_fp4_interpretation_t) { return Format::E2M1; }
}  // namespace kw_cpu

inline __nv_fp4_storage_t __nv_cvt_double_to_fp4(double x, __nv_fp4_interpretation_t kind,
                                                 cudaRoundMode rounding) {
  return kw_cpu::encode(x, kw_cpu::format_of(kind), kw_cpu::rounding_of(rounding), true);
}
KW_TINY_CONVERSIONS(fp4, bfloat16raw2, 4, __nv_fp4_interpretation_t, cudaRoundMode)
KW_TINY_TO_HALF(fp4, 4)
KW_TINY_TYPES(fp4, e2m1, kw_cpu::Saturating<kw_cpu::Format::E2M1, 4>)
