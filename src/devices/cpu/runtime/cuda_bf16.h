#pragma once
#include "small_float.h"

KW_SMALL_FLOAT(__nv_bfloat16, __nv_bfloat162, bfloat16, kw::bf16)
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
