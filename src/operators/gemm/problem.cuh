// What every GEMM variant shares: C = activation(alpha A B + beta C + bias), row-major, batched.
// The shape's part of the build arrives as defines (see problem.ts):
//   IN, OUT        element types
//   A_MN, B_MN     1 where the operand is stored with m (or n) contiguous, 0 where k is
//   HAS_ALPHA, HAS_BIAS, HAS_BETA, ACTIVATION   what the epilogue fuses
//   BLOCK_SCALED   1 where fp8 operands have a scale for each block (block_scales.cuh)
#pragma once
#include <kw/mma.cuh>
using namespace kw;

#ifndef BLOCK_SCALED
#define BLOCK_SCALED 0
#endif
#ifndef HAS_ALPHA
#define HAS_ALPHA 0
#endif

using In = IN;
using Out = OUT;

struct Size {
  int m, n, k, batch;
};

// Distances are in elements.
struct Operand {
  const In* data;
  i64 ld, stride;
};

enum Activation { NONE, RELU, GELU, SILU };

// GELU is the tanh form, as in cuBLASLt: x sigmoid(2 sqrt(2 / pi) (x + 0.044715 x^3)).
template <class Real>
KW_INLINE Real activate(Real x) {
  if (ACTIVATION == NONE) return x;
  if (ACTIVATION == RELU) return x < 0 ? 0 : x;
  const Real logit =
      ACTIVATION == SILU ? x : x * (Real(1.5957691216057308) + Real(0.07135481627260025) * x * x);
  if constexpr (is_same<Real, float>)
    return __fdividef(x, 1 + fast_exp2(fminf(-LOG2E * logit, 120.0f)));
  else
    return x / (1 + exp(-logit));
}

template <class T>
struct OutputOf {
  T* data;
  i64 ld, stride;
  const Out* bias;                 // one for each column, or null
  const float *scale_a, *scale_b;  // of fp8 operands, or null
  float alpha, beta;
};
using Output = OutputOf<Out>;

// Finishes the sums of one matrix of the batch.
struct Epilogue {
  const Output& output;
  Out* c;
  int m, n;
  float alpha;

  KW_INLINE Epilogue(const Output& output, const Size& size, int batch)
      : output(output),
        c(output.data + batch * output.stride),
        m(size.m),
        n(size.n),
        alpha(HAS_ALPHA ? output.alpha : 1) {
    if constexpr (is_same<In, e4m3> && !BLOCK_SCALED) alpha *= *output.scale_a * *output.scale_b;
  }

  // A thread's place in a row of C. `room` columns exist from there on: none, below the last row.
  struct Cursor {
    Out* to;
    int column, room;
  };
  KW_INLINE Cursor cursor(int row, int column) const {
    return {c + row * output.ld + column, column, row < m ? n - column : 0};
  }
  KW_INLINE float finish(float sum, const Cursor& at, int offset) const {
    float value = alpha * sum;
    if constexpr (HAS_BIAS)
      value += offset < n - at.column ? to_float(output.bias[at.column + offset]) : 0.0f;
    if constexpr (HAS_BETA)
      value += offset < at.room ? output.beta * to_float(at.to[offset]) : 0.0f;
    return activate(value);
  }

  // Stores GROUPS groups of WIDTH neighbours, GAP columns apart, from sums that are PITCH apart.
  // A group is one access where all of C is aligned for that.
  template <int WIDTH, int GROUPS = 1, int GAP = 0, int PITCH = WIDTH>
  KW_INLINE void store(const float* sums, int row, int column) const {
    struct alignas(WIDTH * sizeof(Out)) Group {
      Out values[WIDTH];
    };
    const Cursor at = cursor(row, column);
    const bool aligned = (n | output.ld | output.stride) % WIDTH == 0;
#pragma unroll
    for (int g = 0; g < GROUPS; ++g) {
      Group group;
#pragma unroll
      for (int i = 0; i < WIDTH; ++i)
        group.values[i] = from_float<Out>(finish(sums[g * PITCH + i], at, g * GAP + i));
      if (aligned && g * GAP < at.room) *reinterpret_cast<Group*>(at.to + g * GAP) = group;
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) {
        if (!aligned && g * GAP + i < at.room) at.to[g * GAP + i] = group.values[i];
      }
    }
  }

  // COUNT tensor-core tiles of 16 x 8, side by side from (row, column).
  template <int COUNT>
  KW_INLINE void store_fragments(const float* sums, int row, int column) const {
    const int lane = threadIdx.x % 32;
    store<2, COUNT, 8, 4>(sums, row + lane / 4, column + lane % 4 * 2);
    store<2, COUNT, 8, 4>(sums + 2, row + lane / 4 + 8, column + lane % 4 * 2);
  }
};

struct TileIndex {
  int m, n, batch;
};

// Numbers tiles down bands of `band` tile rows, so that those in flight together share operands in
// L2.
KW_INLINE TileIndex tile_at(u32 index, u32 tiles_m, u32 tiles_n, u32 band) {
  const u32 batch = index / (tiles_m * tiles_n), in_matrix = index - batch * tiles_m * tiles_n;
  const u32 top = in_matrix / (band * tiles_n) * band, in_band = in_matrix - top * tiles_n;
  const u32 height = lesser(band, tiles_m - top);
  return {int(top + in_band % height), int(in_band / height), int(batch)};
}

// ceil_div without overflow, for extents up to the largest int.
KW_INLINE int tiles_in(int extent, int tile) { return u32(extent - 1) / u32(tile) + 1; }
