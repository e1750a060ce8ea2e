#pragma once
#include "small_float.h"

KW_SMALL_FLOAT(__half, __half2, half, kw::f16)
using half = __half;
using half2 = __half2;
