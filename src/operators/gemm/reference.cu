// The float64 reference for shapes too large for the host. Tests hold it against reference.ts.
//   Tile    64 x 64 x 16 through shared memory, 4 x 4 for each of 256 threads
#include "reference_tile.cuh"

__global__ void __launch_bounds__(SPAN* SPAN)
    gemm_reference(Size size, Operand a, Operand b, OutputOf<double> output) {
  const TileIndex tile = tile_at(blockIdx.x, tiles_in(size.m, TILE), tiles_in(size.n, TILE), 16);
  const int y = threadIdx.x / SPAN, x = threadIdx.x % SPAN;
  double sums[PER_THREAD][PER_THREAD] = {};
  multiply_tile(sums, size, a, b, tile, output.scale_a, output.scale_b);
  const double alpha = output.scale_a && !BLOCK_SCALED
                           ? double(output.alpha) * *output.scale_a * *output.scale_b
                           : output.alpha;
#pragma unroll
  for (int i = 0; i < PER_THREAD; ++i) {
#pragma unroll
    for (int j = 0; j < PER_THREAD; ++j) {
      const i64 row = i64(tile.m) * TILE + y + SPAN * i, column = i64(tile.n) * TILE + x + SPAN * j;
      if (row >= size.m || column >= size.n) continue;
      double& c = output.data[tile.batch * output.stride + row * output.ld + column];
      const double bias = output.bias ? to_float(output.bias[column]) : 0;
      c = activate(alpha * sums[i][j] + (output.beta != 0 ? output.beta * c : 0) + bias);
    }
  }
}
