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
#define C10_UNUSED
#define C10_LIKELY(CONDITION) (CONDITION)
#define C10_UNLIKELY(CONDITION) (CONDITION)
#define CUDA_KERNEL_ASSERT(CONDITION) assert(CONDITION)
#define CUDA_KERNEL_ASSERT_MSG(CONDITION, MESSAGE) assert(CONDITION)
#ifndef CUDA_KERNEL_LOOP_TYPE
#define CUDA_KERNEL_LOOP_TYPE(I, N, TYPE) \
  for (TYPE I = blockIdx.x * blockDim.x + threadIdx.x; I < (N); I += blockDim.x * gridDim.x)
#endif
#ifndef CUDA_KERNEL_LOOP
#define CUDA_KERNEL_LOOP(I, N) CUDA_KERNEL_LOOP_TYPE(I, N, int)
#endif
#define MAX_TENSORINFO_DIMS 25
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
#define KW_COMPARISON(T, OP)                                  \
  KW_BOTH                                                     \
  bool operator OP(T a, T b) { return float(a) OP float(b); } \
  KW_MIXED(T, OP, float, bool)                                \
  KW_MIXED(T, OP, double, bool)                               \
  KW_MIXED(T, OP, int, bool)                                  \
  KW_MIXED(T, OP, long, bool)
#define KW_NARROW(T, CUDA, NAME)                                       \
  struct alignas(2) T {                                                \
    unsigned short x;                                                  \
    struct from_bits_t {};                                             \
    static constexpr KW_BOTH                                           \
    from_bits_t from_bits() { return {}; }                             \
    constexpr KW_BOTH                                                  \
    T(unsigned short bits, from_bits_t) : x(bits) {}                   \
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
  KW_ARITHMETIC(T, /)                                                  \
  KW_COMPARISON(T, <)                                                  \
  KW_COMPARISON(T, >)                                                  \
  KW_COMPARISON(T, <=)                                                 \
  KW_COMPARISON(T, >=)                                                 \
  KW_COMPARISON(T, ==)                                                 \
  KW_COMPARISON(T, !=)
KW_NARROW(Half, __half, half)
KW_NARROW(BFloat16, __nv_bfloat16, bfloat16)
#undef KW_ARITHMETIC
#undef KW_COMPARISON
#undef KW_MIXED
#undef KW_NARROW

namespace cuda::compat {
#define KW_FUNCTION(NAME)                      \
  KW_BOTH                                      \
  float NAME(float x) { return ::NAME##f(x); } \
  KW_BOTH                                      \
  double NAME(double x) { return ::NAME(x); }
KW_FUNCTION(exp)
KW_FUNCTION(log)
KW_FUNCTION(log1p)
KW_FUNCTION(ceil)
KW_FUNCTION(floor)
KW_FUNCTION(sqrt)
KW_FUNCTION(rsqrt)
KW_FUNCTION(tan)
KW_FUNCTION(tanh)
#undef KW_FUNCTION
using ::abs, ::copysign, ::max, ::min, ::pow;
}  // namespace cuda::compat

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
// Integers are summed in 64 bits.
template <class T>
struct KwSum : OpMathType<T> {};
#define KW_WIDENED(T)                           \
  template <>                                   \
  struct KwSum<T> {                             \
    using type = decltype((char*)0 - (char*)0); \
  };
KW_WIDENED(signed char)
KW_WIDENED(unsigned char)
KW_WIDENED(short)
KW_WIDENED(int)
#undef KW_WIDENED
template <class T, bool ON_CUDA>
using acc_type = typename KwSum<T>::type;
template <class T>
KW_BOTH
T ceil_div(T a, T b) { return (a + b - 1) / b; }
template <class T>
KW_BOTH
T round_up(T a, T b) { return ceil_div(a, b) * b; }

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

template <class T, size_t RANK, template <class> class Traits = DefaultPtrTraits,
          class Index = long>
using TensorAccessor = GenericPackedTensorAccessor<T, RANK, Traits, Index>;

namespace cuda {

template <class T>
KW_BOTH
T ATenCeilDiv(T a, T b) { return ceil_div(a, b); }

namespace detail {

template <class T, class Index>
struct TensorInfo {
  T* data;
  Index sizes[MAX_TENSORINFO_DIMS], strides[MAX_TENSORINFO_DIMS];
  int dims;
  KW_BOTH
  bool isContiguous() const { return dims == 1 && strides[0] == 1; }
};

// A RANK of -1 is read from the tensor.
template <class T, class Index, int RANK>
struct IndexToOffset {
  static KW_BOTH
  Index get(Index place, const TensorInfo<T, Index>& of) {
    Index offset = 0;
    for (int axis = RANK < 0 ? of.dims : RANK; --axis > 0; place /= of.sizes[axis])
      offset += place % of.sizes[axis] * of.strides[axis];
    return offset + place * of.strides[0];
  }
};

}  // namespace detail
}  // namespace cuda

namespace native {

template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT) aligned_vector {
  T val[COUNT];
};
namespace memory {
using native::aligned_vector;
}

}  // namespace native

namespace indexing {}

}  // namespace at

namespace torch {
using namespace at;
namespace autograd {}
namespace nn::functional {}
}  // namespace torch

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

#ifndef __CUDACC_RTC__
#include "torch_host.h"
#define KW_STD std
#endif
#ifdef KW_STD
#include "torch_limits.h"
#endif
