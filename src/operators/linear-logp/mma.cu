// Log-probabilities from hidden states on mma.sync: the GEMM's main loop, with a softmax for its
// epilogue.
//   Tile          BLOCK_M tokens x BLOCK_N of the vocabulary; one block a tile
//   Accumulation  f32; the logits are never rounded to 16 bits
//   Runs on       sm_80 and later, and the cpu device
#include "../gemm/mma_tile.cuh"
#include "parts.cuh"

constexpr int WARPS_ACROSS = BLOCK_N / WARP_N;

__global__ void __launch_bounds__(THREADS)
    linear_logp_mma(Size size, Targets targets, Parts parts, Operand a, Operand b) {
  extern __shared__ Mass of_warps[][WARPS_ACROSS];
  const TileIndex tile = tile_of(size, blockIdx.x);
  Sums sums = {};
  wait_for_previous_launch();
  TileProduct(size, a, b, tile).add_to(sums);
  __syncthreads();
#pragma unroll
  for (int i = 0; i < WARP_M / 16; ++i) {
    const int row = warp_row() + 16 * i, own = row + threadIdx.x % 32 / 4;
    Mass masses[2];
    weigh_strip(masses, sums[i], size, targets, parts, tile.m * BLOCK_M + row,
                tile.n * BLOCK_N + warp_column());
    if (threadIdx.x % 4 == 0)
      of_warps[own][warp_column() / WARP_N] = masses[0],
                                    of_warps[own + 8][warp_column() / WARP_N] = masses[1];
  }
  __syncthreads();
  for (int row = threadIdx.x; row < lesser(BLOCK_M, size.m - tile.m * BLOCK_M); row += THREADS) {
    Mass mass = of_warps[row][0];
    for (int i = 1; i < WARPS_ACROSS; ++i) mass.merge(of_warps[row][i], scale_of(targets));
    parts.at(tile.m * BLOCK_M + row, tile.n) = mass;
  }
}
