// The CUDA runtime's types and constants.
#pragma once
#include "core.h"

#define KW_ERRORS(KW_ITEM)                                                                       \
  KW_ITEM(cudaSuccess, 0, "no error")                                                            \
  KW_ITEM(cudaErrorInvalidValue, 1, "invalid argument")                                          \
  KW_ITEM(cudaErrorMemoryAllocation, 2, "out of memory")                                         \
  KW_ITEM(cudaErrorInitializationError, 3, "initialization error")                               \
  KW_ITEM(cudaErrorCudartUnloading, 4, "driver shutting down")                                   \
  KW_ITEM(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")                    \
  KW_ITEM(cudaErrorInvalidPitchValue, 12, "invalid pitch argument")                              \
  KW_ITEM(cudaErrorInvalidSymbol, 13, "invalid device symbol")                                   \
  KW_ITEM(cudaErrorInvalidHostPointer, 16, "invalid host pointer")                               \
  KW_ITEM(cudaErrorInvalidDevicePointer, 17, "invalid device pointer")                           \
  KW_ITEM(cudaErrorInvalidMemcpyDirection, 21, "invalid copy direction for memcpy")              \
  KW_ITEM(cudaErrorInsufficientDriver, 35,                                                       \
          "CUDA driver version is insufficient for CUDA runtime version")                        \
  KW_ITEM(cudaErrorInvalidDeviceFunction, 98, "invalid device function")                         \
  KW_ITEM(cudaErrorNoDevice, 100, "no CUDA-capable device is detected")                          \
  KW_ITEM(cudaErrorInvalidDevice, 101, "invalid device ordinal")                                 \
  KW_ITEM(cudaErrorNoKernelImageForDevice, 209,                                                  \
          "no kernel image is available for execution on the device")                            \
  KW_ITEM(cudaErrorPeerAccessUnsupported, 217,                                                   \
          "peer access is not supported between these two devices")                              \
  KW_ITEM(cudaErrorUnsupportedPtxVersion, 222,                                                   \
          "the provided PTX was compiled with an unsupported toolchain.")                        \
  KW_ITEM(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")                        \
  KW_ITEM(cudaErrorNotReady, 600, "device not ready")                                            \
  KW_ITEM(cudaErrorIllegalAddress, 700, "an illegal memory access was encountered")              \
  KW_ITEM(cudaErrorLaunchOutOfResources, 701, "too many resources requested for launch")         \
  KW_ITEM(cudaErrorLaunchTimeout, 702, "the launch timed out and was terminated")                \
  KW_ITEM(cudaErrorPeerAccessAlreadyEnabled, 704, "peer access is already enabled")              \
  KW_ITEM(cudaErrorPeerAccessNotEnabled, 705, "peer access has not been enabled")                \
  KW_ITEM(cudaErrorSetOnActiveProcess, 708, "cannot set while device is active in this process") \
  KW_ITEM(cudaErrorAssert, 710, "device-side assert triggered")                                  \
  KW_ITEM(cudaErrorIllegalInstruction, 715, "an illegal instruction was encountered")            \
  KW_ITEM(cudaErrorMisalignedAddress, 716, "misaligned address")                                 \
  KW_ITEM(cudaErrorLaunchFailure, 719, "unspecified launch failure")                             \
  KW_ITEM(cudaErrorCooperativeLaunchTooLarge, 720, "too many blocks in cooperative launch")      \
  KW_ITEM(cudaErrorNotPermitted, 800, "operation not permitted")                                 \
  KW_ITEM(cudaErrorNotSupported, 801, "operation not supported")                                 \
  KW_ITEM(cudaErrorStreamCaptureUnsupported, 900,                                                \
          "operation not permitted when stream is capturing")                                    \
  KW_ITEM(cudaErrorGraphExecUpdateFailure, 910, "the graph update was not performed")            \
  KW_ITEM(cudaErrorInvalidClusterSize, 912,                                                      \
          "a kernel launch error has occurred due to cluster misconfiguration")                  \
  KW_ITEM(cudaErrorUnknown, 999, "unknown error")
#define KW_ENUMERATOR(NAME, VALUE, TEXT) NAME = VALUE,
enum cudaError { KW_ERRORS(KW_ENUMERATOR) };
typedef enum cudaError cudaError_t;

// Each attribute, with its value in terms of the settings `s`.
#define KW_ATTRIBUTES(KW_ITEM)                               \
  KW_ITEM(MaxThreadsPerBlock, 1024)                          \
  KW_ITEM(MaxBlockDimX, 1024)                                \
  KW_ITEM(MaxBlockDimY, 1024)                                \
  KW_ITEM(MaxBlockDimZ, 64)                                  \
  KW_ITEM(MaxGridDimX, 2147483647)                           \
  KW_ITEM(MaxGridDimY, 65535)                                \
  KW_ITEM(MaxGridDimZ, 65535)                                \
  KW_ITEM(WarpSize, 32)                                      \
  KW_ITEM(MaxSharedMemoryPerBlock, 49152)                    \
  KW_ITEM(MaxSharedMemoryPerBlockOptin, s.shared_per_block)  \
  KW_ITEM(MaxSharedMemoryPerMultiprocessor, s.shared_per_sm) \
  KW_ITEM(ReservedSharedMemoryPerBlock, 1024)                \
  KW_ITEM(TotalConstantMemory, 65536)                        \
  KW_ITEM(MaxPitch, 2147483647)                              \
  KW_ITEM(TextureAlignment, 512)                             \
  KW_ITEM(MaxRegistersPerBlock, 65536)                       \
  KW_ITEM(MaxRegistersPerMultiprocessor, 65536)              \
  KW_ITEM(ClockRate, s.clock_khz)                            \
  KW_ITEM(MemoryClockRate, s.gb_per_s * 1000000 / 1280)      \
  KW_ITEM(GlobalMemoryBusWidth, 5120)                        \
  KW_ITEM(MultiProcessorCount, s.sm_count)                   \
  KW_ITEM(MaxThreadsPerMultiProcessor, s.threads_per_sm)     \
  KW_ITEM(MaxBlocksPerMultiprocessor, s.blocks_per_sm)       \
  KW_ITEM(L2CacheSize, s.l2_bytes)                           \
  KW_ITEM(MaxPersistingL2CacheSize, 0)                       \
  KW_ITEM(ComputeCapabilityMajor, s.capability / 10)         \
  KW_ITEM(ComputeCapabilityMinor, s.capability % 10)         \
  KW_ITEM(GpuOverlap, 1)                                     \
  KW_ITEM(ConcurrentKernels, 1)                              \
  KW_ITEM(AsyncEngineCount, 3)                               \
  KW_ITEM(UnifiedAddressing, 1)                              \
  KW_ITEM(CanMapHostMemory, 1)                               \
  KW_ITEM(ManagedMemory, 1)                                  \
  KW_ITEM(ConcurrentManagedAccess, 1)                        \
  KW_ITEM(HostRegisterSupported, 1)                          \
  KW_ITEM(CooperativeLaunch, 1)                              \
  KW_ITEM(MemoryPoolsSupported, 1)                           \
  KW_ITEM(StreamPrioritiesSupported, 1)                      \
  KW_ITEM(ComputePreemptionSupported, 1)                     \
  KW_ITEM(SingleToDoublePrecisionPerfRatio, 2)               \
  KW_ITEM(GlobalL1CacheSupported, 1)                         \
  KW_ITEM(LocalL1CacheSupported, 1)                          \
  KW_ITEM(TexturePitchAlignment, 32)                         \
  KW_ITEM(MaxTexture1DWidth, 131072)                         \
  KW_ITEM(MaxTexture2DWidth, 131072)                         \
  KW_ITEM(MaxTexture2DHeight, 65536)                         \
  KW_ITEM(MaxAccessPolicyWindowSize, 0)                      \
  KW_ITEM(DirectManagedMemAccessFromHost, 0)                 \
  KW_ITEM(PageableMemoryAccessUsesHostPageTables, 0)         \
  KW_ITEM(ClusterLaunch, s.capability >= 90)                 \
  KW_ITEM(PageableMemoryAccess, 0)                           \
  KW_ITEM(HostNativeAtomicSupported, 0)                      \
  KW_ITEM(KernelExecTimeout, 0)                              \
  KW_ITEM(Integrated, 0)                                     \
  KW_ITEM(ComputeMode, 0)                                    \
  KW_ITEM(EccEnabled, 0)                                     \
  KW_ITEM(TccDriver, 0)                                      \
  KW_ITEM(IsMultiGpuBoard, 0)                                \
  KW_ITEM(PciBusId, 0)                                       \
  KW_ITEM(PciDeviceId, 0)                                    \
  KW_ITEM(PciDomainId, 0)
#define KW_ATTRIBUTE(NAME, VALUE) cudaDevAttr##NAME,
enum cudaDeviceAttr { KW_ATTRIBUTES(KW_ATTRIBUTE) };
#undef KW_ATTRIBUTE
#undef KW_ENUMERATOR

enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum cudaMemoryType {
  cudaMemoryTypeUnregistered,
  cudaMemoryTypeHost,
  cudaMemoryTypeDevice,
  cudaMemoryTypeManaged
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout,
  cudaFuncAttributeNonPortableClusterSizeAllowed = 14,
};
enum cudaLaunchAttributeID {
  cudaLaunchAttributeIgnore,
  cudaLaunchAttributeCooperative = 2,
  cudaLaunchAttributeClusterDimension = 4,
  cudaLaunchAttributeClusterSchedulingPolicyPreference,
  cudaLaunchAttributeProgrammaticStreamSerialization,
  cudaLaunchAttributePriority = 8,
  cudaLaunchAttributePreferredClusterDimension = 11
};
enum cudaClusterSchedulingPolicy {
  cudaClusterSchedulingPolicyDefault,
  cudaClusterSchedulingPolicySpread,
  cudaClusterSchedulingPolicyLoadBalancing
};
union cudaLaunchAttributeValue {
  int cooperative, programmaticStreamSerializationAllowed, priority;
  uint3 clusterDim, preferredClusterDim;
  cudaClusterSchedulingPolicy clusterSchedulingPolicyPreference;
};
struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  cudaLaunchAttributeValue val;
};
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1,
  cudaSharedmemCarveoutMaxShared = 100
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault,
  cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte
};
enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess
};
enum cudaLimit {
  cudaLimitStackSize,
  cudaLimitPrintfFifoSize,
  cudaLimitMallocHeapSize,
  cudaLimitDevRuntimeSyncDepth,
  cudaLimitDevRuntimePendingLaunchCount,
  cudaLimitMaxL2FetchGranularity,
  cudaLimitPersistingL2CacheSize,
};
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy,
};
enum cudaMemLocationType {
  cudaMemLocationTypeInvalid,
  cudaMemLocationTypeDevice,
  cudaMemLocationTypeHost
};
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed
};
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };
enum cudaDataType_t {
  CUDA_R_32F,
  CUDA_R_64F,
  CUDA_R_16F,
  CUDA_R_8I,
  CUDA_C_32F,
  CUDA_C_64F,
  CUDA_R_8U = 8,
  CUDA_R_32I = 10,
  CUDA_R_16BF = 14,
  CUDA_R_8F_E4M3 = 28,
  CUDA_R_8F_E5M2,
};
typedef cudaDataType_t cudaDataType;

constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
                   cudaHostAllocWriteCombined = 4, cudaHostRegisterDefault = 0,
                   cudaHostRegisterPortable = 1, cudaHostRegisterMapped = 2,
                   cudaHostRegisterReadOnly = 8, cudaMemAttachGlobal = 1, cudaMemAttachHost = 2,
                   cudaMemAttachSingle = 4, cudaStreamDefault = 0, cudaStreamNonBlocking = 1,
                   cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2,
                   cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1,
                   cudaDeviceScheduleYield = 2, cudaDeviceScheduleBlockingSync = 4,
                   cudaDeviceBlockingSync = 4, cudaDeviceMapHost = 8, cudaArrayDefault = 0,
                   cudaArrayLayered = 1, cudaArraySurfaceLoadStore = 2, cudaArrayCubemap = 4,
                   cudaArrayTextureGather = 8;
constexpr int cudaCpuDeviceId = -1, cudaInvalidDeviceId = -2;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)
#define cudaStreamTailLaunch ((cudaStream_t)3)
#define cudaStreamFireAndForget ((cudaStream_t)4)

typedef struct CUevent_st* cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t, *cudaGraphExec_t;
typedef struct CUgraphNode_st* cudaGraphNode_t;
typedef void (*cudaHostFn_t)(void*);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void*);

struct cudaMemLocation {
  cudaMemLocationType type;
  int id;
};
struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};
struct cudaFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes,
      cacheModeCA, preferredShmemCarveout;
};
struct cudaExtent {
  size_t width, height, depth;
};
struct cudaPos {
  size_t x, y, z;
};
struct cudaPitchedPtr {
  void* ptr;
  size_t pitch, xsize, ysize;
};

struct cudaDeviceProp {
  char name[256];
  struct {
    char bytes[16];
  } uuid;
  size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor,
      reservedSharedMemPerBlock;
  size_t totalConstMem, memPitch, textureAlignment, texturePitchAlignment, surfaceAlignment;
  int major, minor, multiProcessorCount, warpSize, maxThreadsPerBlock, maxThreadsDim[3],
      maxGridSize[3];
  int maxThreadsPerMultiProcessor, maxBlocksPerMultiProcessor, regsPerBlock, regsPerMultiprocessor;
  int clockRate, memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize,
      accessPolicyMaxWindowSize;
  int deviceOverlap, concurrentKernels, asyncEngineCount, unifiedAddressing, canMapHostMemory,
      managedMemory;
  int concurrentManagedAccess, cooperativeLaunch, cooperativeMultiDeviceLaunch,
      memoryPoolsSupported, streamPrioritiesSupported;
  int globalL1CacheSupported, localL1CacheSupported, computePreemptionSupported, clusterLaunch,
      pageableMemoryAccess;
  int hostNativeAtomicSupported, kernelExecTimeoutEnabled, integrated, computeMode, ECCEnabled,
      tccDriver, isMultiGpuBoard;
  int pciBusID, pciDeviceID, pciDomainID, singleToDoublePrecisionPerfRatio;
  int maxTexture1D, maxTexture2D[2], maxTexture3D[3], maxTexture1DLayered[2],
      maxTexture2DLayered[3], maxTexture1DLinear, maxTextureCubemap, maxSurface1D, maxSurface2D[2],
      maxSurface3D[3];
  int hostRegisterSupported, canUseHostPointerForRegisteredMem, directManagedMemAccessFromHost,
      pageableMemoryAccessUsesHostPageTables, multiGpuBoardGroupID;
};

// Arrays and textures.
enum cudaChannelFormatKind {
  cudaChannelFormatKindSigned,
  cudaChannelFormatKindUnsigned,
  cudaChannelFormatKindFloat,
  cudaChannelFormatKindNone
};
enum cudaResourceType {
  cudaResourceTypeArray,
  cudaResourceTypeMipmappedArray,
  cudaResourceTypeLinear,
  cudaResourceTypePitch2D
};
enum cudaTextureAddressMode {
  cudaAddressModeWrap,
  cudaAddressModeClamp,
  cudaAddressModeMirror,
  cudaAddressModeBorder
};
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero, cudaBoundaryModeClamp, cudaBoundaryModeTrap };
typedef unsigned long long cudaTextureObject_t, cudaSurfaceObject_t;
typedef struct cudaArray* cudaArray_t;
typedef const struct cudaArray* cudaArray_const_t;
struct cudaChannelFormatDesc {
  int x, y, z, w;
  cudaChannelFormatKind f;
};
struct cudaResourceDesc {
  cudaResourceType resType;
  union {
    struct {
      cudaArray_t array;
    } array;
    struct {
      void* devPtr;
      cudaChannelFormatDesc desc;
      size_t sizeInBytes;
    } linear;
    struct {
      void* devPtr;
      cudaChannelFormatDesc desc;
      size_t width, height, pitchInBytes;
    } pitch2D;
  } res;
};
struct cudaTextureDesc {
  cudaTextureAddressMode addressMode[3];
  cudaTextureFilterMode filterMode;
  cudaTextureReadMode readMode;
  int sRGB;
  float borderColor[4];
  int normalizedCoords;
  unsigned maxAnisotropy;
};
struct cudaMemcpy3DParms {
  cudaArray_t srcArray;
  cudaPos srcPos;
  cudaPitchedPtr srcPtr;
  cudaArray_t dstArray;
  cudaPos dstPos;
  cudaPitchedPtr dstPtr;
  cudaExtent extent;
  cudaMemcpyKind kind;
};
