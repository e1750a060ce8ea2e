// Adds a vector to a running total. add.sycl.cpp is its port, which forgets how the total starts.
#include <cstdio>
#include <vector>

__global__ void vectorAdd(const float* a, float* result, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) result[i] += a[i];
}

int main() {
  const int n = 1024;
  std::vector<float> host(n);
  for (int i = 0; i < n; ++i) host[i] = i;

  float *d_a, *d_result;
  cudaMalloc(&d_a, n * sizeof(float));
  cudaMalloc(&d_result, n * sizeof(float));
  cudaMemcpy(d_a, host.data(), n * sizeof(float), cudaMemcpyHostToDevice);
  cudaMemset(d_result, 0, n * sizeof(float));

  vectorAdd<<<n / 256, 256>>>(d_a, d_result, n);

  cudaMemcpy(host.data(), d_result, n * sizeof(float), cudaMemcpyDeviceToHost);
  printf("result[5] = %g\n", host[5]);
  cudaFree(d_a);
  cudaFree(d_result);
}
