// Loaded by the driver into an unmodified program (CUDA_INJECTION64_PATH). Around each launch it
// sends the arguments, and the allocations they point into, to the socket KW_TRACE_SOCKET.
// receiver.ts has the other end, which filters, hashes and stores. A launch is:
//   -> {"kernel"}            <- one byte: whether to record it
//   -> {geometry, parameters, pointers}, then each allocation's bytes and a byte for "readable"
//   -> {"refusal", "status", "timeNs"}, then, if the status is 0, each allocation again
#include <cxxabi.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "cuda_abi.h"

namespace {
using std::string, std::to_string, std::vector;

constexpr size_t CHUNK_BYTES = 4 << 20;

struct Allocation {
  uint64_t base;
  size_t bytes;
};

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

int connection() {
  static const int descriptor = [] {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    const char* path = getenv("KW_TRACE_SOCKET");
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path ? path : "");
    const int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return connect(opened, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ? opened
                                                                                       : -1;
  }();
  return descriptor;
}

// If the receiver has gone, the program runs on unrecorded.
void send_bytes(const char* data, size_t bytes) {
  while (bytes) {
    const ssize_t sent = send(connection(), data, bytes, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) data += sent, bytes -= sent;
  }
}

void send_fields(const string& fields) {
  const string line = "{" + fields + "}\n";
  send_bytes(line.data(), line.size());
}

string quoted(const string& text) {
  string result = "\"";
  for (const unsigned char c : text)
    result += c == '"' || c == '\\' ? string{'\\', char(c)} : string(1, c < ' ' ? ' ' : c);
  return result + '"';
}

string triple(const unsigned (&dims)[3]) {
  return "[" + to_string(dims[0]) + "," + to_string(dims[1]) + "," + to_string(dims[2]) + "]";
}

void append(string& list, const string& item) { list += (list.empty() ? "" : ",") + item; }

string name_of(const char* symbol) {
  char* plain = symbol && strncmp(symbol, "_Z", 2) == 0
                    ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
                    : nullptr;
  const string name = plain ? plain : symbol ? symbol : "unnamed";
  free(plain);
  return name;
}

bool is_wanted(const string& kernel) {
  send_fields("\"kernel\":" + quoted(kernel));
  char answer = 0;
  while (recv(connection(), &answer, 1, 0) < 0 && errno == EINTR) {
  }
  return answer;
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

string hexadecimal(const string& bytes) {
  string text;
  for (const unsigned char byte : bytes)
    text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return text;
}

// Tries each aligned word as a pointer. Gives [parameter, byte in it, allocation, offset] for each.
string find_pointers(const vector<string>& parameters, vector<Allocation>& allocations) {
  string pointers;
  for (size_t i = 0; i < parameters.size(); ++i) {
    for (size_t at = 0; at + 8 <= parameters[i].size(); at += 8) {
      uint64_t word;
      memcpy(&word, parameters[i].data() + at, 8);
      Allocation found{};
      if (word < 4096 || word >> 57 ||
          cu("cuMemGetAddressRange_v2", &found.base, &found.bytes, word) != 0)
        continue;
      const size_t index = std::find_if(allocations.begin(), allocations.end(),
                                        [&](auto& known) { return known.base == found.base; }) -
                           allocations.begin();
      if (index == allocations.size()) allocations.push_back(found);
      append(pointers, "[" + to_string(i) + "," + to_string(at) + "," + to_string(index) + "," +
                           to_string(word - found.base) + "]");
    }
  }
  return pointers;
}

void send_contents() {
  static char* const chunk = new char[CHUNK_BYTES]();
  for (const auto& [base, bytes] : pending.allocations) {
    char readable = 1;
    for (size_t done = 0; done < bytes; done += CHUNK_BYTES) {
      const size_t count = std::min(CHUNK_BYTES, bytes - done);
      readable &= cu("cuMemcpy", chunk, base + done, count) == 0;
      send_bytes(chunk, count);
    }
    send_bytes(&readable, 1);
  }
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

  const vector<string> parameters = parameters_of(launch);
  const string pointers = find_pointers(parameters, pending.allocations);
  string values, allocations;
  for (const string& bytes : parameters) append(values, quoted(hexadecimal(bytes)));
  for (const auto& [base, bytes] : pending.allocations)
    append(allocations, "[" + to_string(base) + "," + to_string(bytes) + "]");
  send_fields("\"device\":" + quoted(name + (" (cuda:" + to_string(device) + ")")) +
              ",\"stream\":" + to_string(uintptr_t(geometry.stream)) +
              ",\"grid\":" + triple(geometry.grid) + ",\"block\":" + triple(geometry.block) +
              ",\"sharedBytes\":" + to_string(geometry.shared_bytes) +
              ",\"usedBytes\":" + to_string(total - available) + ",\"parameters\":[" + values +
              "],\"pointers\":[" + pointers + "],\"allocations\":[" + allocations + "]");
  send_contents();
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
  send_fields("\"refusal\":" + to_string(refusal) + ",\"status\":" + to_string(status) +
              ",\"timeNs\":" + to_string(uint64_t(1e6 * milliseconds)));
  if (status == 0) send_contents();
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
  if (data->site != AT_ENTRY) {
    if (!recording) return;
    const std::lock_guard held(turn, std::adopt_lock);
    recording = false;
    return after_launch(*data->status);
  }
  std::unique_lock held(turn);
  if (id == GRAPH || id == GRAPH_PER_THREAD) return send_fields("\"graph\":true");
  const PlainLaunch launch = launch_of(id, data->parameters);
  int capturing = 0;
  // A captured launch does not run yet, and waiting would break the capture.
  if (cu("cuStreamIsCapturing", launch.geometry.stream, &capturing) != 0 || capturing) return;
  if (!is_wanted(name_of(data->symbol))) return;
  before_launch(launch);
  recording = true;
  held.release();
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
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
