// Log-probabilities from hidden states on Hopper: the GEMM's pipeline, with a softmax for its
// epilogue.
//   Tile          128 tokens x BLOCK_N of the vocabulary x 64 of the hidden size
//   Launch        persistent, in clusters of CLUSTER_M that share the weights, kept in step
//                 (pace.cuh). The two consumers finish a tile in turn (staggered.cuh).
//   Accumulation  f32; the logits are never rounded to 16 bits
//   Runs on       sm_90a
#include <kw/pace.cuh>
#include <kw/staggered.cuh>

#include "parts.cuh"

constexpr int BLOCK_M = 128;
using Pipeline = TilePipeline<In, BLOCK_M, BLOCK_N, STAGES, CLUSTER_M, 1, false, false>;

template <class F>
KW_INLINE void for_each_tile(const Size& size, F visit) {
  const u32 down = tiles_in(size.m, BLOCK_M * CLUSTER_M), across = tiles_in(size.n, BLOCK_N);
  for (u32 unit = blockIdx.x / CLUSTER_M; unit < down * across; unit += gridDim.x / CLUSTER_M) {
    const TileIndex tile = tile_at(unit, down, across, BAND / CLUSTER_M);
    visit(TileWork{int(tile.m * CLUSTER_M + blockIdx.x % CLUSTER_M) * BLOCK_M, tile.n * BLOCK_N, 0,
                   0, tiles_in(size.k, Pipeline::BLOCK_K)});
  }
}

__global__ void __launch_bounds__(Pipeline::THREADS, 1)
    linear_logp_wgmma(const __grid_constant__ Size size, const __grid_constant__ Targets targets,
                      const __grid_constant__ Parts parts, const __grid_constant__ OperandMaps a,
                      const __grid_constant__ OperandMaps b, u32* paces) {
  const SharedAddress shared = aligned_dynamic_shared();
  Pipeline pipeline{shared, {shared + Pipeline::BYTES}};
  const int warp = warp_index(), lane = threadIdx.x % 32;
  pipeline.start(warp);
  if (warp < 4) {
    Pipeline::become_producer();
    if (warp < 2 && elect_one()) {
      Pace pace{warp == 0 ? paces : nullptr};
      for_each_tile(size, [&](const TileWork& tile) {
        pace.load_tile(tile, [&](const TileWork& work) {
          pipeline.produce(warp, a, b, size.m, size.n, work);
        });
      });
      pace.leave();
      pipeline.finish();
    }
  } else {
    Pipeline::become_consumer();
    Pipeline::Sums sums = {};
    for_each_tile(size, [&](const TileWork& work) {
      const int consumer = warp / 4 - 1;
      PlainLoop plain;
      pipeline.consume(sums, consumer, work, Staggered<STAGES, PlainLoop>(plain, consumer, work));
      const int row = work.row + 16 * (warp - 4), own = row + lane / 4 + lane % 2 * 8;
      Mass masses[2];
      weigh_strip(masses, sums[0], size, targets, parts, row, work.column);
      if (lane % 4 == 0 && own < size.m) parts.at(own, work.column / BLOCK_N) = masses[0];
      if (lane % 4 == 1 && own < size.m) parts.at(own, work.column / BLOCK_N) = masses[1];
    });
  }
}
