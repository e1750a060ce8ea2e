// GEMM on tensor cores through mma.sync, fed by cp.async.
//   Tile          BLOCK_M x BLOCK_N x 128 bytes of k; WARP_M x WARP_N a warp
//   Launch        one block a tile
//   Memory        a ring of STAGES swizzled panels; ldmatrix fragments, double-buffered in
//                 registers
//   Accumulation  f32, from f16, bf16, tf32 or (sm_89 up) e4m3
//   Runs on       sm_80 and later, and the cpu device. Rows start on 16 bytes (see repack.cu).
#include "mma_tile.cuh"

__global__ void __launch_bounds__(THREADS)
    gemm_mma(Size size, Operand a, Operand b, Output output) {
  const TileIndex tile = own_tile(size);
  Sums sums = {};
  multiply_tile(sums, size, a, b, tile);
  const Epilogue epilogue(output, size, tile.batch);
#pragma unroll
  for (int i = 0; i < WARP_M / 16; ++i) {
    epilogue.store_fragments<WARP_N / 8>(sums[i], tile.m * BLOCK_M + warp_row() + 16 * i,
                                         tile.n * BLOCK_N + warp_column());
  }
}
