// What kernels commonly take from the C library's headers, which NVRTC does not have.
#pragma once

typedef decltype((char*)0 - (char*)0) int64_t, intptr_t;
typedef decltype(sizeof 0) uint64_t, uintptr_t;
typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t, uint;

// Under NVRTC, libcu++ would make the wide ones `long long`. They must be the host's types, by
// which a template's instances are named, so its own are given other names.
#if __has_include(<cuda/std/cstdint>)
#define int64_t kw_int64_t
#define uint64_t kw_uint64_t
#define intptr_t kw_intptr_t
#define uintptr_t kw_uintptr_t
#include <cuda/std/cstdint>
#undef int64_t
#undef uint64_t
#undef intptr_t
#undef uintptr_t
namespace cuda {
namespace std {
inline namespace _LIBCUDACXX_ABI_NAMESPACE {
using ::int64_t;
using ::intptr_t;
using ::uint64_t;
using ::uintptr_t;
}  // namespace _LIBCUDACXX_ABI_NAMESPACE
}  // namespace std
}  // namespace cuda
#else
#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 4294967295u
#endif

#define FLT_MAX 3.402823466e+38f
#define FLT_MIN 1.175494351e-38f
#define FLT_EPSILON 1.192092896e-07f
#define DBL_MAX 1.7976931348623157e+308
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_PI 3.14159265358979323846
#define M_SQRT1_2 0.70710678118654752440
namespace std {}
