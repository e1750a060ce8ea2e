// The commonest names of the CUDA runtime, so that a file's host functions compile. They never run.
#pragma once

enum cudaError_t { cudaSuccess };
enum cudaMemcpyKind { cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault };
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize, cudaFuncAttributePreferredSharedMemoryCarveout };
using cudaError = cudaError_t;
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem, sharedMemPerBlock;
  int major, minor, multiProcessorCount, maxThreadsPerBlock, maxThreadsPerMultiProcessor, warpSize;
};

inline const char* cudaGetErrorString(cudaError_t) { return ""; }
inline const char* cudaGetErrorName(cudaError_t) { return ""; }
#define KW_HOST(NAME) template <class... A> cudaError_t cuda##NAME(A&&...) { abort(); }
KW_HOST(Malloc) KW_HOST(MallocHost) KW_HOST(MallocManaged) KW_HOST(MallocAsync)
KW_HOST(Free) KW_HOST(FreeHost) KW_HOST(FreeAsync)
KW_HOST(Memcpy) KW_HOST(MemcpyAsync) KW_HOST(MemcpyToSymbol) KW_HOST(MemcpyFromSymbol)
KW_HOST(Memset) KW_HOST(MemsetAsync)
KW_HOST(DeviceSynchronize) KW_HOST(DeviceReset) KW_HOST(GetLastError) KW_HOST(PeekAtLastError)
KW_HOST(GetDevice) KW_HOST(SetDevice) KW_HOST(GetDeviceCount) KW_HOST(GetDeviceProperties)
KW_HOST(StreamCreate) KW_HOST(StreamDestroy) KW_HOST(StreamSynchronize)
KW_HOST(EventCreate) KW_HOST(EventDestroy) KW_HOST(EventRecord) KW_HOST(EventSynchronize)
KW_HOST(EventElapsedTime) KW_HOST(FuncSetAttribute)
#undef KW_HOST
