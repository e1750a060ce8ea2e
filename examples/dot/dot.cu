// A whole program: the dot product of two vectors, held against the host's.
#include <cmath>
#include <cstdio>
#include <cstdlib>

constexpr int THREADS = 256;

__global__ void dot(const float* a, const float* b, float* result, int n) {
  __shared__ float partial[THREADS];
  float sum = 0;
  for (int i = blockIdx.x * THREADS + threadIdx.x; i < n; i += gridDim.x * THREADS) {
    sum += a[i] * b[i];
  }
  partial[threadIdx.x] = sum;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(result, partial[0]);
}

int main(int argc, char** argv) {
  const int n = argc > 1 ? atoi(argv[1]) : 100000;
  float *a, *b, *result;
  cudaMallocManaged(&a, n * sizeof(float));
  cudaMallocManaged(&b, n * sizeof(float));
  cudaMallocManaged(&result, sizeof(float));
  double expected = *result = 0;
  for (int i = 0; i < n; ++i) {
    a[i] = i % 7, b[i] = i % 3 - 0.5f;
    expected += a[i] * b[i];
  }

  dot<<<64, THREADS>>>(a, b, result, n);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;

  printf("dot = %.1f, expected %.1f\n", *result, expected);
  return std::fabs(*result - expected) > 1e-4 * expected;
}
