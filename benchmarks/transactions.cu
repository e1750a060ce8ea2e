// Ten ways to touch memory. transactions.mjs counts them on the cpu device and under Nsight
// Compute.
#include <cuda_fp16.h>

constexpr int N = 128;
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__global__ void copy_offset(const float* x, float* y) { y[INDEX] = x[INDEX + 3]; }

__global__ void copy_strided(const float* x, float* y) { y[INDEX] = x[INDEX * 3]; }

__global__ void copy_vectors(const float4* x, float4* y) { y[INDEX] = x[INDEX]; }

__global__ void gather_halves(const __half* x, __half* y) {
  y[INDEX] = x[INDEX * 2654435761u >> 20];
}

__global__ void every_third(const double* x, double* y) {
  if (INDEX % 3 == 0) y[INDEX] = x[INDEX] + 1;
}

template <int PAD>
__global__ void transpose(const float* x, float* y) {
  __shared__ float tile[32][32 + PAD];
  const int row = blockIdx.y * 32, column = blockIdx.x * 32;
  tile[threadIdx.y][threadIdx.x] = x[(row + threadIdx.y) * N + column + threadIdx.x];
  __syncthreads();
  y[(column + threadIdx.y) * N + row + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
}

__global__ void interleaved_sum(const float* x, float* y, int threads) {
  __shared__ float parts[256];
  parts[threadIdx.x] = x[INDEX];
  for (int step = 1; step < threads; step *= 2) {
    __syncthreads();
    const int i = 2 * step * threadIdx.x;
    if (i < threads) parts[i] += parts[i + step];
  }
  if (threadIdx.x == 0) y[blockIdx.x] = parts[0];
}

__global__ void naive_product(const float* a, const float* b, float* c, int n) {
  const int row = blockIdx.x * 16 + threadIdx.x, column = blockIdx.y * 16 + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

__global__ void shared_vectors(const float4* x, float4* y) {
  __shared__ float4 staged[512];
  staged[threadIdx.x * 2] = x[INDEX];
  __syncthreads();
  y[INDEX] = staged[(threadIdx.x + 40) % 256 * 2];
}

template <class T>
T* zeros() {
  T* data;
  cudaMalloc(&data, 1 << 20);
  cudaMemset(data, 0, 1 << 20);
  return data;
}

int main() {
  copy_offset<<<32, 256>>>(zeros<float>(), zeros<float>());
  copy_strided<<<32, 256>>>(zeros<float>(), zeros<float>());
  copy_vectors<<<32, 256>>>(zeros<float4>(), zeros<float4>());
  gather_halves<<<32, 256>>>(zeros<__half>(), zeros<__half>());
  every_third<<<32, 200>>>(zeros<double>(), zeros<double>());
  transpose<0><<<dim3(4, 4), dim3(32, 32)>>>(zeros<float>(), zeros<float>());
  transpose<1><<<dim3(4, 4), dim3(32, 32)>>>(zeros<float>(), zeros<float>());
  interleaved_sum<<<32, 256>>>(zeros<float>(), zeros<float>(), 256);
  naive_product<<<dim3(4, 4), dim3(16, 16)>>>(zeros<float>(), zeros<float>(), zeros<float>(), 64);
  shared_vectors<<<32, 256>>>(zeros<float4>(), zeros<float4>());
  return cudaDeviceSynchronize();
}
