// NVTX's ranges, marks and names, which only a profiler would read.
#pragma once

using nvtxRangeId_t = uint64_t;
using nvtxDomainHandle_t = struct nvtxDomainRegistration_st*;
struct nvtxEventAttributes_t {
  uint16_t version, size;
  uint32_t category;
  int32_t colorType;
  uint32_t color;
  int32_t payloadType, reserved0;
  union {
    uint64_t ullValue;
    int64_t llValue;
    double dValue;
  } payload;
  int32_t messageType;
  union {
    const char* ascii;
  } message;
};
#define NVTX_VERSION 3
#define NVTX_EVENT_ATTRIB_STRUCT_SIZE uint16_t(sizeof(nvtxEventAttributes_t))
enum { NVTX_COLOR_ARGB = 1, NVTX_MESSAGE_TYPE_ASCII = 1 };

inline nvtxDomainHandle_t nvtxDomainCreateA(const char*) { return nullptr; }
#define KW_IGNORED(NAME) \
  template <class... A>  \
  int nvtx##NAME(A...) { \
    return 0;            \
  }
KW_IGNORED(RangePush)
KW_IGNORED(RangePushA)
KW_IGNORED(RangePushEx)
KW_IGNORED(RangePop)
KW_IGNORED(RangeStart)
KW_IGNORED(RangeStartA)
KW_IGNORED(RangeStartEx)
KW_IGNORED(RangeEnd)
KW_IGNORED(Mark)
KW_IGNORED(MarkA)
KW_IGNORED(MarkEx)
KW_IGNORED(DomainRangePushEx)
KW_IGNORED(DomainRangePop)
KW_IGNORED(DomainDestroy)
KW_IGNORED(NameOsThread)
KW_IGNORED(NameOsThreadA)
KW_IGNORED(NameCudaStreamA)
KW_IGNORED(NameCudaEventA)
KW_IGNORED(NameCudaDeviceA)
#undef KW_IGNORED

#define NVTX3_FUNC_RANGE() ((void)0)
namespace nvtx3 {
struct scoped_range {
  template <class... A>
  explicit scoped_range(const A&...) {}
};
using event_attributes = scoped_range;
using rgb = scoped_range;
using category = scoped_range;
template <class... A>
void mark(const A&...) {}
}  // namespace nvtx3
