// The 4-bit product on tensor cores, bound by reading the weights once.
//   Tile          TILES x 16 weight rows a block, against TOKEN_TILES x 8 rows of x
//   Launch        a block's WARPS warps take the steps of 128 of k in turns, and sum through shared memory
//   Memory        weights go straight to registers, DEPTH steps ahead; x comes through L1
//   Arithmetic    a code is ORed into the float OFFSET, so it costs one instruction and no multiply.
//                 Scale, bias and offset are applied once a group, to its sum and to the sum of its x.
//   Accumulation  f32
//   Runs on       sm_80 and later, and the cpu device
#include "problem.cuh"

constexpr int GROUPS = 128 / GROUP;
constexpr u32 OFFSET_BITS = is_same<Element, bf16> ? 0x43004300 : 0x64006400, ONE_BITS = is_same<Element, bf16> ? 0x3f803f80 : 0x3c003c00;
constexpr float OFFSET = is_same<Element, bf16> ? 128 : 1024;

using Sums = float[TILES][TOKEN_TILES][4];

KW_INLINE u32 as_floats(u32 codes) {
#ifdef KW_CPU
  return (codes & 0x000f000f) | OFFSET_BITS;
#else
  asm("lop3.b32 %0, %0, 0x000f000f, %1, 0xea;" : "+r"(codes) : "r"(OFFSET_BITS));
  return codes;
#endif
}

// One lane's part of 128 of k.
struct Step {
  uint4 words[TILES][2];
  uint2 scales[TILES][GROUPS];

  KW_INLINE void load(const Problem& p, int step) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int t = 0; t < TILES; ++t) {
      const i64 at = i64(lesser(int(blockIdx.x * TILES + t), (p.n - 1) / 16)) * p.steps() + step;
#pragma unroll
      for (int half = 0; half < 2; ++half) words[t][half] = load_streaming(reinterpret_cast<const uint4*>(p.weights) + (2 * at + half) * 32 + lane);
#pragma unroll
      for (int g = 0; g < GROUPS; ++g) scales[t][g] = __ldg(reinterpret_cast<const uint2*>(p.scales) + (at * GROUPS + g) * 8 + lane / 4);
    }
  }

  KW_INLINE void multiply(Sums& sums, const Problem& p, int step) const {
    const int lane = threadIdx.x % 32;
    const u32 ones[4] = {ONE_BITS, ONE_BITS, ONE_BITS, ONE_BITS};
#pragma unroll
    for (int j = 0; j < TOKEN_TILES; ++j) {
      // Lanes beyond the last row read it again. Their columns are never stored.
      const Element* own = p.x + i64(lesser(8 * j + lane / 4, p.m - 1)) * p.k + 128 * step + lane % 4 * 8;
      uint4 x[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) x[i] = GROUP == 128 || 128 * step + 32 * i < p.k ? __ldg(reinterpret_cast<const uint4*>(own + 32 * i)) : uint4{};
#pragma unroll
      for (int g = 0; g < GROUPS; ++g) {
        float products[TILES][4] = {}, x_sums[4] = {};
#pragma unroll
        for (int i = g * GROUP / 16; i < (g + 1) * GROUP / 16; ++i) {
          const u32 b0 = i % 2 ? x[i / 2].z : x[i / 2].x, b1 = i % 2 ? x[i / 2].w : x[i / 2].y;
          mma<Element>(x_sums, ones, b0, b1);
#pragma unroll
          for (int t = 0; t < TILES; ++t) {
            const uint4& four = words[t][i / 4];
            const u32 word = i % 4 == 0 ? four.x : i % 4 == 1 ? four.y : i % 4 == 2 ? four.z : four.w;
            const u32 a[4] = {as_floats(word), as_floats(word >> 4), as_floats(word >> 8), as_floats(word >> 12)};
            mma<Element>(products[t], a, b0, b1);
          }
        }
#pragma unroll
        for (int i = 0; i < 4 * TILES; ++i) {
          const float2 pair = unpack2<Element>(i % 4 < 2 ? scales[i / 4][g].x : scales[i / 4][g].y);
          sums[i / 4][j][i % 4] += pair.x * fmaf(-OFFSET, x_sums[i % 2], products[i / 4][i % 4]) + pair.y * x_sums[i % 2];
        }
      }
    }
  }
};

__global__ void __launch_bounds__(32 * WARPS) matvec_mma(const __grid_constant__ Problem p, Element* y) {
  constexpr int COUNT = TILES * TOKEN_TILES * 4;
  __shared__ float of_warps[WARPS][COUNT][32];
  const int warp = threadIdx.x / 32, steps = p.steps();
  Sums sums = {};
  Step ahead[DEPTH];
#pragma unroll
  for (int d = 0; d < DEPTH; ++d) {
    if (warp + d * WARPS < steps) ahead[d].load(p, warp + d * WARPS);
  }
  for (int first = warp; first < steps; first += DEPTH * WARPS) {
#pragma unroll
    for (int d = 0; d < DEPTH; ++d) {
      const int step = first + d * WARPS;
      if (step < steps) ahead[d].multiply(sums, p, step);
      if (step + DEPTH * WARPS < steps) ahead[d].load(p, step + DEPTH * WARPS);
    }
  }
#pragma unroll
  for (int i = 0; i < COUNT; ++i) of_warps[warp][i][threadIdx.x % 32] = sums[i / 4 / TOKEN_TILES][i / 4 % TOKEN_TILES][i % 4];
  __syncthreads();
  for (int i = warp, lane = threadIdx.x % 32; i < COUNT; i += WARPS) {
    const int row = (blockIdx.x * TILES + i / 4 / TOKEN_TILES) * 16 + lane / 4 + (i & 2) * 4, token = i / 4 % TOKEN_TILES * 8 + lane % 4 * 2 + i % 2;
    float total = 0;
#pragma unroll
    for (int other = 0; other < WARPS; ++other) total += of_warps[other][i][lane];
    if (row < p.n && token < p.m) y[i64(token) * p.n + row] = from_float<Element>(total);
  }
}
