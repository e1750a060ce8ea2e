// GEMM, the baseline: one thread for each element of C, straight from global memory.
//   Launch        256 threads a block, along the rows of C
//   Accumulation  f32
//   Runs on       any GPU, and the cpu device
#include "block_scales.cuh"

__global__ void __launch_bounds__(256) gemm_naive(Size size, Operand a, Operand b, Output output) {
  const i64 index = i64(blockIdx.x) * blockDim.x + threadIdx.x, per_matrix = i64(size.m) * size.n;
  if (index >= per_matrix * size.batch) return;
  const int batch = index / per_matrix, row = index % per_matrix / size.n, column = index % size.n;

  const In* a_row = a.data + batch * a.stride + (A_MN ? row : row * a.ld);
  const In* b_column = b.data + batch * b.stride + (B_MN ? column : column * b.ld);
  float sum = 0;
  for (i64 k = 0; k < size.k; ++k) {
    const float scale =
        BLOCK_SCALED ? output.scale_a[scales_of_row(size, batch, row) + k / SCALE_BLOCK] *
                           output.scale_b[scales_of_column(size, batch, column) + k / SCALE_BLOCK]
                     : 1;
    sum += scale * to_float(a_row[A_MN ? k * a.ld : k]) * to_float(b_column[B_MN ? k * b.ld : k]);
  }
  Epilogue(output, size, batch).store<1>(&sum, row, column);
}
