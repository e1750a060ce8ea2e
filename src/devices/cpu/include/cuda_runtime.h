// CUDA C++ for the host's compiler. The cpu device includes this ahead of every source.
#pragma once
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <type_traits>
#include <utility>

#define KW_CPU 1
#define __CUDACC__ 1
#define __NVCC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#define __CUDACC_VER_BUILD__ 0
#define __CUDACC_EXTENDED_LAMBDA__ 1
#define CUDART_VERSION 12080
#define CUDA_VERSION 12080
// Other people's headers test for the toolkit's include guards.
#define __CUDA_RUNTIME_H__
#define __CUDA_RUNTIME_API_H__
#define __DRIVER_TYPES_H__
#define __VECTOR_TYPES_H__

// These stay as they are, for translate.ts to find.
#define __global__ __global__
#define __device__ __device__
#define __host__ __host__
#define __shared__ __shared__
#define __constant__ __constant__
#define __managed__ __managed__
#define __forceinline__ inline
#define __grid_constant__
#define __maxnreg__(...)
#define __inline_hint__ inline
#define __align__(...) __attribute__((aligned(__VA_ARGS__)))
#define __builtin_align__(...) __align__(__VA_ARGS__)
#define __builtin_assume(...) ((void)0)
#define CUDART_CB
#define CUDARTAPI

constexpr int warpSize = 32;

#include "kw_cpu/core.h"
#include "kw_cpu/glue.h"
#include "kw_cpu/vectors.h"
#ifdef _WIN32
#include "kw_cpu/windows.h"
#endif

#include "kw_cpu/atomics.h"
#include "kw_cpu/bits.h"
#include "kw_cpu/clusters.h"
#include "kw_cpu/conversions.h"
#include "kw_cpu/functions.h"
#include "kw_cpu/narrow.h"
#include "kw_cpu/runtime_api.h"
#include "kw_cpu/runtime_overloads.h"
#include "kw_cpu/simd.h"
#include "kw_cpu/warp.h"

#include "kw_cpu/graphs.h"
#include "kw_cpu/ptx.h"
#include "kw_cpu/textures.h"
