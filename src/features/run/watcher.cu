// Linked into a program that `kw run` builds for a GPU. The linker's --wrap sends its launches and
// waits through here, so that a refused launch, a crash or a hang is reported even where the
// program checks no errors. Events go to the file KW_RUN_EVENTS, as lines of JSON.
//
// Only a kernel's first launch is followed at once, which tells whose fault a crash is. Later ones
// run freely, so that the program's own timings stay true.
#include <cuda_runtime.h>
#include <cxxabi.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t MAX_LISTED_LAUNCHES = 10000;
// A kernel may be waiting for the host, or for another kernel, so it is followed only this long.
constexpr auto LONGEST_FOLLOW = std::chrono::milliseconds(100);

struct Watcher {
  std::mutex mutex;
  FILE* events = getenv("KW_RUN_EVENTS") ? fopen(getenv("KW_RUN_EVENTS"), "a") : nullptr;
  std::map<const void*, std::string> names;
  std::map<std::string, bool> refused;
  std::string latest = "a kernel";
  size_t launches = 0, finished = 0;
  bool crashed = false;
  // When the present wait for the device began, and how many launches it may cover.
  std::atomic<Clock::rep> waiting_since{0};
  std::atomic<size_t> awaited{1};
};

Watcher& watcher();

void tell(const char* type, const std::string& more = "") {
  if (!watcher().events) return;
  fprintf(watcher().events, "{\"type\":\"%s\",%s\"kernel\":\"%s\"}\n", type, more.c_str(),
          watcher().latest.c_str());
  if (type[0] != 'l') fflush(watcher().events);
}

void guard_against_hangs() {
  const char* limit = getenv("KW_RUN_TIMEOUT");
  for (const double seconds = limit ? atof(limit) : 0; seconds > 0; usleep(50000)) {
    const Clock::rep since = watcher().waiting_since;
    const std::chrono::duration<double> waited =
        Clock::now().time_since_epoch() - Clock::duration(since);
    if (!since || waited.count() < seconds * watcher().awaited) continue;
    tell("timeout");
    fflush(stdout);
    _exit(1);
  }
}

Watcher& watcher() {
  static Watcher* one = new Watcher;
  return *one;
}

void note_error(cudaError_t error, bool refused) {
  const bool is_crash = error >= cudaErrorIllegalAddress && error <= cudaErrorLaunchFailure &&
                        error != cudaErrorLaunchOutOfResources &&
                        (error <= cudaErrorLaunchTimeout || error >= cudaErrorAssert);
  if (!error || watcher().crashed ||
      !(is_crash || (refused && !watcher().refused[watcher().latest])))
    return;
  watcher().crashed = is_crash;
  watcher().refused[watcher().latest] = true;
  tell("error", "\"status\":" + std::to_string(error) +
                    ",\"refused\":" + (refused ? "true" : "false") + ",\"text\":\"" +
                    cudaGetErrorString(error) + "\",");
}

template <class F>
int waiting(F wait) {
  watcher().awaited =
      std::min<size_t>(std::max<size_t>(watcher().launches - watcher().finished, 1), 10);
  watcher().waiting_since = Clock::now().time_since_epoch().count();
  const int status = wait();
  watcher().waiting_since = 0;
  const std::lock_guard<std::mutex> held(watcher().mutex);
  watcher().finished = watcher().launches;
  note_error(cudaError_t(status), false);
  return status;
}

std::string name_of(const void* function) {
  const char* symbol = "a kernel";
  if (cudaPeekAtLastError() == cudaSuccess && cudaFuncGetName(&symbol, function) != cudaSuccess)
    cudaGetLastError();
  const char* plain =
      symbol[0] == '_' ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr;
  return plain ? plain : symbol;
}

void follow(cudaStream_t stream) {
  cudaStreamCaptureStatus capture;
  if (cudaPeekAtLastError() || cudaStreamIsCapturing(stream, &capture) ||
      capture != cudaStreamCaptureStatusNone)
    return;
  cudaError_t status = cudaErrorNotReady;
  for (const auto start = Clock::now();
       status == cudaErrorNotReady && Clock::now() - start < LONGEST_FOLLOW;)
    status = cudaStreamQuery(stream);
  note_error(status, false);
}

void at_exit();

template <class F>
cudaError_t launching(const void* function, dim3 grid, dim3 block, size_t shared_bytes,
                      cudaStream_t stream, F launch) {
  Watcher& own = watcher();
  const std::lock_guard<std::mutex> held(own.mutex);
  const bool first = !own.names.count(function);
  if (first) own.names[function] = name_of(function);
  const cudaError_t error = launch();
  if (own.crashed) return error;
  if (error < cudaErrorIllegalAddress || error == cudaErrorLaunchOutOfResources)
    own.latest = own.names[function];
  // Registered after the runtime's own, so that it runs while the device is still open.
  if (own.launches++ == 0) atexit(at_exit);
  note_error(error, true);
  if (!error && own.launches <= MAX_LISTED_LAUNCHES) {
    char geometry[160];
    snprintf(geometry, sizeof geometry,
             "\"grid\":[%u,%u,%u],\"block\":[%u,%u,%u],\"sharedBytes\":%zu,", grid.x, grid.y,
             grid.z, block.x, block.y, block.z, shared_bytes);
    tell("launch", geometry);
  }
  if (!error && first) follow(stream);
  return error;
}

const bool started = [] {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  // A program that outlived kw would keep its hold on the card.
  const char* parent = getenv("KW_RUN_PARENT");
  if (parent && atoi(parent) == getppid()) prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::thread(guard_against_hangs).detach();
  return true;
}();

}  // namespace

// These functions take only integers and pointers, so eight words carry any of their arguments.
#define KW_WORDS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g, size_t h
#define KW_WAIT(NAME)                                                      \
  extern "C" int __real_##NAME(KW_WORDS);                                  \
  extern "C" int __wrap_##NAME(KW_WORDS) {                                 \
    return waiting([&] { return __real_##NAME(a, b, c, d, e, f, g, h); }); \
  }
#define KW_LAUNCH(NAME)                                                                           \
  extern "C" cudaError_t __real_##NAME(const void*, dim3, dim3, void**, size_t, cudaStream_t);    \
  extern "C" cudaError_t __wrap_##NAME(const void* function, dim3 grid, dim3 block, void** table, \
                                       size_t bytes, cudaStream_t stream) {                       \
    return launching(function, grid, block, bytes, stream,                                        \
                     [&] { return __real_##NAME(function, grid, block, table, bytes, stream); }); \
  }

// clang-format off
KW_WAIT(cudaDeviceSynchronize)
KW_WAIT(cudaStreamSynchronize)
KW_WAIT(cudaEventSynchronize)
KW_WAIT(cudaMemcpy)
KW_WAIT(cudaMemcpyAsync)
KW_WAIT(cudaMemcpyFromSymbol)
KW_WAIT(cudaFree)
KW_WAIT(cudaDeviceReset)
KW_LAUNCH(cudaLaunchKernel)
KW_LAUNCH(cudaLaunchCooperativeKernel)
#if CUDART_VERSION >= 13000
KW_LAUNCH(__cudaLaunchKernel)
#endif
// clang-format on

namespace {
void at_exit() {
  if (watcher().finished != watcher().launches)
    __wrap_cudaDeviceSynchronize(0, 0, 0, 0, 0, 0, 0, 0);
  tell("end", "\"launches\":" + std::to_string(watcher().launches) + ",");
}
}  // namespace
