// Grouped GEMM on mma.sync: the GEMM's main loop, over the tiles of every group.
//   Tile          BLOCK_M x BLOCK_N x 64
//   Launch        persistent. Blocks find their tiles from the ends, so one grid serves all.
//   Accumulation  f32
//   Runs on       sm_80 and later, and the cpu device
#include "../gemm/mma_tile.cuh"
#include "groups.cuh"

__global__ void __launch_bounds__(THREADS)
    grouped_mma(Size size, const int* ends, Operand a, Operand b, Output output) {
  GroupWalk<BLOCK_M, BLOCK_N> walk{size, ends};
  Group group;
  TileIndex tile;
  wait_for_previous_launch();
  for (u32 number = blockIdx.x; walk.find(number, group, tile); number += gridDim.x) {
    Sums sums = {};
    TileProduct(group.part_of(size), group.part_of_a(a), group.part_of_b(b), tile).add_to(sums);
    store_tile(sums, group.epilogue(output, size), group.first_row() + tile.m * BLOCK_M,
               tile.n * BLOCK_N);
  }
}
