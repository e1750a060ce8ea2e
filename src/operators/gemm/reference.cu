// The float64 reference for shapes too large for the host. Tests hold it against reference.ts.
//   Tile    64 x 64 x 16 through shared memory, 4 x 4 for each of 256 threads
#include "problem.cuh"

constexpr int TILE = 64, DEPTH = 16, PER_THREAD = 4, SPAN = TILE / PER_THREAD;

template <bool MN> KW_INLINE void load_tile(double (&to)[DEPTH][TILE + 1], const Operand& from, int batch, i64 first, int extent, i64 k0, int depth) {
  for (int i = threadIdx.x; i < TILE * DEPTH; i += SPAN * SPAN) {
    const int along = MN ? i % TILE : i / DEPTH, down = MN ? i / TILE : i % DEPTH;
    const i64 at = first + along, k = k0 + down;
    to[down][along] = at < extent && k < depth ? to_float(from.data[batch * from.stride + (MN ? k * from.ld + at : at * from.ld + k)]) : 0;
  }
}

__global__ void __launch_bounds__(SPAN * SPAN) gemm_reference(Size size, Operand a, Operand b, OutputOf<double> output) {
  __shared__ double a_tile[DEPTH][TILE + 1], b_tile[DEPTH][TILE + 1];
  const TileIndex tile = tile_at(blockIdx.x, tiles_in(size.m, TILE), tiles_in(size.n, TILE), 16);
  const int y = threadIdx.x / SPAN, x = threadIdx.x % SPAN;
  double sums[PER_THREAD][PER_THREAD] = {};
  for (i64 k0 = 0; k0 < size.k; k0 += DEPTH) {
    load_tile<A_MN>(a_tile, a, tile.batch, i64(tile.m) * TILE, size.m, k0, size.k);
    load_tile<B_MN>(b_tile, b, tile.batch, i64(tile.n) * TILE, size.n, k0, size.k);
    __syncthreads();
    for (int k = 0; k < DEPTH; ++k) {
      for (int i = 0; i < PER_THREAD; ++i) {
        for (int j = 0; j < PER_THREAD; ++j) sums[i][j] += a_tile[k][y + SPAN * i] * b_tile[k][x + SPAN * j];
      }
    }
    __syncthreads();
  }
  const double alpha = output.scale_a ? double(output.alpha) * *output.scale_a * *output.scale_b : output.alpha;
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
