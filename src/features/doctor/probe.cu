// The doctor's proof that a kernel compiles and runs: out[i] = i / 2 + 1, through half precision.
// With HEADERS it uses the toolkit's cuda_fp16.h, and without them Kernelwright's own types.
#if HEADERS
#include <cuda_fp16.h>
__device__ float through_half(float x) {
  return __half2float(__hfma(__float2half(x), __float2half(0.5f), __float2half(1)));
}
#else
#include <kw/numeric.cuh>
__device__ float through_half(float x) { return kw::to_float(kw::from_float<kw::f16>(x / 2 + 1)); }
#endif

__global__ void probe(float* out) { out[threadIdx.x] = through_half(threadIdx.x); }
