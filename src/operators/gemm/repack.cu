// Copies an operand into rows that start on 128 bytes, which TMA, cp.async and vector loads need.
// The copy's padding holds zeros. Both kernels stride over any grid of 256-thread blocks.
#include <kw/rows.cuh>

#include "problem.cuh"

struct Copy {
  In* data;
  i64 ld;
  int rows, columns, batch;  // of the source
};

constexpr int CHUNK = 16 / sizeof(In);

// Each thread writes 16 bytes. Its source is misaligned, so it reads the two aligned words around
// it.
__global__ void __launch_bounds__(256) realign(Operand from, Copy to) {
  let_next_launch_start();
  wait_for_previous_launch();
  const u32 chunks = to.ld / CHUNK;
  const i64 total = i64(to.batch) * to.rows * chunks;
  for (i64 i = i64(blockIdx.x) * 256 + threadIdx.x; i < total; i += i64(gridDim.x) * 256) {
    const i64 line = total >> 32 ? i / chunks : u32(i) / chunks;
    const i64 column = (i - line * chunks) * CHUNK, batch = to.batch == 1 ? 0 : line / to.rows;
    const In* source =
        from.data + batch * from.stride + (line - batch * to.rows) * from.ld + column;
    uint4 chunk = {};
    if (column + 2 * CHUNK <= to.columns) {
      chunk = load_unaligned(source);
    } else {
#pragma unroll
      for (int j = 0; j < CHUNK; ++j) {
        if (column + j < to.columns) reinterpret_cast<In*>(&chunk)[j] = source[j];
      }
    }
    reinterpret_cast<uint4*>(to.data)[i] = chunk;
  }
}

// For tf32 and fp8, whose tensor-core operands must have k contiguous.
__global__ void __launch_bounds__(256) transpose(Operand from, Copy to) {
  constexpr int TILE = 64;
  __shared__ In tile[TILE][TILE + 4 / sizeof(In)];
  let_next_launch_start();
  wait_for_previous_launch();
  const i64 across = tiles_in(to.columns, TILE), down = ceil_div(to.ld, i64(TILE));
  const int x = threadIdx.x % TILE;
  for (i64 i = blockIdx.x; i < to.batch * across * down; i += gridDim.x) {
    const i64 batch = i / (across * down), row = i / across % down * TILE,
              column = i % across * TILE;
#pragma unroll
    for (int y = threadIdx.x / TILE; y < TILE; y += 256 / TILE) {
      const bool inside = row + y < to.rows && column + x < to.columns;
      tile[y][x] =
          inside ? from.data[batch * from.stride + (row + y) * from.ld + column + x] : In{};
    }
    __syncthreads();
#pragma unroll
    for (int y = threadIdx.x / TILE; y < TILE; y += 256 / TILE) {
      if (column + y < to.columns && row + x < to.ld)
        to.data[(batch * to.columns + column + y) * to.ld + row + x] = tile[x][y];
    }
    __syncthreads();
  }
}
