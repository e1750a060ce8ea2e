// X Wᵀ on mma.sync: the GEMM's main loop, with exponentials.cuh for its epilogue.
//   Tile          BLOCK_M tokens x BLOCK_N of the vocabulary; one block a tile
//   Accumulation  f32
//   Runs on       sm_80 and later, and the cpu device
#include "../gemm/mma_tile.cuh"
#include "exponentials.cuh"

__global__ void __launch_bounds__(THREADS)
    exponentials_mma(Size size, Rows rows, Output output, Operand a, Operand b) {
  const TileIndex tile = tile_of(size, blockIdx.x);
  size.m = *rows.count;
  if (tile.m * BLOCK_M >= size.m) return;
  Sums sums = {};
  TileProduct(size, a, b, tile).add_to(sums);
#pragma unroll
  for (int i = 0; i < WARP_M / 16; ++i)
    exponentiate<MASSES, RESULT>(sums[i], rows, size.m, size.n,
                                 tile.m * BLOCK_M + warp_row() + 16 * i,
                                 tile.n * BLOCK_N + warp_column());
  if (RESULT)
    store_tile(sums, {output, {size.m, int(output.ld)}, 0}, tile.m * BLOCK_M, tile.n * BLOCK_N);
}
