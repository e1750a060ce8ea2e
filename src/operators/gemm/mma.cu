// GEMM on tensor cores through mma.sync, fed by cp.async.
//   Tile          BLOCK_M x BLOCK_N x 128 bytes of k; WARP_M x WARP_N a warp
//   Launch        persistent. A tile's first copies start before the last one's results leave.
//   Memory        a ring of STAGES swizzled panels; ldmatrix fragments, double-buffered in
//                 registers
//   Accumulation  f32, from f16, bf16, tf32 or (sm_89 up) e4m3
//   Runs on       sm_80 and later, and the cpu device. Rows start on 16 bytes (see repack.cu).
#include "block_scales.cuh"
#include "mma_tile.cuh"

__global__ void __launch_bounds__(THREADS)
    gemm_mma(Size size, Operand a, Operand b, Output output) {
  const u32 tiles = size.batch * tiles_in(size.m, BLOCK_M) * tiles_in(size.n, BLOCK_N);
  wait_for_previous_launch();
  TileProduct product(size, a, b, tile_of(size, blockIdx.x));
  for (u32 index = blockIdx.x; index < tiles; index += gridDim.x) {
    Sums sums = {};
#if BLOCK_SCALED
    const TileIndex own = tile_of(size, index);
    product.add_to(sums, BlockScales<WARP_M / 16, 16, WARP_N>(output, size, own.batch,
                                                              own.m * BLOCK_M + warp_row(),
                                                              own.n * BLOCK_N + warp_column(), 0));
#else
    product.add_to(sums);
#endif
    if (index + gridDim.x >= tiles) {
      let_next_launch_start();
    } else {
      product = TileProduct(size, a, b, tile_of(size, index + gridDim.x));
    }
    const TileIndex tile = tile_of(size, index);
    store_tile(sums, Epilogue(output, size, tile.batch), tile.m * BLOCK_M, tile.n * BLOCK_N);
  }
}
