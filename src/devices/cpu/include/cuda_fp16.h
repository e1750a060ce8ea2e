#pragma once
#define __CUDA_FP16_H__
#define __CUDA_FP16_TYPES_EXIST__

#define KW_T __half
#define KW_T2 __half2
#define KW_NAME half
#define KW_FORMAT kw_cpu::Format::F16
#ifdef __CUDA_NO_HALF_CONVERSIONS__
#define KW_CONVERTS 0
#else
#define KW_CONVERTS 1
#endif
#ifdef __CUDA_NO_HALF_OPERATORS__
#define KW_HAS_OPERATORS 0
#else
#define KW_HAS_OPERATORS 1
#endif
#ifdef __CUDA_NO_HALF2_OPERATORS__
#define KW_HAS_PAIR_OPERATORS 0
#else
#define KW_HAS_PAIR_OPERATORS 1
#endif
#include "kw_cpu/small_float.h"

using half = __half;
using half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(0x0001)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
