// Grouped GEMM on Hopper: the GEMM's pipeline, over the tiles of every group.
//   Tile          BLOCK_M x BLOCK_N x 64. A consumer whose 64 rows lie beyond its group rests.
//   Launch        persistent, one block an SM, in clusters of CLUSTER_M x CLUSTER_N. Blocks find
//                 their tiles from the ends, so the grid serves any routing. Where they share
//                 weights, they are kept in step (pace.cuh).
//   Memory        a ring of STAGES swizzled stages. A tile loads whatever rows follow its group;
//                 their results are not stored or, along k, they are cleared before use.
//   Accumulation  f32
//   Runs on       sm_90a
#include <kw/pace.cuh>

#include "../gemm/staged_output.cuh"
#include "groups.cuh"

using Pipeline = TilePipeline<In, BLOCK_M, BLOCK_N, STAGES, CLUSTER_M, CLUSTER_N, A_MN, B_MN>;
using Staged = StagedOutput<Pipeline::ROW_TILES, false, !ALONG_K, STAGED && ACCUMULATES>;

constexpr int STAGING_BYTES = 4 * Pipeline::CONSUMERS * WARP_STAGING_BYTES;
constexpr int CONSUMER_THREADS = Pipeline::CONSUMERS * WARPGROUP_THREADS, ENDLESS = 0x7fffffff;

// For a whole warp: calls `visit` with each of this block's tiles, and its group.
template <class Visit>
KW_INLINE void for_each_tile(const Size& size, const int* ends, Visit visit) {
  GroupWalk<BLOCK_M * CLUSTER_M, BLOCK_N * CLUSTER_N> walk{size, ends};
  Group group;
  TileIndex tile;
  for (u32 number = blockIdx.x / Pipeline::BLOCKS; walk.find(number, group, tile);
       number += gridDim.x / Pipeline::BLOCKS) {
    visit(TileWork{group.first_row() + int(tile.m * CLUSTER_M + blockIdx.x % CLUSTER_M) * BLOCK_M,
                   int(tile.n * CLUSTER_N + blockIdx.x % CLUSTER_N) * BLOCK_N, 0, 0,
                   ceil_div(group.part_of(size).k, Pipeline::BLOCK_K)},
          group);
  }
}

// For all consumers together: clears every panel of a stage from this row on.
KW_INLINE void clear_rows(SharedAddress stage, int first) {
#pragma unroll 1
  for (u32 at = (threadIdx.x - WARPGROUP_THREADS) * 16; at < Pipeline::STAGE_BYTES;
       at += 16 * CONSUMER_THREADS) {
    if (at % Pipeline::PANEL_BYTES >= first * PANEL_ROW_BYTES)
      asm volatile("st.shared.v4.u32 [%0], {0, 0, 0, 0};" ::"r"(stage + at) : "memory");
  }
  fence_async_shared();
  named_sync(2, CONSUMER_THREADS);
}

struct GroupLoop {
  Staged& staged;
  int depth;

  // Along k, a group's last k-block also holds rows of the next.
  KW_INLINE void prepare(SharedAddress stage, int block) const {
    if (ALONG_K && depth < (block + 1) * Pipeline::BLOCK_K)
      clear_rows(stage, depth % Pipeline::BLOCK_K);
  }
  KW_INLINE void meanwhile() const { staged.meanwhile(); }
};

KW_INLINE void produce(Pipeline& pipeline, int warp, const Size& size, const int* ends,
                       const OperandMaps& a, const OperandMaps& b, u32* paces) {
  Pace pace{warp == 0 ? paces : nullptr};
  // Every other tile goes back along k, and so starts on what L2 still holds.
  bool backwards = false;
  for_each_tile(size, ends, [&](TileWork work, const Group& group) {
    work.backwards = backwards, backwards ^= !ALONG_K;
    if (elect_one()) {
      if (warp == 0) {
        Pipeline::LoaderB loader(b, work.column, size.n);
        (ALONG_K ? loader.k_origin : work.batch) = ALONG_K ? group.begin : group.index;
        pace.load_tile(work, [&](const TileWork& part) {
          pipeline.load_tiles(loader, Pipeline::A_BYTES, part);
        });
      } else {
        Pipeline::LoaderA loader(a, work.row, ENDLESS);
        if (ALONG_K) loader.k_origin = group.begin;
        pipeline.load_tiles(loader, 0, work);
      }
    }
    __syncwarp();
  });
  if (elect_one()) pace.leave(), pipeline.finish();
}

// A strip of 16 rows of an f32 result, from registers. It is added in L2, so nothing waits for a
// load. Each value has one writer, so the sum is the same in every run.
KW_INLINE void store_wide(const float (&sums)[BLOCK_N / 2], const Epilogue& epilogue, int top,
                          int left) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const Epilogue::Cursor at = epilogue.cursor(top + 8 * half + lane / 4, left + lane % 4 * 2);
#pragma unroll
    for (int i = 0; i < BLOCK_N / 8; ++i) {
      float2* const to = reinterpret_cast<float2*>(at.to + 8 * i);
      const float2 pair{sums[4 * i + 2 * half], sums[4 * i + 2 * half + 1]};
      if (8 * i < at.room && ACCUMULATES) atomicAdd(to, pair);
      if (8 * i < at.room && !ACCUMULATES) *to = pair;
    }
  }
}

// `warp` counts the consumers' warps.
KW_INLINE void consume(Pipeline& pipeline, int warp, const Size& size, const int* ends,
                       const Output& output, const TensorMap& c) {
  Staged staged(pipeline.stages + Pipeline::BYTES, warp, c, output);
  Pipeline::Sums sums = {};
  for_each_tile(size, ends, [&](const TileWork& work, const Group& group) {
    const int top = work.row + warp / 4 * Pipeline::ROW_TILES * 64;
    if (!ALONG_K && top >= group.end) return pipeline.pass(work);
    if (work.k_end == 0) {
#pragma unroll
      for (int i = 0; i < Pipeline::ROW_TILES * BLOCK_N / 2; ++i)
        sums[i / (BLOCK_N / 2)][i % (BLOCK_N / 2)] = 0;
    }
    pipeline.consume(sums, warp / 4, work, GroupLoop{staged, group.rows()});
    const Epilogue epilogue = group.epilogue(output, size);
#if STAGED
    staged.take(sums, epilogue, top + warp % 4 * 16, work.column, group.matrix_of_c());
#else
#pragma unroll
    for (int i = 0; i < Pipeline::ROW_TILES; ++i)
      store_wide(sums[i], epilogue, top + 64 * i + warp % 4 * 16, work.column);
#endif
  });
  if (STAGED) staged.drain();
}

__global__ void __launch_bounds__(Pipeline::THREADS, 1)
    grouped_wgmma(const __grid_constant__ Size size, const int* ends,
                  const __grid_constant__ Output output, const __grid_constant__ OperandMaps a,
                  const __grid_constant__ OperandMaps b, const __grid_constant__ TensorMap c,
                  u32* paces) {
  const SharedAddress shared = aligned_dynamic_shared();
  Pipeline pipeline{shared, {shared + Pipeline::BYTES + STAGING_BYTES}};
  const int warp = warp_index();
  pipeline.start(warp);
  wait_for_previous_launch();
  if (warp < 4) {
    Pipeline::become_producer();
    if (warp < 2) produce(pipeline, warp, size, ends, a, b, paces);
  } else {
    Pipeline::become_consumer();
    let_next_launch_start();
    consume(pipeline, warp - 4, size, ends, output, c);
  }
}
