// NVTX's ranges and marks, which only a profiler would read.
#pragma once

using nvtxRangeId_t = uint64_t;
#define KW_IGNORED(NAME) \
  template <class... A>  \
  int nvtx##NAME(A...) { \
    return 0;            \
  }
KW_IGNORED(RangePush)
KW_IGNORED(RangePushA)
KW_IGNORED(RangePop)
KW_IGNORED(RangeStartA)
KW_IGNORED(RangeEnd)
KW_IGNORED(Mark)
KW_IGNORED(MarkA)
#undef KW_IGNORED
