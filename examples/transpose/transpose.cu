// Transposes a matrix through 32 x 32 tiles of shared memory. Blocks are 32 x 8 threads.
__global__ void transpose(const float* in, float* out, int rows, int columns) {
  __shared__ float tile[32][32];
  const int top = blockIdx.y * 32, left = blockIdx.x * 32, x = threadIdx.x;
  for (int step = 0, y = threadIdx.y; step < 4; ++step, y += 8) {
    if (top + y < rows && left + x < columns) tile[y][x] = in[size_t(top + y) * columns + left + x];
  }
  __syncthreads();
  for (int step = 0, y = threadIdx.y; step < 4; ++step, y += 8) {
    if (left + y < columns && top + x < rows) out[size_t(left + y) * rows + top + x] = tile[x][y];
  }
}
