// CUDA C++ for the host's compiler. The cpu device includes this ahead of every source.
#pragma once
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler.h"

#define KW_CPU 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __maxnreg__(...)
#define __align__(BYTES) __attribute__((aligned(BYTES)))
#define __builtin_assume(...) ((void)0)
// translate.ts rewrites the declarations that carry this mark.
#define __shared__ __kw_shared__

constexpr int warpSize = 32;

namespace kw_cpu {

template <class To, class From> To bits_as(From value) {
  static_assert(sizeof(To) == sizeof(From), "sizes differ");
  To result;
  memcpy((void*)&result, &value, sizeof result);
  return result;
}

// Keeps an argument out of template deduction.
template <class T> struct Same { using Type = T; };

// Calls a kernel with the values that a launch's table points at.
template <class... Done> struct Unpack {
  template <class F> static void call(F kernel, void**, void (*)(), Done&... done) { kernel(done...); }
  template <class F, class Next, class... Rest>
  static void call(F kernel, void** table, void (*)(Next, Rest...), Done&... done) {
    Unpack<Done..., Next>::call(kernel, table + 1, (void (*)(Rest...)) nullptr, done..., *(Next*)*table);
  }
};

}  // namespace kw_cpu

#include "host_api.h"
#include "intrinsics.h"
#include "vectors.h"
#include "warp.h"
