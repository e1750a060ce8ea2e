// Loaded by the driver into an unmodified program (CUDA_INJECTION64_PATH). Around each launch it
// sends the arguments, and the allocations they point into, as wire.h describes.
#include <mutex>

#include "../../../devices/tracing/frames.h"
#include "cuda_abi.h"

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
Pending& pending = *new Pending;  // never destroyed: programs launch from their own destructors too

template <class... Arguments>
int cu(const char* name, Arguments... arguments) {
  static void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  return call(driver, name, arguments...);
}

string name_of(const char* symbol) {
  return !symbol ? "unnamed" : strncmp(symbol, "_Z", 2) == 0 ? demangled(symbol) : symbol;
}

// Each parameter's bytes. The runtime passes a CUkernel, and other callers a CUfunction.
vector<string> parameters_of(const PlainLaunch& launch) {
  const char* packed = nullptr;
  size_t packed_bytes = 0, offset = 0, bytes = 0;
  for (void** entry = launch.extra; entry && entry[0]; entry += 2) {
    if (uintptr_t(entry[0]) == EXTRA_BUFFER) packed = static_cast<const char*>(entry[1]);
    if (uintptr_t(entry[0]) == EXTRA_SIZE) packed_bytes = *static_cast<size_t*>(entry[1]);
  }
  vector<string> parameters;
  for (const char* query : {"cuFuncGetParamInfo", "cuKernelGetParamInfo"}) {
    for (size_t i = 0; cu(query, launch.kernel, i, &offset, &bytes) == 0; ++i) {
      if (launch.arguments)
        parameters.emplace_back(static_cast<const char*>(launch.arguments[i]), bytes);
      else if (packed && offset < packed_bytes)
        parameters.emplace_back(packed + offset, std::min(bytes, packed_bytes - offset));
    }
    if (!parameters.empty()) return parameters;
  }
  if (packed) parameters.emplace_back(packed, packed_bytes);
  return parameters;
}

bool find_allocation(uint64_t word, Allocation& found) {
  return !(word >> 57) && cu("cuMemGetAddressRange_v2", &found.base, &found.bytes, word) == 0;
}

bool read_memory(char* to, uint64_t base, size_t offset, size_t bytes) {
  return cu("cuMemcpy", to, base + offset, bytes) == 0;
}

void before_launch(const PlainLaunch& launch) {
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

  const auto &grid = geometry.grid, &block = geometry.block;
  pending.allocations =
      send_entry({name + (" (cuda:" + to_string(device) + ")"), uintptr_t(geometry.stream),
                  triple(grid[0], grid[1], grid[2]), triple(block[0], block[1], block[2]),
                  geometry.shared_bytes, total - available, parameters_of(launch), ""},
                 find_allocation);
  send_contents(pending.allocations, read_memory);
  // Kernels load at their first launch, which would count as their time.
  Handle function = nullptr;
  if (cu("cuKernelGetFunction", &function, launch.kernel) == 0) cu("cuFuncLoad", function);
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

void on_call(void*, int, uint32_t id, const CallbackData* data) {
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
  if (id == GRAPH || id == GRAPH_PER_THREAD) return send_fields("\"graph\":true");
  const PlainLaunch launch = launch_of(id, data->parameters);
  int capturing = 0;
  // A captured launch does not run yet, and waiting would break the capture.
  if (cu("cuStreamIsCapturing", launch.geometry.stream, &capturing) != 0 || capturing) return;
  if (!is_wanted(name_of(data->symbol), caller)) return;
  before_launch(launch);
  recording = true;
  held.release();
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
  int status = call(cupti, "cuptiSubscribe", &subscriber, &on_call, static_cast<void*>(nullptr));
  for (const uint32_t id : {LAUNCH, LAUNCH_PER_THREAD, COOPERATIVE, COOPERATIVE_PER_THREAD, GRAPH,
                            GRAPH_PER_THREAD, LAUNCH_EX, LAUNCH_EX_PER_THREAD}) {
    if (status == 0) status = call(cupti, "cuptiEnableCallback", 1u, subscriber, DRIVER_DOMAIN, id);
  }
  if (status != 0) send_fields("\"cuptiStatus\":" + to_string(status));
  return 1;
}
