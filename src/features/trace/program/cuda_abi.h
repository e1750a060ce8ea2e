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

  INSTANTIATE_V1 = 513,
  INSTANTIATE = 578,
  INSTANTIATE_WITH_FLAGS = 643,
  INSTANTIATE_WITH_PARAMETERS = 656,
  INSTANTIATE_PER_THREAD = 657,
  UPDATE_GRAPH_V1 = 561,
  UPDATE_GRAPH = 696,
  SET_KERNEL_NODE_V1 = 538,
  SET_KERNEL_NODE = 692,
  SET_CHILD_GRAPH = 586,
  SET_ANY_NODE = 714,
  DESTROY_GRAPH = 516,

  ENCODE_TILED = 697,
  ENCODE_IM2COL = 698,
  ENCODE_IM2COL_WIDE = 781,
  REPLACE_ADDRESS = 699,
};
enum NodeType : int { KERNEL_NODE = 0, CHILD_NODE = 4, CONDITIONAL_NODE = 13 };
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

struct KernelNode {
  Handle function;
  unsigned grid[3], block[3], shared_bytes;
  void **arguments, **extra;
  Handle kernel, context;
};
// The first arguments of the calls above. Every call on an instantiated graph starts with it.
struct GraphLaunch {
  Handle instance, stream;
};
struct Instantiation {
  Handle *instance, graph;
};
struct GraphUpdate {
  Handle instance, graph_or_node;
  const KernelNode* node;
};
struct Encoding {
  const char* map;
  unsigned dtype, rank;
  uint64_t address;
  const uint64_t *extents, *strides;
  // Only of a tiled map.
  const uint32_t* box;
};
struct Replacement {
  const char* map;
  uint64_t address;
};

template <class... Arguments>
int cu(const char* name, Arguments... arguments) {
  static void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  return call(driver, name, arguments...);
}
