// Loaded by the driver into an unmodified program (CUDA_INJECTION64_PATH). Around each launch it
// sends the arguments, and the allocations they point into, as wire.h describes.
#include <mutex>

#include "../../../devices/tracing/frames.h"
#include "graphs.h"
#include "tensor_maps.h"

#define KW_EXPORT extern "C" __attribute__((visibility("default")))

namespace {
using namespace kw_wire;

// Set by kw_pytorch.py. It gives the JSON of what Python is doing on this thread.
const char* (*ask_python)();

// Held from a recorded launch's entry to its exit, so that threads take turns.
std::mutex turn;
thread_local bool recording = false;
struct Pending {
  vector<Allocation> allocations;
  Handle stream, start, stop;
  int capture_mode;
};
// Never destroyed: programs launch from their own destructors too.
Pending& pending = *new Pending;
Graphs& graphs = *new Graphs;
TensorMaps& tensor_maps = *new TensorMaps;

bool find_allocation(uint64_t word, Allocation& found) {
  return !(word >> 57) && cu("cuMemGetAddressRange_v2", &found.base, &found.bytes, word) == 0;
}

bool read_memory(char* to, uint64_t base, size_t offset, size_t bytes) {
  return cu("cuMemcpy", to, base + offset, bytes) == 0;
}

// A graph has no kernel, and of its geometry only the stream.
void before_launch(const PlainLaunch& launch, vector<string> parameters) {
  const Geometry& geometry = launch.geometry;
  pending = {{}, geometry.stream, nullptr, nullptr, RELAXED_CAPTURE};
  cu("cuThreadExchangeStreamCaptureMode", &pending.capture_mode);
  cu("cuCtxSynchronize");
  int device = 0;
  char name[256] = "";
  size_t available = 0, total = 0;
  cu("cuCtxGetDevice", &device);
  cu("cuDeviceGetName", name, int(sizeof name), device);
  cu("cuMemGetInfo_v2", &available, &total);

  const auto shape = [&](const unsigned* own) {
    return launch.kernel ? triple(own[0], own[1], own[2]) : "null";
  };
  const string maps = tensor_maps.open(parameters);
  pending.allocations =
      send_entry({name + (" (cuda:" + to_string(device) + ")"), uintptr_t(geometry.stream),
                  shape(geometry.grid), shape(geometry.block), geometry.shared_bytes,
                  total - available, parameters, maps},
                 find_allocation);
  send_contents(pending.allocations, read_memory);
  // Kernels load at their first launch, which would count as their time.
  Handle function = nullptr;
  if (launch.kernel && cu("cuKernelGetFunction", &function, launch.kernel) == 0)
    cu("cuFuncLoad", function);
  cu("cuEventCreate", &pending.start, 0u);
  cu("cuEventCreate", &pending.stop, 0u);
  cu("cuEventRecord", pending.start, pending.stream);
}

void after_launch(int refusal) {
  cu("cuEventRecord", pending.stop, pending.stream);
  const int status = cu("cuCtxSynchronize");
  float milliseconds = 0;
  cu("cuEventElapsedTime", &milliseconds, pending.start, pending.stop);
  send_exit(refusal, status, uint64_t(1e6 * milliseconds));
  if (status == 0) send_contents(pending.allocations, read_memory);
  cu("cuEventDestroy_v2", pending.start);
  cu("cuEventDestroy_v2", pending.stop);
  cu("cuThreadExchangeStreamCaptureMode", &pending.capture_mode);
}

PlainLaunch launch_of(uint32_t id, const void* parameters) {
  const auto* plain = static_cast<const PlainLaunch*>(parameters);
  const auto* extended = static_cast<const ExtendedLaunch*>(parameters);
  PlainLaunch launch =
      id == LAUNCH_EX || id == LAUNCH_EX_PER_THREAD
          ? PlainLaunch{extended->kernel, *extended->geometry, extended->arguments, extended->extra}
          : PlainLaunch{plain->kernel, plain->geometry, plain->arguments,
                        id == LAUNCH || id == LAUNCH_PER_THREAD ? plain->extra : nullptr};
  const bool per_thread =
      id == LAUNCH_PER_THREAD || id == COOPERATIVE_PER_THREAD || id == LAUNCH_EX_PER_THREAD;
  if (per_thread && !launch.geometry.stream) launch.geometry.stream = Handle(PER_THREAD_STREAM);
  return launch;
}

// A captured launch does not run yet, and waiting would break the capture.
bool runs_now(Handle stream) {
  int capturing = 0;
  return cu("cuStreamIsCapturing", stream, &capturing) == 0 && !capturing;
}

// These two say whether they began a recording.
bool begin_kernel(uint32_t id, const CallbackData& data, const string& caller) {
  const PlainLaunch launch = launch_of(id, data.parameters);
  if (!runs_now(launch.geometry.stream) || !is_wanted(name_of(data.symbol), caller)) return false;
  before_launch(launch, parameters_of(launch));
  return true;
}

// A graph runs undisturbed, as one launch that has the parameters of all its kernels.
bool begin_graph(uint32_t id, const CallbackData& data, const string& caller) {
  const auto [instance, stream] = *static_cast<const GraphLaunch*>(data.parameters);
  PlainLaunch launch{};
  launch.geometry.stream = id == GRAPH_PER_THREAD && !stream ? Handle(PER_THREAD_STREAM) : stream;
  if (!runs_now(launch.geometry.stream)) return false;
  vector<string> parameters;
  string nodes;
  for (const GraphKernel& kernel : graphs.kernels_of(instance)) {
    append(nodes, "[" + json_text(kernel.name) + "," + to_string(kernel.parameters.size()) + "]");
    parameters.insert(parameters.end(), kernel.parameters.begin(), kernel.parameters.end());
  }
  if (nodes.empty()) return send_fields("\"graph\":true"), false;
  if (!is_wanted("cudaGraphLaunch", ",\"nodes\":[" + nodes + "]" + caller)) return false;
  before_launch(launch, parameters);
  return true;
}

template <size_t COUNT>
bool is_among(const uint32_t (&ids)[COUNT], uint32_t id) {
  return std::count(ids, ids + COUNT, id);
}

void on_call(void*, int, uint32_t id, const CallbackData* data) {
  if (is_among(TensorMaps::CALLS, id)) return tensor_maps.note(id, *data);
  if (is_among(Graphs::CALLS, id)) {
    if (data->site != ON_ENTRY && *data->status == 0) graphs.note(id, data->parameters);
    return;
  }
  if (data->site != ON_ENTRY) {
    if (!recording) return;
    const std::lock_guard held(turn, std::adopt_lock);
    recording = false;
    return after_launch(*data->status);
  }
  // Before the turn is taken: this waits for Python's lock, whose holder may be waiting for a turn.
  const char* python = ask_python ? ask_python() : nullptr;
  const string caller = python ? string(",\"python\":") + python : frames_field();
  std::unique_lock held(turn);
  const bool is_graph = id == GRAPH || id == GRAPH_PER_THREAD;
  recording = (is_graph ? begin_graph : begin_kernel)(id, *data, caller);
  if (recording) held.release();
}

}  // namespace

KW_EXPORT void kw_ask_python(decltype(ask_python) function) { ask_python = function; }

// The tensors that an operation gave, which did not exist when its kernels were launched.
KW_EXPORT void kw_tell_results(const char* tensors) {
  const std::lock_guard held(turn);
  send_fields(string("\"results\":") + tensors);
}

KW_EXPORT int InitializeInjection() {
  void* cupti = dlopen(getenv("KW_TRACE_CUPTI"), RTLD_NOW);
  Handle subscriber = nullptr;
  const auto watch = [&](uint32_t id) {
    return call(cupti, "cuptiEnableCallback", 1u, subscriber, DRIVER_DOMAIN, id);
  };
  int status = call(cupti, "cuptiSubscribe", &subscriber, &on_call, static_cast<void*>(nullptr));
  for (const uint32_t id : {LAUNCH, LAUNCH_PER_THREAD, COOPERATIVE, COOPERATIVE_PER_THREAD, GRAPH,
                            GRAPH_PER_THREAD, LAUNCH_EX, LAUNCH_EX_PER_THREAD}) {
    if (status == 0) status = watch(id);
  }
  if (status != 0) return send_fields("\"cuptiStatus\":" + to_string(status)), 1;
  // An older CUPTI lacks some of these.
  for (const uint32_t id : Graphs::CALLS) watch(id);
  for (const uint32_t id : TensorMaps::CALLS) watch(id);
  return 1;
}
