// CUDA's names for what hiprtc has under others, so that a kernel compiles as it is written.
// Masks are dropped, which is right only where all of a wave takes part.
#pragma once

// hiprtc has some of these types under other definitions.
#define int64_t kw_int64
#define uint64_t kw_uint64
#include "../compile/nvrtc_basics.h"

#define __grid_constant__
#define __align__(BYTES) __attribute__((aligned(BYTES)))
#define __shfl_sync(MASK, ...) __shfl(__VA_ARGS__)
#define __shfl_up_sync(MASK, ...) __shfl_up(__VA_ARGS__)
#define __shfl_down_sync(MASK, ...) __shfl_down(__VA_ARGS__)
#define __shfl_xor_sync(MASK, ...) __shfl_xor(__VA_ARGS__)
#define __ballot_sync(MASK, ...) __ballot(__VA_ARGS__)
#define __any_sync(MASK, ...) __any(__VA_ARGS__)
#define __all_sync(MASK, ...) __all(__VA_ARGS__)
#define __syncwarp(...) __builtin_amdgcn_wave_barrier()
