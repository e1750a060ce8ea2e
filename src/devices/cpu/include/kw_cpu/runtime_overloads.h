// The rest of the CUDA runtime, in terms of runtime_api.h. Hints only report an earlier fault.
#pragma once

#define KW_ONLY_REPORTS(NAME)            \
  template <class... A>                  \
  KW_THIN cudaError_t cuda##NAME(A...) { \
    return kw_cpu::status();             \
  }
KW_ONLY_REPORTS(StreamDestroy)
KW_ONLY_REPORTS(EventDestroy)
KW_ONLY_REPORTS(GraphDestroy)
KW_ONLY_REPORTS(GraphExecDestroy)
KW_ONLY_REPORTS(GraphUpload)
KW_ONLY_REPORTS(SetDeviceFlags)
KW_ONLY_REPORTS(ProfilerStart)
KW_ONLY_REPORTS(ProfilerStop)
KW_ONLY_REPORTS(MemPrefetchAsync)
KW_ONLY_REPORTS(MemAdvise)
KW_ONLY_REPORTS(StreamAttachMemAsync)
KW_ONLY_REPORTS(FuncSetCacheConfig)
KW_ONLY_REPORTS(DeviceSetCacheConfig)
KW_ONLY_REPORTS(DeviceSetSharedMemConfig)
KW_ONLY_REPORTS(FuncSetSharedMemConfig)
KW_ONLY_REPORTS(CtxResetPersistingL2Cache)
KW_ONLY_REPORTS(ThreadExit)
KW_ONLY_REPORTS(DeviceGraphMemTrim)
KW_ONLY_REPORTS(StreamUpdateCaptureDependencies)
KW_ONLY_REPORTS(StreamSetAttribute)
KW_ONLY_REPORTS(MemPoolSetAttribute)
KW_ONLY_REPORTS(MemPoolTrimTo)
KW_ONLY_REPORTS(MemPoolDestroy)
#undef KW_ONLY_REPORTS
// Launches never overlap here.
inline void cudaGridDependencySynchronize() {}
inline void cudaTriggerProgrammaticLaunchCompletion() {}

inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) {
  return cudaGetDevice(device);
}
inline cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return *can = 0, cudaSuccess; }
// The one device is nobody's peer, so these fail as they do for a device that does not exist.
inline cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return cudaSetDevice(1); }
inline cudaError_t cudaDeviceDisablePeerAccess(int) { return cudaSetDevice(1); }
inline cudaError_t cudaInitDevice(int device, unsigned, unsigned) { return cudaSetDevice(device); }
inline cudaError_t cudaGetDeviceFlags(unsigned* flags) {
  return *flags = cudaDeviceMapHost, cudaSuccess;
}
inline cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* config) {
  return *config = cudaFuncCachePreferNone, cudaSuccess;
}
inline cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* config) {
  return *config = cudaSharedMemBankSizeFourByte, cudaSuccess;
}
inline cudaError_t cudaDeviceGetPCIBusId(char* id, int room, int device) {
  return snprintf(id, room, "0000:00:00.0"), cudaSetDevice(device);
}
inline cudaError_t cudaRuntimeGetVersion(int* version) {
  return *version = CUDART_VERSION, cudaSuccess;
}
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return *least = 0, *greatest = -5, cudaSuccess;
}

// Memory.

inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) {
  return {width, height, depth};
}
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void* start, size_t pitch, size_t x, size_t y) {
  return {start, pitch, x, y};
}

template <class T>
KW_THIN cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  return cudaMalloc((void**)pointer, bytes);
}
template <class T>
KW_THIN cudaError_t cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t stream) {
  const cudaError_t error = cudaMalloc(pointer, bytes);
  return error ? error : kw_cpu::allocate_on_each_launch((const void*)*pointer, stream);
}
// A pool only decides what the driver keeps for later, so all are one here.
typedef struct CUmemPoolHandle_st* cudaMemPool_t;
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold = 4 };
inline cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t* pool, int) {
  return *pool = nullptr, kw_cpu::status();
}
inline cudaError_t cudaDeviceGetMemPool(cudaMemPool_t* pool, int device) {
  return cudaDeviceGetDefaultMemPool(pool, device);
}
template <class T>
KW_THIN cudaError_t cudaMallocFromPoolAsync(T** pointer, size_t bytes, cudaMemPool_t,
                                            cudaStream_t) {
  return cudaMalloc(pointer, bytes);
}
template <class T>
KW_THIN cudaError_t cudaMallocManaged(T** pointer, size_t bytes, unsigned flags = 1) {
  return cudaMallocManaged((void**)pointer, bytes, flags);
}
template <class T>
KW_THIN cudaError_t cudaHostAlloc(T** pointer, size_t bytes, unsigned flags) {
  return cudaHostAlloc((void**)pointer, bytes, flags);
}
template <class T>
KW_THIN cudaError_t cudaMallocHost(T** pointer, size_t bytes, unsigned flags = 0) {
  return cudaHostAlloc(pointer, bytes, flags);
}
template <class T>
cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned) {
  return *device = (T*)host, kw_cpu::status();
}
template <class T>
cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(pointer, *pitch * height);
}
inline cudaError_t cudaMalloc3D(cudaPitchedPtr* pitched, cudaExtent extent) {
  *pitched = {nullptr, 0, extent.width, extent.height};
  return cudaMallocPitch(&pitched->ptr, &pitched->pitch, extent.width,
                         extent.height * extent.depth);
}

KW_THIN cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                    cudaStream_t stream = nullptr) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}
KW_THIN cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return kw_cpu::waited(cudaMemcpyAsync(to, from, bytes, kind));
}
KW_THIN cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                                        size_t bytes, cudaStream_t stream = nullptr) {
  if (const cudaError_t error = cudaSetDevice(to_device | from_device)) return error;
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
}
KW_THIN cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device,
                                   size_t bytes) {
  return kw_cpu::waited(cudaMemcpyPeerAsync(to, to_device, from, from_device, bytes));
}
KW_THIN cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                 size_t width, size_t height, cudaMemcpyKind kind) {
  return kw_cpu::waited(cudaMemcpy2DAsync(to, to_pitch, from, from_pitch, width, height, kind));
}
KW_THIN cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* copy) {
  return kw_cpu::waited(cudaMemcpy3DAsync(copy));
}
KW_THIN cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes,
                                    cudaStream_t stream = nullptr) {
  return cudaMemset2DAsync(to, bytes, value, bytes, 1, stream);
}
KW_THIN cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return kw_cpu::waited(cudaMemsetAsync(to, value, bytes));
}
KW_THIN cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return kw_cpu::waited(cudaMemset2DAsync(to, pitch, value, width, height));
}
KW_THIN cudaError_t cudaMemset3DAsync(cudaPitchedPtr to, int value, cudaExtent extent,
                                      cudaStream_t stream = nullptr) {
  for (size_t z = 0; z < extent.depth; ++z) {
    if (const cudaError_t error =
            cudaMemset2DAsync((char*)to.ptr + z * to.ysize * to.pitch, to.pitch, value,
                              extent.width, extent.height, stream))
      return error;
  }
  return cudaSuccess;
}
KW_THIN cudaError_t cudaMemset3D(cudaPitchedPtr to, int value, cudaExtent extent) {
  return kw_cpu::waited(cudaMemset3DAsync(to, value, extent));
}

// Symbols. C++ names one by the variable itself, and C by its address as a `const void*`.

namespace kw_cpu {
template <class T>
KW_THIN char* symbol_address(const T& symbol) {
  if constexpr (std::is_same_v<T, const void*>)
    return (char*)symbol;
  else
    return (char*)&symbol;
}
}  // namespace kw_cpu

template <class T>
KW_THIN cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                            size_t offset = 0,
                                            cudaMemcpyKind = cudaMemcpyHostToDevice,
                                            cudaStream_t stream = nullptr) {
  char* start = kw_cpu::symbol_address(symbol);
  if (const cudaError_t error = kw_cpu::check_symbol(start)) return error;
  return cudaMemcpyAsync(start + offset, from, bytes, cudaMemcpyDefault, stream);
}
template <class T>
KW_THIN cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes,
                                              size_t offset = 0,
                                              cudaMemcpyKind = cudaMemcpyDeviceToHost,
                                              cudaStream_t stream = nullptr) {
  const char* start = kw_cpu::symbol_address(symbol);
  if (const cudaError_t error = kw_cpu::check_symbol(start)) return error;
  return cudaMemcpyAsync(to, start + offset, bytes, cudaMemcpyDefault, stream);
}
template <class T, class... A>
KW_THIN cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, A... rest) {
  return kw_cpu::waited(cudaMemcpyToSymbolAsync(symbol, from, rest...));
}
template <class T, class... A>
KW_THIN cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, A... rest) {
  return kw_cpu::waited(cudaMemcpyFromSymbolAsync(to, symbol, rest...));
}
template <class T>
cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return kw_cpu::check_symbol(*address = kw_cpu::symbol_address(symbol));
}
template <class T>
cudaError_t cudaGetSymbolSize(size_t* bytes, const T& symbol) {
  return *bytes = sizeof symbol, kw_cpu::status();
}

// Streams and events.

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}
inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
// All work is done by the time its call returns.
inline cudaError_t cudaStreamQuery(cudaStream_t stream) { return cudaStreamSynchronize(stream); }
inline cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }
inline cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream = nullptr,
                                            unsigned = 0) {
  return cudaEventRecord(event, stream);
}
// Hints on what L2 should keep change nothing here.
enum cudaAccessProperty {
  cudaAccessPropertyNormal,
  cudaAccessPropertyStreaming,
  cudaAccessPropertyPersisting
};
struct cudaAccessPolicyWindow {
  void* base_ptr;
  size_t num_bytes;
  float hitRatio;
  cudaAccessProperty hitProp, missProp;
};
enum cudaStreamAttrID { cudaStreamAttributeAccessPolicyWindow = 1 };
struct cudaStreamAttrValue {
  cudaAccessPolicyWindow accessPolicyWindow;
};
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return cudaEventCreate(event, flags);
}

// Kernels. Registers are not known here, so they limit no occupancy.

template <class... A>
KW_THIN cudaError_t cudaFuncSetAttribute(void (*kernel)(A...), cudaFuncAttribute attribute,
                                         int value) {
  return cudaFuncSetAttribute((const void*)kernel, attribute, value);
}
#define KW_TYPED_LAUNCH(NAME)                                                             \
  template <class... A>                                                                   \
  KW_THIN cudaError_t NAME(void (*kernel)(A...), dim3 grid, dim3 block, void** arguments, \
                           size_t shared_bytes = 0, cudaStream_t stream = nullptr) {      \
    return NAME(kw_cpu::erased(kernel), grid, block, arguments, shared_bytes, stream);    \
  }
KW_TYPED_LAUNCH(cudaLaunchKernel)
KW_TYPED_LAUNCH(cudaLaunchCooperativeKernel)
#undef KW_TYPED_LAUNCH

template <class... A>
KW_THIN cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(A...),
                                       kw_cpu::Same<A>... values) {
  void* table[] = {(void*)&values..., nullptr};
  return cudaLaunchKernelExC(config, kw_cpu::erased(kernel), table);
}

template <class K>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, K) {
  *attributes = {0, 0, 0, 1024, 32, KW_CAPABILITY, KW_CAPABILITY, 48 << 10};
  return kw_cpu::status();
}
constexpr unsigned cudaOccupancyDefault = 0, cudaOccupancyDisableCachingOverride = 1;
template <class K>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, K, int threads,
                                                          size_t shared_bytes) {
  return *blocks = kw_cpu::blocks_per_sm(threads, shared_bytes), kw_cpu::status();
}
template <class K>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, K kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}
// An estimate: a GPU holds a cluster only within one group of SMs.
template <class K>
cudaError_t cudaOccupancyMaxActiveClusters(int* clusters, K, const cudaLaunchConfig_t* config) {
  const dim3 block = config->blockDim, cluster = kw_cpu::cluster_of(*config);
  const cudaError_t error = cudaDeviceGetAttribute(clusters, cudaDevAttrMultiProcessorCount, 0);
  *clusters *= kw_cpu::blocks_per_sm(block.x * block.y * block.z, config->dynamicSmemBytes);
  *clusters /= cluster.x * cluster.y * cluster.z;
  return error;
}
template <class K>
cudaError_t cudaOccupancyMaxPotentialClusterSize(int* blocks, K, const cudaLaunchConfig_t*) {
  return *blocks = kw_cpu::PORTABLE_CLUSTER, kw_cpu::status();
}
// The largest of the block sizes that keep the most threads on an SM.
template <class K, class F>
cudaError_t cudaOccupancyMaxPotentialBlockSizeVariableSMem(int* blocks, int* threads, K,
                                                           F shared_bytes_of,
                                                           int most_threads = 0) {
  int sms, best = 0;
  const cudaError_t error = cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0);
  *blocks = *threads = 0;
  for (int size = most_threads > 0 && most_threads < 1024 ? most_threads : 1024; size > 0;
       size = (size - 1) / 32 * 32) {
    const int fitting = kw_cpu::blocks_per_sm(size, shared_bytes_of(size));
    if (fitting * size > best) best = fitting * size, *threads = size, *blocks = fitting * sms;
  }
  return error;
}
template <class K>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, K kernel,
                                               size_t shared_bytes = 0, int most_threads = 0) {
  return cudaOccupancyMaxPotentialBlockSizeVariableSMem(
      blocks, threads, kernel, [=](int) { return shared_bytes; }, most_threads);
}
