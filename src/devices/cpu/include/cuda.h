// The driver API's queries, memory and tensor maps, in terms of the runtime. It has no modules.
#pragma once
#define __cuda_cuda_h__
#include "cuda_runtime.h"

typedef uint32_t cuuint32_t;
typedef uint64_t cuuint64_t;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st* CUcontext;
typedef cudaStream_t CUstream;
struct CUlaunchAttribute {
  int id;
  cudaLaunchAttributeValue value;
};
// The runtime's errors have the same numbers.
enum CUresult : unsigned {
  CUDA_SUCCESS,
  CUDA_ERROR_INVALID_VALUE,
  CUDA_ERROR_OUT_OF_MEMORY,
  CUDA_ERROR_NOT_INITIALIZED,
  CUDA_ERROR_NO_DEVICE = 100,
  CUDA_ERROR_INVALID_DEVICE,
  CUDA_ERROR_NOT_SUPPORTED = 801,
  CUDA_ERROR_UNKNOWN = 999
};
enum CUdevice_attribute {
  CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK = cudaDevAttrMaxThreadsPerBlock,
  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK = cudaDevAttrMaxSharedMemoryPerBlock,
  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = cudaDevAttrMaxSharedMemoryPerBlockOptin,
  CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = cudaDevAttrMaxThreadsPerMultiProcessor,
  CU_DEVICE_ATTRIBUTE_WARP_SIZE = cudaDevAttrWarpSize,
  CU_DEVICE_ATTRIBUTE_CLOCK_RATE = cudaDevAttrClockRate,
  CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = cudaDevAttrMemoryClockRate,
  CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = cudaDevAttrGlobalMemoryBusWidth,
  CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = cudaDevAttrL2CacheSize,
  CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = cudaDevAttrMultiProcessorCount,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = cudaDevAttrComputeCapabilityMajor,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = cudaDevAttrComputeCapabilityMinor,
};

inline CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
inline CUresult cuGetErrorName(CUresult error, const char** text) {
  return *text = cudaGetErrorName(cudaError_t(error)), CUDA_SUCCESS;
}
inline CUresult cuGetErrorString(CUresult error, const char** text) {
  return *text = cudaGetErrorString(cudaError_t(error)), CUDA_SUCCESS;
}
inline CUresult cuDriverGetVersion(int* version) { return CUresult(cudaDriverGetVersion(version)); }
inline CUresult cuDeviceGetCount(int* count) { return CUresult(cudaGetDeviceCount(count)); }
inline CUresult cuDeviceGet(CUdevice* device, int number) {
  return *device = number, number ? CUDA_ERROR_INVALID_DEVICE : CUDA_SUCCESS;
}
inline CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return CUresult(cudaDeviceGetAttribute(value, cudaDeviceAttr(attribute), device));
}
inline CUresult cuDeviceGetName(char* name, int room, CUdevice device) {
  cudaDeviceProp properties{};
  const cudaError_t error = cudaGetDeviceProperties(&properties, device);
  return snprintf(name, room, "%s", properties.name), CUresult(error);
}
inline CUresult cuMemGetInfo(size_t* available, size_t* total) {
  return CUresult(cudaMemGetInfo(available, total));
}
inline CUresult cuDeviceTotalMem(size_t* total, CUdevice) {
  size_t available;
  return cuMemGetInfo(&available, total);
}

// The one device has one context.
template <class... A>
CUresult cuCtxCreate(CUcontext* context, A...) {
  return *context = CUcontext(1), CUDA_SUCCESS;
}
inline CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice) {
  return cuCtxCreate(context);
}
inline CUresult cuCtxGetCurrent(CUcontext* context) { return cuCtxCreate(context); }
inline CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
inline CUresult cuCtxDestroy(CUcontext) { return CUDA_SUCCESS; }
inline CUresult cuCtxSynchronize() { return CUresult(cudaDeviceSynchronize()); }

inline CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  return CUresult(cudaMalloc((void**)pointer, bytes));
}
inline CUresult cuMemFree(CUdeviceptr pointer) { return CUresult(cudaFree((void*)pointer)); }
KW_THIN CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t bytes) {
  return CUresult(cudaMemcpy((void*)to, from, bytes, cudaMemcpyHostToDevice));
}
KW_THIN CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t bytes) {
  return CUresult(cudaMemcpy(to, (void*)from, bytes, cudaMemcpyDeviceToHost));
}

#include "kw_cpu/tensor_maps.h"
