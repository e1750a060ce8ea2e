// Stands in for PyTorch's shuffles, and for its sums and maxima over a warp or a block.
#pragma once
#include "torch.h"

#define KW_SHUFFLE(NAME, INTRINSIC)                                           \
  template <class T>                                                          \
  __device__ T NAME(T value, int lane, int width = 32, unsigned mask = ~0u) { \
    if constexpr (sizeof(T) == 2)                                             \
      return T(INTRINSIC(mask, float(value), lane, width));                   \
    else                                                                      \
      return INTRINSIC(mask, value, lane, width);                             \
  }
KW_SHUFFLE(WARP_SHFL, __shfl_sync)
KW_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync)
KW_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)
KW_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
#undef KW_SHUFFLE

__device__ inline unsigned ACTIVE_MASK() { return __activemask(); }
__device__ inline void WARP_SYNC(unsigned mask = ~0u) { __syncwarp(mask); }
__device__ inline unsigned WARP_BALLOT(int vote, unsigned mask = ~0u) {
  return __ballot_sync(mask, vote);
}
template <class T>
__device__ T doLdg(const T* from) {
  return __ldg(from);
}

// Only the first thread has the result.
namespace at::native::cuda_utils {

#define KW_REDUCTION(NAME, JOINED, NOTHING)                                                   \
  template <class T>                                                                          \
  __device__ T WarpReduce##NAME(T own) {                                                      \
    for (int step = 16; step; step /= 2) {                                                    \
      const T other = WARP_SHFL_DOWN(own, step);                                              \
      own = JOINED;                                                                           \
    }                                                                                         \
    return own;                                                                               \
  }                                                                                           \
  template <class T>                                                                          \
  __device__ T BlockReduce##NAME(T own, T* of_warps) {                                        \
    own = WarpReduce##NAME(own);                                                              \
    __syncthreads();                                                                          \
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;                              \
    __syncthreads();                                                                          \
    if (threadIdx.x >= 32) return own;                                                        \
    return WarpReduce##NAME(threadIdx.x < blockDim.x / 32 ? of_warps[threadIdx.x] : NOTHING); \
  }
KW_REDUCTION(Sum, own + other, T(0))
KW_REDUCTION(Max, own < other || other != other ? other : own, of_warps[0])
#undef KW_REDUCTION

}  // namespace at::native::cuda_utils
