// RMSNorm: y = x / sqrt(mean(x²) + eps) * weight. One block of BLOCK threads for each row.
#include <cuda_fp16.h>

template <int THREADS>
__device__ float block_sum(float value) {
  __shared__ float warp_sums[THREADS / 32];
  for (int gap = 16; gap > 0; gap /= 2) value += __shfl_xor_sync(~0u, value, gap);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = value;
  __syncthreads();
  float total = 0;
  for (float sum : warp_sums) total += sum;
  return total;
}

__global__ void rmsnorm(const __half* x, const __half* weight, __half* y, int columns, float eps) {
  x += size_t(blockIdx.x) * columns;
  y += size_t(blockIdx.x) * columns;
  float squares = 0;
  for (int i = threadIdx.x; i < columns; i += BLOCK)
    squares += __half2float(x[i]) * __half2float(x[i]);
  const float scale = rsqrtf(block_sum<BLOCK>(squares) / columns + eps);
  for (int i = threadIdx.x; i < columns; i += BLOCK)
    y[i] = __float2half(__half2float(x[i]) * scale * __half2float(weight[i]));
}
