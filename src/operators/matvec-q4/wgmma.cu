// The 4-bit product on Hopper, for many rows of x. The weights are wgmma's A, from registers.
//   Tile          ROWS weight rows x TOKENS rows of x x 128 of k. Each of CONSUMERS warpgroups has
//                 ROW_TILES of 64 rows, and unpacks while another multiplies.
//   Launch        `arrange_x`; a block for each tile and each of `splits` parts of k; then, if
//                 there are several, `merge_splits`. Weights load while x is still being arranged.
//   Memory        a TMA ring of STAGES
//   Arithmetic    as in mma.cu: scale, bias and offset are applied once a group, so no weight is
//                 ever rounded
//   Accumulation  f32, in a fixed order
//   Runs on       sm_90a, and the cpu device with its tier
#include <kw/rows.cuh>
#include <kw/wgmma.cuh>

#include "codes.cuh"

constexpr int ROWS = 64 * CONSUMERS * ROW_TILES, THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;
// A stage, in order. wgmma.ts sizes it. It starts with a piece of x: two panels, and each group's
// sums.
constexpr int PANEL_BYTES = TOKENS * PANEL_ROW_BYTES, X_SUMS_AT = 2 * PANEL_BYTES,
              PIECE_BYTES = X_SUMS_AT + 4 * GROUPS * TOKENS;
constexpr int CODES_AT = ceil_div(PIECE_BYTES, 128) * 128, SCALES_AT = CODES_AT + 64 * ROWS,
              WEIGHT_BYTES = (64 + 4 * GROUPS) * ROWS;
constexpr int STAGE_BYTES = ceil_div(CODES_AT + WEIGHT_BYTES, 1024) * 1024;

struct Space {
  u8* pieces;       // [tiles of x, steps]
  float* partials;  // [splits, m, n], or null
  int splits;
};

// Puts k in the order in which the codes are packed. A thread has 32 values of a row.
__global__ void __launch_bounds__(128) arrange_x(Problem p, Space space) {
  let_next_launch_start();
  const u64 index = u64(blockIdx.x) * 128 + threadIdx.x;
  const u32 token = index / (4 * p.steps()), part = index % (4 * p.steps());
  if (token >= ceil_div(u32(p.m), u32(TOKENS)) * TOKENS) return;
  uint4 x[4] = {};
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (token < p.m && 32 * part < p.k)
      x[i] = *reinterpret_cast<const uint4*>(p.x + i64(token) * p.k + 32 * part + 8 * i);
    float values[8];
    unpack<Element>(values, x[i]);
#pragma unroll
    for (const float value : values) sum += value;
  }
  u8* const piece = space.pieces + (i64(token / TOKENS) * p.steps() + part / 4) * PIECE_BYTES;
  const uint4 chunks[4] = {{x[0].x, x[1].x, x[2].x, x[3].x},
                           {x[0].y, x[1].y, x[2].y, x[3].y},
                           {x[0].z, x[1].z, x[2].z, x[3].z},
                           {x[0].w, x[1].w, x[2].w, x[3].w}};
#pragma unroll
  for (int i = 0; i < 4; ++i)
    *reinterpret_cast<uint4*>(piece + part / 2 % 2 * PANEL_BYTES +
                              panel_offset(token % TOKENS, part % 2 * 4 + i)) = chunks[i];
  sum = warp_sum<GROUP / 32>(sum);
  if (part % (GROUP / 32) == 0)
    reinterpret_cast<float*>(piece + X_SUMS_AT)[part % 4 * 32 / GROUP * TOKENS + token % TOKENS] =
        sum;
}

// The grid's x and z number the tiles of x, so that those in flight together fit L2.
struct Work {
  int x_tile, first_row, split, begin, end;

  KW_INLINE Work(const Problem& p, u32 splits)
      : x_tile(blockIdx.z * gridDim.x + blockIdx.x),
        first_row(blockIdx.y / splits * ROWS),
        split(blockIdx.y % splits),
        begin(p.steps() * split / splits),
        end(p.steps() * (split + 1) / splits) {}
};

struct Consumer {
  const int warp, lane = threadIdx.x % 32;  // `warp` counts the consumers' warps
  float sums[ROW_TILES][TOKENS / 2] = {}, products[TOKENS / 2] = {};

  KW_INLINE int strip(int tile) const { return tile * 4 * CONSUMERS + warp; }

  KW_INLINE void multiply(SharedAddress stage, const u32* words, int group) {
    u32 a[GROUP / 4];
#pragma unroll
    for (int i = 0; i < GROUP / 4; ++i) a[i] = as_floats(words[i / 4] >> i % 4 * 4);
    const u64 b = k_major_descriptor(stage);
    wgmma_fence(products, a);
#pragma unroll
    for (int i = 0; i < GROUP / 16; ++i) {
      const int step = group * GROUP / 16 + i;
      wgmma_from_registers<Element, TOKENS>(
          products, a + 4 * i, advanced(b, step / 4 * PANEL_BYTES / 16 + step % 4 * 2), i > 0);
    }
    wgmma_commit();
    wgmma_wait<0>(products, a);
  }

  KW_INLINE void scale(float (&to)[TOKENS / 2], uint2 scales, const float2* x_sums) const {
    const float2 rows[2] = {unpack2<Element>(scales.x), unpack2<Element>(scales.y)};
#pragma unroll
    for (int i = 0; i < TOKENS / 2; ++i) {
      const float2 own = rows[i / 2 % 2], x_sum = x_sums[i / 4 * 4 + lane % 4];
      to[i] = fmaf(own.x, products[i],
                   fmaf(fmaf(-OFFSET, own.x, own.y), i % 2 ? x_sum.y : x_sum.x, to[i]));
    }
  }

  KW_INLINE void add_stage(SharedAddress shared, int at) {
#pragma unroll
    for (int tile = 0; tile < ROW_TILES; ++tile) {
      const uint4* codes = shared_at<uint4>(at + CODES_AT) + 64 * strip(tile) + lane;
      const uint4 low = codes[0], high = codes[32];
      const u32 words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
      for (int group = 0; group < GROUPS; ++group) {
        const uint2 scales =
            shared_at<uint2>(at + SCALES_AT)[8 * (strip(tile) * GROUPS + group) + lane / 4];
        multiply(shared + at, words + group * GROUP / 16, group);
        scale(sums[tile], scales, shared_at<float2>(at + X_SUMS_AT + 4 * group * TOKENS));
      }
    }
  }

  template <class T>
  KW_INLINE void store(T* y, const Problem& p, const Work& work) const {
    const int first_token = work.x_tile * TOKENS + lane % 4 * 2;
#pragma unroll
    for (int half = 0; half < 2 * ROW_TILES; ++half) {
      const int row = work.first_row + 16 * strip(half / 2) + half % 2 * 8 + lane / 4;
      if (row >= p.n) continue;
      T* const own = y + i64(first_token) * p.n + row;
#pragma unroll
      for (int i = 0; i < TOKENS / 4; ++i) {
        const int token = i / 2 * 8 + i % 2;
        if (token < p.m - first_token)
          own[i64(token) * p.n] = from_float<T>(sums[half / 2][i / 2 * 4 + half % 2 * 2 + i % 2]);
      }
    }
  }
};

__global__ void __launch_bounds__(THREADS, 1)
    matvec_wgmma(const __grid_constant__ Problem p, const __grid_constant__ Space space, Element* y,
                 const __grid_constant__ TensorMap codes,
                 const __grid_constant__ TensorMap scales) {
  const SharedAddress shared = aligned_dynamic_shared();
  const Work work(p, space.splits);
  if (work.x_tile * TOKENS >= p.m) return;
  Ring<STAGES> ring{shared + STAGES * STAGE_BYTES};
  const int warp = warp_index();
  if (warp == 0 && elect_one()) {
    prefetch(codes), prefetch(scales);
    ring.init(4 * CONSUMERS, 2), Barrier::publish_inits();
  }
  __syncthreads();
  let_next_launch_start();

  if (warp < 4) {
    release_registers<CONSUMERS == 2 ? 40 : 32>();
    if (warp > 1 || !elect_one()) return;
    if (warp == 1) wait_for_previous_launch();
#pragma unroll 1
    for (int step = work.begin; step < work.end; ++step, ring.advance()) {
      const SharedAddress stage = shared + ring.stage * STAGE_BYTES;
      ring.wait_until_empty();
      ring.full().expect(warp == 0 ? WEIGHT_BYTES : PIECE_BYTES);
      if (warp == 0) {
        tma_load(stage + CODES_AT, codes, ring.full(), 0, step, work.first_row / 16);
        tma_load(stage + SCALES_AT, scales, ring.full(), 0, step, work.first_row / 16);
      } else {
        bulk_load(stage, space.pieces + (i64(work.x_tile) * p.steps() + step) * PIECE_BYTES,
                  PIECE_BYTES, ring.full());
      }
    }
  } else {
    claim_registers<CONSUMERS == 2 ? 232 : 160>();
    Consumer consumer{warp - 4};
#pragma unroll 1
    for (int step = work.begin; step < work.end; ++step, ring.advance()) {
      ring.wait_until_full();
      consumer.add_stage(shared, ring.stage * STAGE_BYTES);
      __syncwarp();
      if (threadIdx.x % 32 == 0) ring.empty().arrive();
    }
    if (space.partials)
      consumer.store(space.partials + i64(work.split) * p.m * p.n, p, work);
    else
      consumer.store(y, p, work);
  }
}

__global__ void __launch_bounds__(256) merge_splits(Problem p, Space space, Element* y) {
  const i64 index = i64(blockIdx.x) * 256 + threadIdx.x, count = i64(p.m) * p.n;
  wait_for_previous_launch();
  if (index >= count) return;
  float sum = 0;
#pragma unroll 4
  for (int split = 0; split < space.splits; ++split) sum += space.partials[split * count + index];
  y[index] = from_float<Element>(sum);
}
