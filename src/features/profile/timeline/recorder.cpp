// Loaded by the driver into an unmodified program (CUDA_INJECTION64_PATH). It writes CUPTI's
// records of kernels, copies and CUDA calls into KW_TIMELINE_FOLDER, as a trace in the form of
// PyTorch's.
#include <cxxabi.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>

#include "../../../devices/cuda/dynamic_call.h"

namespace {
using std::string;

enum Kind : uint32_t { COPY = 1, FILL = 2, DRIVER_CALL = 4, RUNTIME_CALL = 5, KERNEL = 10 };
constexpr size_t BUFFER_BYTES = 4 << 20;

// The starts of CUPTI's records, which have kept their layout from CUDA 9 to 13.
struct Kernel {
  uint32_t kind;
  uint16_t cache, registers;
  uint64_t unused, start, end, completed;
  uint32_t device, context, stream, geometry[10], correlation;
  int64_t grid;
  const char* name;
};
// A fill has the same fields from `start` on.
struct Copy {
  uint32_t kind;
  uint8_t direction, from, to, flags;
  uint64_t bytes, start, end;
  uint32_t device, context, stream, correlation;
};
struct Call {
  uint32_t kind, id;
  uint64_t start, end;
  uint32_t process, thread, correlation;
};

void* cupti;
std::mutex writing;
FILE* file;
pid_t owner;
// Times count from here, since a double cannot hold nanoseconds since 1970.
uint64_t origin;

void write_event(const char* category, const string& name, uint64_t start, uint64_t end,
                 uint32_t track, uint32_t correlation, uint32_t device = 0, int registers = 0) {
  const bool is_first = !file;
  if (is_first) {
    const string folder = getenv("KW_TIMELINE_FOLDER");
    file = fopen((folder + "/" + std::to_string(owner) + ".json").c_str(), "w");
    if (!file) return;
  }
  string text;
  for (const char c : name) text += c == '"' || c == '\\' ? string{'\\', c} : string{c};
  // Whole nanoseconds with an exponent are the same in every locale.
  fprintf(
      file,
      "%s\n{\"ph\":\"X\",\"cat\":\"%s\",\"name\":\"%s\",\"pid\":0,\"tid\":%u,\"ts\":%llde-3,"
      "\"dur\":%llde-3,\"args\":{\"correlation\":%u,\"device\":%u,\"registers per thread\":%d}}",
      is_first ? "[" : ",", category, text.c_str(), track, (long long)(start - origin),
      end > start ? (long long)(end - start) : 0, correlation, device, registers);
}

void write_kernel(const Kernel& kernel) {
  char* plain = abi::__cxa_demangle(kernel.name, nullptr, nullptr, nullptr);
  write_event("kernel", plain ? plain : kernel.name, kernel.start, kernel.end, kernel.stream,
              kernel.correlation, kernel.device, kernel.registers);
  free(plain);
}

void write_copy(const Copy& copy) {
  constexpr int TO_DEVICE = 1, TO_HOST = 2, PAGEABLE = 1;
  const int host = copy.direction == TO_DEVICE ? copy.from : copy.to;
  string name = copy.direction == TO_DEVICE ? "Memcpy HtoD" : "Memcpy DtoH";
  name += host == PAGEABLE ? " (Pageable)" : " (Pinned)";
  if (copy.direction != TO_DEVICE && copy.direction != TO_HOST) name = "Memcpy DtoD";
  write_event("gpu_memcpy", copy.kind == FILL ? "Memset" : name, copy.start, copy.end, copy.stream,
              copy.correlation, copy.device);
}

void write_call(const Call& made) {
  const char* name = "";
  call(cupti, "cuptiGetCallbackName", made.kind == DRIVER_CALL ? 1 : 2, made.id, &name);
  write_event("cuda_runtime", string(name, strcspn(name, "_")), made.start, made.end, made.thread,
              made.correlation);
}

void on_buffer_wanted(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(malloc(BUFFER_BYTES));
  *bytes = *buffer ? BUFFER_BYTES : 0;
  *most_records = 0;
}

void on_buffer_full(void*, uint32_t, uint8_t* buffer, size_t, size_t used) {
  const std::lock_guard held(writing);
  for (uint32_t* record = nullptr;
       call(cupti, "cuptiActivityGetNextRecord", buffer, used, &record) == 0;) {
    if (*record == KERNEL) write_kernel(*reinterpret_cast<Kernel*>(record));
    if (*record == COPY || *record == FILL) write_copy(*reinterpret_cast<Copy*>(record));
    if (*record == DRIVER_CALL || *record == RUNTIME_CALL)
      write_call(*reinterpret_cast<Call*>(record));
  }
  if (file) fflush(file);
  free(buffer);
}

void finish() {
  if (getpid() != owner) return;
  call(cupti, "cuptiActivityFlushAll", 1u);
  const std::lock_guard held(writing);
  if (file) fputs("\n]\n", file), fflush(file);
}

}  // namespace

extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  cupti = dlopen(getenv("KW_TIMELINE_CUPTI"), RTLD_NOW);
  owner = getpid();
  int status = call(cupti, "cuptiActivityRegisterCallbacks", &on_buffer_wanted, &on_buffer_full);
  for (const Kind kind : {KERNEL, COPY, FILL, DRIVER_CALL, RUNTIME_CALL})
    if (status == 0) status = call(cupti, "cuptiActivityEnable", kind);
  call(cupti, "cuptiGetTimestamp", &origin);
  if (status != 0) fprintf(stderr, "kw: CUPTI records no timeline (status %d).\n", status);
  atexit(finish);
  return 1;
}
