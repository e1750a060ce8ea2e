#pragma once
#define __CUDA_BF16_H__
#define __CUDA_BF16_TYPES_EXIST__
#include "cuda_fp16.h"

#define KW_T __nv_bfloat16
#define KW_T2 __nv_bfloat162
#define KW_NAME bfloat16
#define KW_FORMAT kw_cpu::Format::BF16
#ifdef __CUDA_NO_BFLOAT16_CONVERSIONS__
#define KW_CONVERTS 0
#else
#define KW_CONVERTS 1
#endif
#ifdef __CUDA_NO_BFLOAT16_OPERATORS__
#define KW_HAS_OPERATORS 0
#else
#define KW_HAS_OPERATORS 1
#endif
#ifdef __CUDA_NO_BFLOAT162_OPERATORS__
#define KW_HAS_PAIR_OPERATORS 0
#else
#define KW_HAS_PAIR_OPERATORS 1
#endif
#include "kw_cpu/small_float.h"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(0x0001)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
