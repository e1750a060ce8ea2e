// cuTensorMapEncodeTiled, and the ways that programs reach it.
#pragma once

struct alignas(64) CUtensorMap_st {
  cuuint64_t opaque[16];
};
typedef CUtensorMap_st CUtensorMap;
enum CUtensorMapDataType {
  CU_TENSOR_MAP_DATA_TYPE_UINT8,
  CU_TENSOR_MAP_DATA_TYPE_UINT16,
  CU_TENSOR_MAP_DATA_TYPE_UINT32,
  CU_TENSOR_MAP_DATA_TYPE_INT32,
  CU_TENSOR_MAP_DATA_TYPE_UINT64,
  CU_TENSOR_MAP_DATA_TYPE_INT64,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT64,
  CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
  CU_TENSOR_MAP_DATA_TYPE_FLOAT32_FTZ,
  CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
  CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ,
  CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN8B,
  CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B,
  CU_TENSOR_MAP_DATA_TYPE_16U6_ALIGN16B
};
enum CUtensorMapInterleave {
  CU_TENSOR_MAP_INTERLEAVE_NONE,
  CU_TENSOR_MAP_INTERLEAVE_16B,
  CU_TENSOR_MAP_INTERLEAVE_32B
};
enum CUtensorMapSwizzle {
  CU_TENSOR_MAP_SWIZZLE_NONE,
  CU_TENSOR_MAP_SWIZZLE_32B,
  CU_TENSOR_MAP_SWIZZLE_64B,
  CU_TENSOR_MAP_SWIZZLE_128B,
  CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B,
  CU_TENSOR_MAP_SWIZZLE_128B_ATOM_32B_FLIP_8B,
  CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B
};
enum CUtensorMapL2promotion {
  CU_TENSOR_MAP_L2_PROMOTION_NONE,
  CU_TENSOR_MAP_L2_PROMOTION_L2_64B,
  CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
  CU_TENSOR_MAP_L2_PROMOTION_L2_256B
};
enum CUtensorMapFloatOOBfill {
  CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
  CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
};

inline CUresult cuTensorMapEncodeTiled(CUtensorMap* encoded, CUtensorMapDataType type,
                                       cuuint32_t rank, void* base, const cuuint64_t* dims,
                                       const cuuint64_t* strides, const cuuint32_t* box,
                                       const cuuint32_t* steps, CUtensorMapInterleave interleave,
                                       CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                       CUtensorMapFloatOOBfill fill) {
  using kw_cpu::Format;
  // By type.
  constexpr unsigned BYTES[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  constexpr int F16 = int(Format::F16), BF16 = int(Format::BF16), F32 = int(Format::F32),
                TF32 = int(Format::TF32);
  constexpr int FORMATS[] = {-1, -1, -1, -1, -1, -1, F16, F32, -1, BF16, -1, TF32, TF32};
  if (KW_CAPABILITY < 90) kw_cpu::unsupported("a tensor map on this tier");
  if (type > CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ || swizzle > CU_TENSOR_MAP_SWIZZLE_128B)
    kw_cpu::unsupported("a tensor map in one of Blackwell's forms");
  if (interleave || fill) kw_cpu::unsupported("a tensor map that interleaves, or fills with NaN");
  if (rank < 1 || rank > 5 || uintptr_t(base) % 16) return CUDA_ERROR_INVALID_VALUE;
  kw_cpu::TensorMap map{
      (char*)base,  {BYTES[type]}, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, swizzle ? 16u << swizzle : 0,
      FORMATS[type]};
  const unsigned row = box[0] * BYTES[type];
  bool valid = row % 16 == 0 && (!swizzle || row <= map.swizzle);
  for (unsigned axis = 0; axis < rank; ++axis) {
    map.dims[axis] = dims[axis], map.box[axis] = box[axis];
    if (axis) map.strides[axis] = strides[axis - 1];
    valid &= dims[axis] - 1 < 1ull << 32 && box[axis] - 1 < 256 && steps[axis] - 1 < 8 &&
             (!axis || map.strides[axis] % 16 == 0);
    if (valid && axis && steps[axis] > 1) kw_cpu::unsupported("a tensor map that skips elements");
  }
  if (!valid) return CUDA_ERROR_INVALID_VALUE;
  return memcpy(encoded, &map, sizeof map), CUDA_SUCCESS;
}

using PFN_cuTensorMapEncodeTiled = decltype(&cuTensorMapEncodeTiled);
using PFN_cuTensorMapEncodeTiled_v12000 = PFN_cuTensorMapEncodeTiled;
// Only named: asking for it is refused.
using PFN_cuTensorMapEncodeIm2col = CUresult (*)(...);
enum cudaDriverEntryPointQueryResult {
  cudaDriverEntryPointSuccess,
  cudaDriverEntryPointSymbolNotFound
};
constexpr unsigned cudaEnableDefault = 0;

KW_THIN cudaError_t cudaGetDriverEntryPoint(const char* name, void** function, unsigned long long,
                                            cudaDriverEntryPointQueryResult* found = nullptr) {
  if (strcmp(name, "cuTensorMapEncodeTiled")) kw_cpu::unsupported(name);
  if (found) *found = cudaDriverEntryPointSuccess;
  return *function = (void*)cuTensorMapEncodeTiled, cudaSuccess;
}
KW_THIN cudaError_t cudaGetDriverEntryPointByVersion(
    const char* name, void** function, unsigned, unsigned long long flags,
    cudaDriverEntryPointQueryResult* found = nullptr) {
  return cudaGetDriverEntryPoint(name, function, flags, found);
}
