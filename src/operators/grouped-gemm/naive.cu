// Grouped GEMM, the baseline: one thread for each element of C, straight from global memory.
//   Launch        256 threads a block, along the rows of C
//   Accumulation  f32
//   Runs on       any GPU, and the cpu device
#include "groups.cuh"

__global__ void __launch_bounds__(256)
    grouped_naive(Size size, const int* ends, Operand a, Operand b, Output output) {
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x, per_matrix = i64(size.m) * size.n;
  const int matrix = index / per_matrix, row = index % per_matrix / size.n, column = index % size.n;
  if (matrix >= (ALONG_K ? size.batch : 1)) return;
  const Group group = first_group(
      size, ends, [&](const Group& one) { return ALONG_K ? one.index == matrix : row < one.end; });

  const In* a_row = group.part_of_a(a).data + (A_MN ? row : (row - group.begin) * a.ld);
  const In* b_column = group.part_of_b(b).data + (B_MN ? column : column * b.ld);
  float sum = 0;
  for (i64 k = 0; k < group.part_of(size).k; ++k)
    sum += to_float(a_row[A_MN ? k * a.ld : k]) * to_float(b_column[B_MN ? k * b.ld : k]);
  group.epilogue(output, size).store<1>(&sum, row, column);
}
