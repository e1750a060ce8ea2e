// The few parts of the driver's and CUPTI's stable C interfaces that the tracer uses. Declaring
// them here lets it build with no toolkit headers, as beside a pip install of PyTorch.
#pragma once
#include <cstddef>
#include <cstdint>

#include "../../../devices/cuda/dynamic_call.h"

using Handle = void*;

enum CallbackId : uint32_t {
  LAUNCH = 307,
  LAUNCH_PER_THREAD = 442,
  COOPERATIVE = 477,
  COOPERATIVE_PER_THREAD = 478,
  GRAPH = 514,
  GRAPH_PER_THREAD = 515,
  LAUNCH_EX = 652,
  LAUNCH_EX_PER_THREAD = 653,
};
constexpr int DRIVER_DOMAIN = 1, ON_ENTRY = 0, RELAXED_CAPTURE = 2;
constexpr uintptr_t PER_THREAD_STREAM = 2, EXTRA_BUFFER = 1, EXTRA_SIZE = 2;

struct CallbackData {
  int site;
  const char* function;
  const void* parameters;
  const int* status;
  const char* symbol;
};

struct Geometry {
  unsigned grid[3], block[3], shared_bytes;
  Handle stream;
};
// A cooperative launch has no `extra`.
struct PlainLaunch {
  Handle kernel;
  Geometry geometry;
  void **arguments, **extra;
};
struct ExtendedLaunch {
  const Geometry* geometry;
  Handle kernel;
  void **arguments, **extra;
};
