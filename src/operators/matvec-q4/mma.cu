// The 4-bit product on tensor cores, bound by reading the weights once.
//   Tile          TILES x 16 weight rows a block, against TOKEN_TILES x 8 rows of x. With
//                 MANY_BLOCKS, further rows of x take further blocks, which read the weights again.
//   Launch        a block's WARPS warps take the steps of 128 of k in turns, and sum through shared
//                 memory
//   Memory        weights go straight to registers, DEPTH steps ahead, and to L2 PREFETCH more;
//                 x comes through L1, and a single row of it (ONE_ROW) travels with the weights
//   Arithmetic    a code is ORed into the float OFFSET, so it costs one instruction and no
//                 multiply. Scale, bias and offset are applied once a group, to its sum and to the
//                 sum of its x.
//   Accumulation  f32
//   Runs on       sm_80 and later, and the cpu device
#include "warp_products.cuh"

// Where a lane's next step lies. A warp has few steps, so addresses are worked out once and then
// advanced.
struct Cursor {
  const uint4* words[TILES];
  const uint2* scales[TILES];
  u32 step;

  KW_INLINE Cursor(const Problem& p, u32 first) : step(first) {
    const u32 lane = threadIdx.x % 32, group = ONE_ROW ? lane % 4 * 32 / GROUP : 0;
#pragma unroll
    for (int t = 0; t < TILES; ++t) {
      const u32 at = lesser(blockIdx.x * TILES + t, u32(p.n - 1) / 16) * p.steps() + first;
      words[t] = reinterpret_cast<const uint4*>(p.weights) + lane + u64(at) * 64;
      scales[t] = reinterpret_cast<const uint2*>(p.scales) + (8 * group + lane / 4) +
                  u64(at) * (8 * GROUPS);
    }
  }

  // Brings the step so many turns later into L2.
  KW_INLINE void prefetch(const Problem& p, int turns) const {
    if (step + turns * WARPS >= p.steps()) return;
#pragma unroll
    for (int t = 0; t < TILES; ++t) {
      prefetch_line(words[t] + turns * WARPS * 64 + threadIdx.x % 32);
      prefetch_line(scales[t] + turns * WARPS * 8 * GROUPS);
    }
  }

  KW_INLINE void advance() {
#pragma unroll
    for (int t = 0; t < TILES; ++t) words[t] += WARPS * 64, scales[t] += WARPS * 8 * GROUPS;
    step += WARPS;
  }
};

// A step of several rows of x, each in a column of the product.
struct ManyRows {
  Codes codes[TILES];
  uint2 scales[TILES][GROUPS];

  KW_INLINE void load(const Problem&, const Cursor& at) {
#pragma unroll
    for (int t = 0; t < TILES; ++t) {
      codes[t].load(at.words[t]);
#pragma unroll
      for (int g = 0; g < GROUPS; ++g) scales[t][g] = __ldg(at.scales[t] + 8 * g);
    }
  }

  KW_INLINE void multiply(Sums& sums, const Problem& p, int step) const {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int j = 0; j < TOKEN_TILES; ++j) {
      // Lanes beyond the last row read it again. Their columns are never stored.
      const Element* own =
          p.x + i64(lesser(8 * j + lane / 4, p.m - 1)) * p.k + 128 * step + lane % 4 * 8;
      uint4 x[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        x[i] = GROUP == 128 || 128 * step + 32 * i < p.k
                   ? __ldg(reinterpret_cast<const uint4*>(own + 32 * i))
                   : uint4{};
#pragma unroll
      for (int g = 0; g < GROUPS; ++g) {
        float products[TILES][4] = {}, x_sums[4] = {};
#pragma unroll
        for (int i = g * GROUP / 16; i < (g + 1) * GROUP / 16; ++i) {
          const u32 b0 = i % 2 ? x[i / 2].z : x[i / 2].x, b1 = i % 2 ? x[i / 2].w : x[i / 2].y;
          add_columns(x_sums, b0, b1);
#pragma unroll
          for (int t = 0; t < TILES; ++t) codes[t].multiply(products[t], i, b0, b1);
        }
#pragma unroll
        for (int i = 0; i < 4 * TILES; ++i) {
          sums[i / 4][j][i % 4] += scaled(i % 4 < 2 ? scales[i / 4][g].x : scales[i / 4][g].y,
                                          products[i / 4][i % 4], x_sums[i % 2]);
        }
      }
    }
  }

  static KW_INLINE void finish(Sums&) {}
};

// A step of one row of x. Column i of the product takes the i-th 16 of k, so a lane needs four
// values of x. They are loaded with the codes, and no later load waits in L1's queue behind the
// next step's.
struct OneRow {
  Codes codes[TILES];
  uint2 scales[TILES], x;

  KW_INLINE void load(const Problem& p, const Cursor& at) {
    const u32 lane = threadIdx.x % 32,
              column = 128 * at.step + lane / 8 * 32 + lane % 4 * 8 + (lane & 4);
#pragma unroll
    for (int t = 0; t < TILES; ++t) codes[t].load(at.words[t]), scales[t] = __ldg(at.scales[t]);
    x = GROUP == 128 || column < p.k ? __ldg(reinterpret_cast<const uint2*>(p.x + column))
                                     : uint2{};
  }

  KW_INLINE void multiply(Sums& sums, const Problem&, int) const {
    float x_sums[4] = {};
    add_columns(x_sums, x.x, x.y);
#pragma unroll
    for (int t = 0; t < TILES; ++t) {
      float upper = 0, lower = 0;
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        // Only column i counts. It is picked by a multiply, since the codes keep the integer pipe
        // busy.
        const float own = threadIdx.x % 4 == i / 2;
        float products[4] = {};
        codes[t].multiply(products, i, x.x, x.y);
        upper = fmaf(own, products[i % 2], upper), lower = fmaf(own, products[2 + i % 2], lower);
      }
      sums[t][0][0] += scaled(scales[t].x, upper, x_sums[0] + x_sums[1]);
      sums[t][0][2] += scaled(scales[t].y, lower, x_sums[0] + x_sums[1]);
    }
  }

  // Gathers the columns into the first.
  static KW_INLINE void finish(Sums& sums) {
#pragma unroll
    for (int i = 0; i < 2 * TILES; ++i)
      sums[i / 2][0][i % 2 * 2] = warp_sum<4>(sums[i / 2][0][i % 2 * 2]);
  }
};

#if ONE_ROW
using Step = OneRow;
#else
using Step = ManyRows;
#endif

__global__ void __launch_bounds__(32 * WARPS)
    matvec_mma(const __grid_constant__ Problem whole, Element* y) {
#ifdef MANY_BLOCKS
  const int first_token = blockIdx.y * 8 * TOKEN_TILES;
  Problem p = whole;
  p.x += i64(first_token) * p.k, p.m -= first_token, y += i64(first_token) * p.n;
#else
  const Problem& p = whole;
#endif
  __shared__ float of_warps[WARPS * SUMS * 32];
  const u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0),
            steps = p.steps();  // the shuffle shows it to be uniform
  if (!ONE_ROW && TOKEN_TILES == 1)
    prefetch_piece(p.x, u64(p.m) * p.k, blockIdx.x * 32 * WARPS + threadIdx.x);
  Sums sums = {};
  Step ahead[DEPTH];
  Cursor next(p, warp);
  auto fetch = [&](Step& into) {
    if (next.step < steps) into.load(p, next);
    if (PREFETCH) next.prefetch(p, PREFETCH);
    next.advance();
  };
#pragma unroll
  for (int turns = 1; turns < PREFETCH; ++turns) next.prefetch(p, turns);
#pragma unroll
  for (Step& step : ahead) fetch(step);
#pragma unroll 1
  for (u32 first = warp; first < steps; first += DEPTH * WARPS) {
#pragma unroll
    for (int d = 0; d < DEPTH; ++d) {
      if (first + d * WARPS < steps) ahead[d].multiply(sums, p, first + d * WARPS);
      fetch(ahead[d]);
    }
  }
  Step::finish(sums);
  join_warps(sums, of_warps, SUMS * 32, warp, p, y);
}
