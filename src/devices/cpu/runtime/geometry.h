// What a launch asks for, and what a GPU allows it.
#pragma once
#include "state.h"

namespace kw_cpu {

struct Configuration {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
  bool cooperative;
  // From a plan, which asks the driver for as much shared memory as it needs.
  bool planned;
  void* pc;
  const char* file;
  unsigned line;
  dim3 cluster;
};

// What cudaFuncSetAttribute can raise.
struct Limits {
  size_t shared_bytes = DEFAULT_SHARED_LIMIT;
  unsigned cluster = PORTABLE_CLUSTER;
};

struct Refusal {
  cudaError_t error;
  string why;
};

// `most_threads` and `cluster` are what the kernel itself declares.
Refusal refusal_of(const Configuration& asked, unsigned most_threads, dim3 cluster, Limits limits,
                   size_t argument_bytes);

}  // namespace kw_cpu
