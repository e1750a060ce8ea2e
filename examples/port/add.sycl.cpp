// The port of add.cu. Its total starts at 1, where the original's starts at 0.
#include <cstdio>
#include <sycl/sycl.hpp>
#include <vector>

void vectorAdd(const float* a, float* result, int n, const sycl::nd_item<1>& item) {
  const int i = item.get_global_id(0);
  if (i < n) result[i] += a[i];
}

int main() {
  const int n = 1024;
  std::vector<float> host(n);
  for (int i = 0; i < n; ++i) host[i] = i;

  sycl::queue queue{sycl::property::queue::in_order()};
  float* d_a = sycl::malloc_device<float>(n, queue);
  float* d_result = sycl::malloc_device<float>(n, queue);
  queue.memcpy(d_a, host.data(), n * sizeof(float));
  queue.fill(d_result, 1.0f, n).wait();

  queue.parallel_for(sycl::nd_range<1>(n, 256),
                     [=](sycl::nd_item<1> item) { vectorAdd(d_a, d_result, n, item); });

  queue.memcpy(host.data(), d_result, n * sizeof(float)).wait();
  printf("result[5] = %g\n", host[5]);
  sycl::free(d_a, queue);
  sycl::free(d_result, queue);
}
