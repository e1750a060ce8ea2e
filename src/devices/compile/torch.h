// Stands in for PyTorch's headers, so that an extension's kernels compile where PyTorch is absent.
// What kernels use is whole. What host code uses is only declared, far enough for a compiler to
// work out which template instances are launched; it can never be linked or run.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#ifndef __CUDACC_RTC__
#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <optional>
#include <type_traits>
#include <vector>
#endif

#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define C10_ALWAYS_INLINE __forceinline__
#define C10_RESTRICT __restrict__
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(THREADS) __launch_bounds__(THREADS)
#define C10_LAUNCH_BOUNDS_2(THREADS, BLOCKS) __launch_bounds__(THREADS, BLOCKS)
#define CUDA_KERNEL_ASSERT(CONDITION) assert(CONDITION)
#ifndef CUDA_KERNEL_LOOP
#define CUDA_KERNEL_LOOP(I, N) \
  for (int I = blockIdx.x * blockDim.x + threadIdx.x; I < (N); I += blockDim.x * gridDim.x)
#endif
#define KW_BOTH __host__ __device__ __forceinline__

namespace c10 {

#define KW_ARITHMETIC(T, OP)                                           \
  KW_BOTH                                                              \
  T operator OP(T a, T b) { return float(a) OP float(b); }             \
  KW_BOTH                                                              \
  T& operator OP## = (T & a, T b) { return a = a OP b; }               \
  KW_BOTH                                                              \
  float& operator OP## = (float& a, T b) { return a OP## = float(b); } \
  KW_MIXED(T, OP, float, float)                                        \
  KW_MIXED(T, OP, double, double)                                      \
  KW_MIXED(T, OP, int, T)                                              \
  KW_MIXED(T, OP, long, T)
#define KW_MIXED(T, OP, OTHER, R)                       \
  KW_BOTH                                               \
  R operator OP(T a, OTHER b) { return float(a) OP b; } \
  KW_BOTH                                               \
  R operator OP(OTHER a, T b) { return a OP float(b); }
#define KW_NARROW(T, CUDA, NAME)                                       \
  struct alignas(2) T {                                                \
    unsigned short x;                                                  \
    T() = default;                                                     \
    KW_BOTH                                                            \
    T(float value) : x(CUDA##_raw(__float2##NAME(value)).x) {}         \
    KW_BOTH                                                            \
    T(const CUDA& value) : x(CUDA##_raw(value).x) {}                   \
    KW_BOTH                                                            \
    operator CUDA() const { return CUDA##_raw{x}; }                    \
    KW_BOTH                                                            \
    operator float() const { return __##NAME##2float(CUDA##_raw{x}); } \
  };                                                                   \
  KW_BOTH                                                              \
  T operator-(T a) { return -float(a); }                               \
  KW_BOTH                                                              \
  T __ldg(const T* from) { return *from; }                             \
  KW_ARITHMETIC(T, +)                                                  \
  KW_ARITHMETIC(T, -)                                                  \
  KW_ARITHMETIC(T, *)                                                  \
  KW_ARITHMETIC(T, /)
KW_NARROW(Half, __half, half)
KW_NARROW(BFloat16, __nv_bfloat16, bfloat16)
#undef KW_ARITHMETIC
#undef KW_MIXED
#undef KW_NARROW

}  // namespace c10

namespace at {

using namespace c10;

template <class T>
struct OpMathType {
  using type = T;
};
template <>
struct OpMathType<Half> {
  using type = float;
};
template <>
struct OpMathType<BFloat16> {
  using type = float;
};
template <class T>
using opmath_type = typename OpMathType<T>::type;
template <class T, bool ON_CUDA>
using acc_type = opmath_type<T>;
template <class T>
KW_BOTH
T ceil_div(T a, T b) { return (a + b - 1) / b; }

template <class T>
struct DefaultPtrTraits {
  using PtrType = T*;
};
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};

template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits,
          class Index = long>
struct GenericPackedTensorAccessor {
  T* data_;
  Index sizes_[RANK], strides_[RANK];
  KW_BOTH
  T* data() const { return data_; }
  KW_BOTH
  Index size(Index axis) const { return sizes_[axis]; }
  KW_BOTH
  Index stride(Index axis) const { return strides_[axis]; }
  KW_BOTH
  decltype(auto) operator[](Index i) const {
    if constexpr (RANK == 1) {
      return data_[i * strides_[0]];
    } else {
      GenericPackedTensorAccessor<T, RANK - 1, Traits, Index> slice{data_ + i * strides_[0]};
      for (size_t axis = 1; axis < RANK; ++axis)
        slice.sizes_[axis - 1] = sizes_[axis], slice.strides_[axis - 1] = strides_[axis];
      return slice;
    }
  }
};
#define KW_ACCESSOR(NAME, INDEX)                                                    \
  template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits> \
  using NAME = GenericPackedTensorAccessor<T, RANK, Traits, INDEX>;
KW_ACCESSOR(PackedTensorAccessor32, int)
KW_ACCESSOR(PackedTensorAccessor64, long)
#undef KW_ACCESSOR
template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits,
          class Index = long>
using PackedTensorAccessor = GenericPackedTensorAccessor<T, RANK, Traits, Index>;

namespace cuda {}
namespace native {}

}  // namespace at

namespace torch {
using namespace at;
}

template <class T, class V>
__device__ T gpuAtomicAdd(T* to, V value) {
  return atomicAdd(to, T(value));
}
template <class V>
__device__ c10::Half gpuAtomicAdd(c10::Half* to, V value) {
  return atomicAdd((__half*)to, __float2half(value));
}
template <class V>
__device__ c10::BFloat16 gpuAtomicAdd(c10::BFloat16* to, V value) {
  return atomicAdd((__nv_bfloat16*)to, __float2bfloat16(value));
}
template <class T, class V>
__device__ void gpuAtomicAddNoReturn(T* to, V value) {
  gpuAtomicAdd(to, value);
}
template <class V>
__device__ c10::Half atomicAdd(c10::Half* to, V value) {
  return gpuAtomicAdd(to, value);
}
template <class V>
__device__ c10::BFloat16 atomicAdd(c10::BFloat16* to, V value) {
  return gpuAtomicAdd(to, value);
}
#undef KW_BOTH

#ifndef __CUDACC_RTC__
#include "torch_host.h"
#endif
