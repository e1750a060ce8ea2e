// The 8-bit floating-point types: e4m3, e5m2, and e8m0 for scales.
#pragma once
#define __CUDA_FP8_TYPES_EXIST__
#include "cuda_bf16.h"

typedef unsigned char __nv_fp8_storage_t;
typedef unsigned short __nv_fp8x2_storage_t;
typedef unsigned __nv_fp8x4_storage_t;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
#include "kw_cpu/tiny_floats.h"

namespace kw_cpu {
constexpr Format format_of(__nv_fp8_interpretation_t kind) {
  return kind == __NV_E4M3 ? Format::E4M3 : Format::E5M2;
}
}  // namespace kw_cpu

inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(double x, __nv_saturation_t saturation,
                                                 __nv_fp8_interpretation_t kind) {
  return kw_cpu::encode(x, kw_cpu::format_of(kind), kw_cpu::NEAREST, saturation == __NV_SATFINITE);
}
KW_TINY_CONVERSIONS(fp8, bfloat16raw2, 8, __nv_saturation_t, __nv_fp8_interpretation_t)
KW_TINY_TO_HALF(fp8, 8)
KW_TINY_TYPES(fp8, e4m3, kw_cpu::Saturating<kw_cpu::Format::E4M3, 8>)
KW_TINY_TYPES(fp8, e5m2, kw_cpu::Saturating<kw_cpu::Format::E5M2, 8>)

// e8m0 is a power of two, with no sign and no zero. All ones is NaN.
inline __nv_fp8_storage_t __nv_cvt_double_to_e8m0(double x, __nv_saturation_t saturation,
                                                  cudaRoundMode rounding) {
  if (x != x) return 0xff;
  const double size = fmin(fmax(fabs(x), 0x1p-127), 0x1p128);
  const int below = ilogb(size),
            code = 127 + below + (rounding == cudaRoundPosInf && size > ldexp(1.0, below));
  return code == 0xff && saturation == __NV_SATFINITE ? 0xfe : code;
}
KW_TINY_CONVERSIONS(e8m0, bfloat162raw, 8, __nv_saturation_t, cudaRoundMode)

namespace kw_cpu {
struct PowerOfTwo {
  static constexpr int BITS = 8;
  static u8 encode(double x) { return __nv_cvt_double_to_e8m0(x, __NV_SATFINITE, cudaRoundPosInf); }
  static float decode(u8 bits) { return bits == 0xff ? NAN : ldexp(1.0, bits - 127); }
};
}  // namespace kw_cpu

inline __nv_bfloat16_raw __nv_cvt_e8m0_to_bf16raw(__nv_fp8_storage_t bits) {
  return {__float2bfloat16(kw_cpu::PowerOfTwo::decode(bits)).__x};
}
inline __nv_bfloat162_raw __nv_cvt_e8m0x2_to_bf162raw(__nv_fp8x2_storage_t bits) {
  return {__nv_cvt_e8m0_to_bf16raw(bits).x, __nv_cvt_e8m0_to_bf16raw(bits >> 8).x};
}
KW_TINY_TYPES(fp8, e8m0, kw_cpu::PowerOfTwo)
