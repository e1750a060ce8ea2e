// What the generated launchers share: typed kernel arguments, tensor maps and the launch itself.
#pragma once
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>
#include <initializer_list>
#include <tuple>
#include <type_traits>

#define KW_TRY(CALL) \
  if (const cudaError_t kw_status = (CALL)) return kw_status

namespace kw_export {

// A zeroed value for each of a kernel's parameters.
template <class... A>
std::tuple<A...> arguments_of(void (*)(A...)) {
  return {};
}

template <class Field, class Value>
void set(Field& field, Value value) {
  if constexpr (std::is_enum_v<Field>)
    field = static_cast<Field>(static_cast<long long>(value));
  else
    field = static_cast<Field>(value);
}

// For 16-bit and 8-bit floats, which are given as their bits.
template <class Field>
void set_bits(Field& field, unsigned short bits) {
  std::memcpy(&field, &bits, sizeof field);
}

template <class T>
void point(T*& field, const void* base, size_t offset) {
  field = reinterpret_cast<T*>(const_cast<char*>(static_cast<const char*>(base)) + offset);
}

inline cudaError_t clear(void* base, size_t offset, size_t bytes, void* stream) {
  return cudaMemsetAsync(static_cast<char*>(base) + offset, 0, bytes, cudaStream_t(stream));
}

#ifndef KW_CPU
struct MapLayout {
  int type, rank;
  cuuint64_t dims[5], stride_bytes[4];
  cuuint32_t box[5];
  int swizzle, l2_promotion;
};

// The driver's function comes through the runtime, so nothing links against libcuda.
inline cudaError_t encode_map(void* map, const void* base, size_t offset, const MapLayout& layout) {
  static const auto encode = [] {
    void* found = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault,
                                     nullptr);
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found);
  }();
  if (!encode) return cudaErrorInsufficientDriver;
  const cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  char* start;
  point(start, base, offset);
  const CUresult result =
      encode(static_cast<CUtensorMap*>(map), CUtensorMapDataType(layout.type), layout.rank, start,
             layout.dims, layout.stride_bytes, layout.box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
             CUtensorMapSwizzle(layout.swizzle), CUtensorMapL2promotion(layout.l2_promotion),
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return result == CUDA_SUCCESS ? cudaSuccess : cudaErrorInvalidValue;
}

#endif

struct Geometry {
  dim3 grid, block, cluster;
  unsigned shared_bytes;
  bool overlap;
};

// It also makes the device's context current, which encoding a tensor map needs.
template <class Kernel>
cudaError_t prepare(Kernel kernel, const Geometry& geometry) {
  const dim3 cluster = geometry.cluster;
  if (cluster.x * cluster.y * cluster.z > 8)
    KW_TRY(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              geometry.shared_bytes);
}

template <class... A>
cudaError_t launch(void (*kernel)(A...), std::tuple<A...>& arguments, const Geometry& geometry,
                   void* stream) {
  cudaLaunchAttribute attributes[2] = {};
  cudaLaunchConfig_t config = {geometry.grid,        geometry.block, geometry.shared_bytes,
                               cudaStream_t(stream), attributes,     0};
  if (const dim3 cluster = geometry.cluster; cluster.x * cluster.y * cluster.z > 1) {
    attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
    attributes[config.numAttrs++].val.clusterDim = {cluster.x, cluster.y, cluster.z};
  }
  if (geometry.overlap) {
    attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
  }
  return std::apply(
      [&](A&... each) {
#ifdef KW_CPU  // under `kw run`, which must know the kernel's type
        return cudaLaunchKernelEx(&config, kernel, each...);
#else
        void* table[] = {&each..., nullptr};
        return cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), table);
#endif
      },
      arguments);
}

}  // namespace kw_export
