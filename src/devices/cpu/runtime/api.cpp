// The CUDA runtime's functions for the device and its memory.
#include <utility>

#include "streams.h"

using namespace kw_cpu;

namespace {

thread_local const char* next_name;
size_t limits[] = {1024, 8650752, 8 << 20, 0, 2048, 64, 0};

cudaError_t allocate_named(void** pointer, size_t bytes, Region::Kind kind) {
  const char* name = std::exchange(next_name, nullptr);
  if (sticky_error || !pointer) return set_error(cudaErrorInvalidValue);
  *pointer = nullptr;
  if (!bytes) return cudaSuccess;
  const bool fits =
      kind != Region::DEVICE ||
      bytes <= settings.memory_bytes - std::min<size_t>(allocated_bytes(), settings.memory_bytes);
  Region* region = fits ? allocate(bytes, kind) : nullptr;
  if (!region) return set_error(cudaErrorMemoryAllocation);
  if (name) region->name = name;
  // The host fills the other kinds in ways that cannot be seen, such as fread.
  if (kind == Region::DEVICE && settings.analyses) track_writes(*region);
  *pointer = reinterpret_cast<void*>(region->start);
  return cudaSuccess;
}

cudaError_t free_region(void* pointer, bool pinned) {
  if (!pointer) return status();
  Region* region = region_at(pointer);
  const bool own =
      region && region->start == uintptr_t(pointer) && region->start - device_base < device_span;
  if (!own || (region->kind == Region::PINNED) != pinned) return set_error(cudaErrorInvalidValue);
  if (region->is_of_graph)
    region->freed = true;
  else
    deallocate(*region);
  return status();
}

// Whether one side of a copy is good: within its allocation, and on the device if it must be.
bool is_valid(const void* start, size_t bytes, bool on_device, void* pc) {
  const Region* region = region_near(uintptr_t(start));
  if (!region) return start && !on_device;
  if (!region->freed && uintptr_t(start) >= region->start &&
      uintptr_t(start) + bytes <= region->start + region->bytes)
    return true;
  if (is_new("out-of-bounds", pc)) {
    const char* name = region->name.empty() ? "an allocation" : region->name.c_str();
    report("out-of-bounds",
           region->freed
               ? format("This call uses %s after it was freed.", name)
               : format("This call covers %zu bytes from byte %lld of %s, which has %zu. CUDA "
                        "refuses it: correct the size.",
                        bytes, i64(uintptr_t(start) - region->start), name, region->bytes),
           pc);
  }
  return false;
}

size_t extent_of(size_t pitch, size_t width, size_t height) { return (height - 1) * pitch + width; }

}  // namespace

namespace kw_cpu {
cudaError_t status() { return set_error(cudaSuccess); }
void name_next_allocation(const char* name) { next_name = name; }
cudaError_t allocate_on_each_launch(const void* start, cudaStream_t stream) {
  Region* region = region_at(start);
  if (!region || !is_capturing(stream)) return status();
  region->is_of_graph = true;
  return enqueue(stream, [region] { region->freed = false; });
}
void open_to_host(const volatile void* address) {
  Region* region = worker ? nullptr : region_at(address);
  if (!region) return;
  if (region->kind == Region::DEVICE) region->kind = Region::MANAGED;
  region->is_copied_on_access = true;
}
}  // namespace kw_cpu

#define KW_NAME_CASE(NAME, VALUE, TEXT) \
  case NAME: return #NAME;
#define KW_TEXT_CASE(NAME, VALUE, TEXT) \
  case NAME: return TEXT;
#define KW_ATTRIBUTE_CASE(NAME, VALUE) \
  case cudaDevAttr##NAME: *value = VALUE; return cudaSuccess;

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) { KW_ERRORS(KW_NAME_CASE) }
  return "unrecognized error code";
}

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) { KW_ERRORS(KW_TEXT_CASE) }
  return "unrecognized error code";
}

cudaError_t cudaSetDevice(int device) {
  return device ? set_error(cudaErrorInvalidDevice) : cudaSuccess;
}
cudaError_t cudaDeviceReset() { return wait_for_device(), cudaSuccess; }
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return limits[limit] = value, status();
}
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return *value = limits[limit], status();
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const Settings& s = settings;
  if (device) return set_error(cudaErrorInvalidDevice);
  switch (attribute) { KW_ATTRIBUTES(KW_ATTRIBUTE_CASE) }
  return set_error(cudaErrorInvalidValue);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device) return set_error(cudaErrorInvalidDevice);
  cudaDeviceProp& p = *properties = {};
  snprintf(p.name, sizeof p.name, "%s", device_name.c_str());
  p.totalGlobalMem = settings.memory_bytes;
  p.texturePitchAlignment = 32;
  p.globalL1CacheSupported = p.localL1CacheSupported = 1;
  p.maxTexture1D = p.maxTexture2D[0] = 131072;
  p.maxTexture2D[1] = 65536;
  std::fill_n(p.maxTexture3D, 3, 16384);
  p.maxTexture1DLayered[0] = p.maxTexture2DLayered[0] = p.maxTexture2DLayered[1] = 32768;
  p.maxTexture1DLayered[1] = p.maxTexture2DLayered[2] = 2048;
  p.maxTexture1DLinear = 1 << 28;
  p.maxTextureCubemap = p.maxSurface1D = 32768;
  std::copy_n(p.maxTexture2D, 2, p.maxSurface2D), std::copy_n(p.maxTexture3D, 3, p.maxSurface3D);
  p.hostRegisterSupported = p.canUseHostPointerForRegisteredMem = 1;
  int value;
#define KW_SET(FIELD, NAME) cudaDeviceGetAttribute(&value, cudaDevAttr##NAME, 0), p.FIELD = value;
  KW_SET(major, ComputeCapabilityMajor)
  KW_SET(minor, ComputeCapabilityMinor)
  KW_SET(multiProcessorCount, MultiProcessorCount)
  KW_SET(sharedMemPerBlock, MaxSharedMemoryPerBlock)
  KW_SET(sharedMemPerBlockOptin, MaxSharedMemoryPerBlockOptin)
  KW_SET(sharedMemPerMultiprocessor, MaxSharedMemoryPerMultiprocessor)
  KW_SET(reservedSharedMemPerBlock, ReservedSharedMemoryPerBlock)
  KW_SET(totalConstMem, TotalConstantMemory)
  KW_SET(memPitch, MaxPitch)
  KW_SET(textureAlignment, TextureAlignment)
  KW_SET(surfaceAlignment, TextureAlignment)
  KW_SET(warpSize, WarpSize)
  KW_SET(maxThreadsPerBlock, MaxThreadsPerBlock)
  KW_SET(maxThreadsDim[0], MaxBlockDimX)
  KW_SET(maxThreadsDim[1], MaxBlockDimY)
  KW_SET(maxThreadsDim[2], MaxBlockDimZ)
  KW_SET(maxGridSize[0], MaxGridDimX)
  KW_SET(maxGridSize[1], MaxGridDimY)
  KW_SET(maxGridSize[2], MaxGridDimZ)
  KW_SET(maxThreadsPerMultiProcessor, MaxThreadsPerMultiProcessor)
  KW_SET(maxBlocksPerMultiProcessor, MaxBlocksPerMultiprocessor)
  KW_SET(regsPerBlock, MaxRegistersPerBlock)
  KW_SET(regsPerMultiprocessor, MaxRegistersPerMultiprocessor)
  KW_SET(clockRate, ClockRate)
  KW_SET(memoryClockRate, MemoryClockRate)
  KW_SET(memoryBusWidth, GlobalMemoryBusWidth)
  KW_SET(l2CacheSize, L2CacheSize)
  KW_SET(deviceOverlap, GpuOverlap)
  KW_SET(concurrentKernels, ConcurrentKernels)
  KW_SET(asyncEngineCount, AsyncEngineCount)
  KW_SET(unifiedAddressing, UnifiedAddressing)
  KW_SET(canMapHostMemory, CanMapHostMemory)
  KW_SET(managedMemory, ManagedMemory)
  KW_SET(concurrentManagedAccess, ConcurrentManagedAccess)
  KW_SET(cooperativeLaunch, CooperativeLaunch)
  KW_SET(clusterLaunch, ClusterLaunch)
  KW_SET(memoryPoolsSupported, MemoryPoolsSupported)
  KW_SET(streamPrioritiesSupported, StreamPrioritiesSupported)
  KW_SET(computePreemptionSupported, ComputePreemptionSupported)
  KW_SET(singleToDoublePrecisionPerfRatio, SingleToDoublePrecisionPerfRatio)
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return allocate_named(pointer, bytes, Region::DEVICE);
}
cudaError_t cudaMallocManaged(void** pointer, size_t bytes, unsigned) {
  return allocate_named(pointer, bytes, Region::MANAGED);
}
cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  return allocate_named(pointer, bytes, Region::PINNED);
}
cudaError_t cudaFree(void* pointer) { return wait_for_device(), free_region(pointer, false); }
cudaError_t cudaFreeHost(void* pointer) { return wait_for_device(), free_region(pointer, true); }

// A graph may run again, so what it allocates stays.
cudaError_t cudaFreeAsync(void* pointer, cudaStream_t stream) {
  return is_capturing(stream) ? enqueue(stream, [=] { free_region(pointer, false); })
                              : free_region(pointer, false);
}

cudaError_t cudaHostRegister(void* pointer, size_t bytes, unsigned) {
  register_region(pointer, bytes, Region::PINNED)->name = "registered host memory";
  return status();
}

cudaError_t cudaHostUnregister(void* pointer) {
  Region* region = region_at(pointer);
  if (!region || region->kind != Region::PINNED) return set_error(cudaErrorInvalidValue);
  unregister_region(*region);
  return status();
}

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  *total = settings.memory_bytes;
  *available = *total - std::min(allocated_bytes(), *total);
  return status();
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const Region* region = region_at(pointer);
  const cudaMemoryType type = !region                           ? cudaMemoryTypeUnregistered
                              : region->kind == Region::PINNED  ? cudaMemoryTypeHost
                              : region->kind == Region::MANAGED ? cudaMemoryTypeManaged
                                                                : cudaMemoryTypeDevice;
  void* own = const_cast<void*>(pointer);
  *attributes = {type, region ? 0 : cudaInvalidDeviceId, region ? own : nullptr,
                 type == cudaMemoryTypeDevice ? nullptr : own};
  return status();
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                              size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  if (sticky_error || !width || !height) return status();
  if (unsigned(kind) > cudaMemcpyDefault) return set_error(cudaErrorInvalidMemcpyDirection);
  if (width > to_pitch || width > from_pitch) return set_error(cudaErrorInvalidPitchValue);
  const bool between = kind == cudaMemcpyDeviceToDevice;
  if (!is_valid(to, extent_of(to_pitch, width, height), between || kind == cudaMemcpyHostToDevice,
                KW_CALLER) ||
      !is_valid(from, extent_of(from_pitch, width, height),
                between || kind == cudaMemcpyDeviceToHost, KW_CALLER)) {
    return set_error(cudaErrorInvalidValue);
  }
  enqueue(stream, [=, pc = KW_CALLER] {
    // As in kernels, a write that changes nothing is no race.
    bool changes = false;
    for (size_t row = 0; row < height; ++row) {
      char* target = static_cast<char*>(to) + row * to_pitch;
      const char* source = static_cast<const char*>(from) + row * from_pitch;
      changes = changes || (operation && memcmp(target, source, width));
      memmove(target, source, width);
      mark_written(target, width);
    }
    check_copy({uintptr_t(from), from_pitch, width, height, false, pc});
    if (changes) check_copy({uintptr_t(to), to_pitch, width, height, true, pc});
  });
  // A copy into pageable memory returns only when it is done.
  return region_at(to) || is_capturing(stream) ? cudaSuccess : cudaStreamSynchronize(stream);
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  if (sticky_error || !width || !height) return status();
  if (width > pitch || !is_valid(to, extent_of(pitch, width, height), true, KW_CALLER))
    return set_error(cudaErrorInvalidValue);
  return enqueue(stream, [=, pc = KW_CALLER] {
    for (size_t row = 0; row < height; ++row) {
      memset(static_cast<char*>(to) + row * pitch, value, width);
      mark_written(static_cast<char*>(to) + row * pitch, width);
    }
    check_copy({uintptr_t(to), pitch, width, height, true, pc});
  });
}
