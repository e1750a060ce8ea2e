// X Wᵀ on Hopper: the GEMM's pipeline, with exponentials.cuh for its epilogue.
//   Tile          128 tokens x BLOCK_N of the vocabulary x 64 of the hidden size
//   Launch        persistent, in clusters of CLUSTER_M that share the weights. The two consumers
//                 finish a tile in turn (staggered.cuh).
//   Memory        a ring of STAGES. Results leave through TMA: gradients, during the next tile.
//   Accumulation  f32
//   Runs on       sm_90a
#include <kw/staggered.cuh>

#include "../gemm/staged_output.cuh"
#include "exponentials.cuh"

constexpr int BLOCK_M = 128, BAND_ROWS = 4096;
using Pipeline = TilePipeline<In, BLOCK_M, BLOCK_N, STAGES, CLUSTER_M, 1, false, false>;
constexpr int STAGING_BYTES = 4 * Pipeline::CONSUMERS * WARP_STAGING_BYTES;

template <class F>
KW_INLINE void for_each_tile(const Size& size, u32 count, F visit) {
  constexpr u32 HEIGHT = BLOCK_M * CLUSTER_M;
  const u32 down = ceil_div(count, HEIGHT), across = tiles_in(size.n, BLOCK_N);
  for (u32 unit = blockIdx.x / CLUSTER_M; unit < down * across; unit += gridDim.x / CLUSTER_M) {
    const TileIndex tile =
        tile_at(unit, down, across, ceil_div(down, ceil_div(down, BAND_ROWS / HEIGHT)));
    visit(TileWork{int(tile.m * CLUSTER_M + blockIdx.x % CLUSTER_M) * BLOCK_M, tile.n * BLOCK_N, 0,
                   0, tiles_in(size.k, Pipeline::BLOCK_K)});
  }
}

__global__ void __launch_bounds__(Pipeline::THREADS, 1)
    exponentials_wgmma(const __grid_constant__ Size size, const __grid_constant__ Rows rows,
                       const __grid_constant__ Output output, const __grid_constant__ OperandMaps a,
                       const __grid_constant__ OperandMaps b, const __grid_constant__ TensorMap c) {
  const SharedAddress shared = aligned_dynamic_shared();
  Pipeline pipeline{shared, {shared + Pipeline::BYTES + STAGING_BYTES}};
  const int warp = warp_index(), count = uniform(*rows.count);
  if (count == 0) return;
  pipeline.start(warp);
  if (warp < 4) {
    Pipeline::become_producer();
    if (warp < 2 && elect_one()) {
      for_each_tile(size, count, [&](const TileWork& work) {
        pipeline.produce(warp, a, b, size.m, size.n, work);
      });
      pipeline.finish();
    }
  } else {
    Pipeline::become_consumer();
    StagedOutput<1> staged(shared + Pipeline::BYTES, warp - 4, c, output);
    Pipeline::Sums sums = {};
    for_each_tile(size, count, [&](const TileWork& work) {
      const int consumer = warp / 4 - 1, top = work.row + 16 * (warp - 4);
      pipeline.consume(sums, consumer, work,
                       Staggered<STAGES, decltype(staged)>(staged, consumer, work));
      staged.flush();
      exponentiate<MASSES, RESULT>(sums[0], rows, count, size.n, top, work.column);
      if (RESULT) staged.take(sums, {output, size, 0}, top, work.column, 0);
    });
    staged.drain();
  }
}
