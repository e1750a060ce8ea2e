// Loaded by the SYCL runtime into an unmodified program, as an XPTI subscriber. It follows the
// calls to the Unified Runtime beneath SYCL, and sends each launch as wire.h describes. It is built
// against the runtime's own headers, since their structures change between releases.
#include <ur_api.h>

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <xpti/xpti_trace_framework.h>

#include "../../../devices/tracing/frames.h"

#define KW_EXPORT extern "C" __attribute__((visibility("default")))
#define FROM(LIBRARY, NAME) reinterpret_cast<decltype(&NAME)>(dlsym(LIBRARY(), #NAME))
#define UR(NAME) FROM(unified_runtime, NAME)
#define XPTI(NAME) FROM(framework, NAME)

namespace {
using namespace kw_wire;
using Clock = std::chrono::steady_clock;
using Point = xpti::trace_point_type_t;

void* unified_runtime() {
  static void* library = dlopen("libur_loader.so.0", RTLD_NOW);
  return library;
}
void* framework() {
  static void* library = dlopen(getenv("XPTI_FRAMEWORK_DISPATCHER"), RTLD_NOW);
  return library;
}

struct Argument {
  // `type` is a pointer's. Local memory has neither bytes nor type.
  string bytes, type;
  size_t local_bytes;
};

struct State {
  // Held from a recorded launch's entry to its exit, so that threads take turns.
  std::mutex turn;
  std::map<ur_kernel_handle_t, string> names;
  std::map<ur_kernel_handle_t, std::map<uint32_t, Argument>> arguments;
  std::map<uint64_t, size_t> usm;
  // Of the launch that is being recorded. A buffer's handle stands for its address.
  std::set<uint64_t> buffers;
  vector<Allocation> allocations;
  ur_queue_handle_t queue;
  Clock::time_point start;
};
State& state = *new State;  // never destroyed: programs launch from their own destructors too
// `within` is set while the tracer makes calls of its own.
thread_local bool within, recording;
// Of the submission that this thread is carrying out. One that does not say has line 0, and the
// file of the last that did.
thread_local const char* file;
thread_local unsigned line;

constexpr const char *BUFFER = "buffer*", *READ_ONLY_BUFFER = "buffer const*", *USM = "void*";

template <class T>
string bytes_of(const T& value) {
  return string(reinterpret_cast<const char*>(&value), sizeof value);
}

bool find_allocation(uint64_t word, Allocation& found) {
  if (state.buffers.count(word)) {
    found.base = word;
    return UR(urMemGetInfo)(ur_mem_handle_t(word), UR_MEM_INFO_SIZE, sizeof found.bytes,
                            &found.bytes, nullptr) == 0;
  }
  auto above = state.usm.upper_bound(word);
  if (above == state.usm.begin()) return false;
  std::tie(found.base, found.bytes) = *--above;
  return word - found.base < found.bytes;
}

bool read_memory(char* to, uint64_t base, size_t offset, size_t bytes) {
  if (state.buffers.count(base)) {
    return UR(urEnqueueMemBufferRead)(state.queue, ur_mem_handle_t(base), true, offset, bytes, to,
                                      0, nullptr, nullptr) == 0;
  }
  return UR(urEnqueueUSMMemcpy)(state.queue, true, to, reinterpret_cast<char*>(base) + offset,
                                bytes, 0, nullptr, nullptr) == 0;
}

string device_name() {
  ur_device_handle_t device = nullptr;
  char name[256] = "";
  UR(urQueueGetInfo)(state.queue, UR_QUEUE_INFO_DEVICE, sizeof device, &device, nullptr);
  UR(urDeviceGetInfo)(device, UR_DEVICE_INFO_NAME, sizeof name - 1, name, nullptr);
  return string(name) + " (sycl)";
}

// The runtime has the fastest dimension first, as CUDA does. It may choose the groups' size itself.
void set_geometry(Entry& entry, const ur_enqueue_kernel_launch_params_t& launch) {
  size_t grid[] = {1, 1, 1}, block[] = {1, 1, 1};
  entry.grid = entry.block = "null";
  for (uint32_t axis = 0; axis < *launch.pworkDim; ++axis) {
    if (!*launch.ppLocalWorkSize || !(block[axis] = (*launch.ppLocalWorkSize)[axis])) return;
    grid[axis] = (*launch.ppGlobalWorkSize)[axis] / block[axis];
  }
  entry.grid = triple(grid[0], grid[1], grid[2]);
  entry.block = triple(block[0], block[1], block[2]);
}

void before_launch(const ur_enqueue_kernel_launch_params_t& launch) {
  state.queue = *launch.phQueue;
  if (*launch.pnumEventsInWaitList)
    UR(urEventWait)(*launch.pnumEventsInWaitList, *launch.pphEventWaitList);
  UR(urQueueFinish)(state.queue);
  Entry entry{device_name(), uintptr_t(state.queue)};
  set_geometry(entry, launch);
  string types;
  state.buffers.clear();
  for (const auto& [index, argument] : state.arguments[*launch.phKernel]) {
    entry.shared_bytes += argument.local_bytes;
    if (argument.bytes.empty()) continue;
    entry.parameters.push_back(argument.bytes);
    append(types, json_text(argument.type));
    if (argument.type == BUFFER || argument.type == READ_ONLY_BUFFER)
      state.buffers.insert(*reinterpret_cast<const uint64_t*>(argument.bytes.data()));
  }
  entry.more = ",\"types\":[" + types + "]";
  state.allocations = send_entry(entry, find_allocation);
  send_contents(state.allocations, read_memory);
  state.start = Clock::now();
}

void after_launch(ur_result_t refusal) {
  const ur_result_t status = UR(urQueueFinish)(state.queue);
  send_exit(refusal, status, std::chrono::nanoseconds(Clock::now() - state.start).count());
  if (status == 0) send_contents(state.allocations, read_memory);
}

// Keeps what later launches need of a call that has succeeded.
void follow(uint32_t function, const void* parameters) {
#define CALL(ID, NAME)                                                         \
  if (const auto* call = static_cast<const ur_##NAME##_params_t*>(parameters); \
      function == UR_FUNCTION_##ID)
  const auto set = [](const auto* call, const Argument& argument) {
    state.arguments[*call->phKernel][*call->pargIndex] = argument;
  };
  const auto allocated = [](const auto* call) {
    state.usm[uint64_t(**call->pppMem)] = *call->psize;
  };
  CALL(KERNEL_CREATE, kernel_create) {
    state.names[**call->pphKernel] = demangled(*call->ppKernelName);
    state.arguments.erase(**call->pphKernel);
  }
  CALL(KERNEL_SET_ARG_VALUE, kernel_set_arg_value) {
    set(call, {string(static_cast<const char*>(*call->ppArgValue), *call->pargSize), "", 0});
  }
  CALL(KERNEL_SET_ARG_POINTER, kernel_set_arg_pointer) {
    set(call, {bytes_of(*call->ppArgValue), USM, 0});
  }
  CALL(KERNEL_SET_ARG_MEM_OBJ, kernel_set_arg_mem_obj) {
    const auto* properties = *call->ppProperties;
    const bool read_only = properties && properties->memoryAccess == UR_MEM_FLAG_READ_ONLY;
    set(call, {bytes_of(*call->phArgValue), read_only ? READ_ONLY_BUFFER : BUFFER, 0});
  }
  CALL(KERNEL_SET_ARG_LOCAL, kernel_set_arg_local) { set(call, {"", "", *call->pargSize}); }
  CALL(USM_DEVICE_ALLOC, usm_device_alloc) { allocated(call); }
  CALL(USM_SHARED_ALLOC, usm_shared_alloc) { allocated(call); }
  CALL(USM_HOST_ALLOC, usm_host_alloc) { allocated(call); }
  CALL(USM_FREE, usm_free) { state.usm.erase(uint64_t(*call->ppMem)); }
#undef CALL
}

void on_call(uint16_t point, xpti::trace_event_data_t*, xpti::trace_event_data_t*, uint64_t,
             const void* data) {
  if (within) return;
  const auto& call = *static_cast<const xpti::function_with_args_t*>(data);
  const bool ends = point == uint16_t(Point::function_with_args_end);
  const ur_result_t result = ends ? *static_cast<ur_result_t*>(call.ret_data) : UR_RESULT_SUCCESS;
  const bool launches = call.function_id == UR_FUNCTION_ENQUEUE_KERNEL_LAUNCH;
  within = true;
  if (launches && !ends) {
    std::unique_lock held(state.turn);
    const auto& launch = *static_cast<const ur_enqueue_kernel_launch_params_t*>(call.args_data);
    const string where = site_field(file, line);
    recording = is_wanted(state.names[*launch.phKernel], ",\"sycl\":true" + where + frames_field());
    if (recording) before_launch(launch), held.release();
  } else if (launches && recording) {
    const std::lock_guard held(state.turn, std::adopt_lock);
    recording = false;
    after_launch(result);
  } else if (ends && result == 0 && !recording) {
    const std::lock_guard held(state.turn);
    follow(call.function_id, call.args_data);
  }
  within = false;
}

void on_task(uint16_t point, xpti::trace_event_data_t*, xpti::trace_event_data_t* event, uint64_t,
             const void*) {
  const auto* site = event ? XPTI(xptiQueryPayload)(event) : nullptr;
  const bool known = site && site->source_file && int(site->line_no) > 0;
  if (known) file = site->source_file;
  line = site && point == uint16_t(Point::task_begin) ? std::max(0, int(site->line_no)) : 0;
}

}  // namespace

KW_EXPORT void xptiTraceInit(unsigned, unsigned, const char*, const char* stream) {
  const auto listen = [&](Point point, auto callback) {
    XPTI(xptiRegisterCallback)(XPTI(xptiRegisterStream)(stream), uint16_t(point), callback);
  };
  if (strcmp(stream, "ur.call") == 0) {
    listen(Point::function_with_args_begin, on_call);
    listen(Point::function_with_args_end, on_call);
  } else if (strcmp(stream, "sycl") == 0) {
    listen(Point::task_begin, on_task);
    listen(Point::task_end, on_task);
  }
}

KW_EXPORT void xptiTraceFinish(const char*) {}
