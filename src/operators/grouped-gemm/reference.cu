// The float64 reference for shapes too large for the host.
//   Launch   x: tiles across. y: blocks that take a group's tiles down in turn. z: groups.
#include "../gemm/reference_tile.cuh"
#include "groups.cuh"

__global__ void __launch_bounds__(SPAN* SPAN)
    grouped_reference(Size size, const int* ends, Operand a, Operand b, OutputOf<double> output) {
  const Group group =
      first_group(size, ends, [](const Group& one) { return one.index == blockIdx.z; });
  const Size own = group.part_of(size);
  double* c = output.data + group.matrix_of_c() * output.stride + group.first_row() * output.ld;
  for (int down = blockIdx.y; down < ceil_div(own.m, TILE); down += gridDim.y) {
    double sums[PER_THREAD][PER_THREAD] = {};
    multiply_tile(sums, own, group.part_of_a(a), group.part_of_b(b), {down, int(blockIdx.x), 0});
#pragma unroll
    for (int i = 0; i < PER_THREAD * PER_THREAD; ++i) {
      const int row = down * TILE + threadIdx.x / SPAN + i / PER_THREAD * SPAN;
      const int column = blockIdx.x * TILE + threadIdx.x % SPAN + i % PER_THREAD * SPAN;
      if (row < own.m && column < own.n)
        c[row * output.ld + column] = sums[i / PER_THREAD][i % PER_THREAD];
    }
  }
}
