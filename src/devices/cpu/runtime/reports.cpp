// Findings leave as lines of JSON, with places as addresses that reports.ts turns into source
// lines. A program appends them to the file KW_CPU_REPORTS; in a worker they wait to be taken.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <tuple>

#include "state.h"

namespace kw_cpu {
namespace {

constexpr size_t MAX_FRAMES = 24;
constexpr int INTERRUPT = SIGURG;

struct Outbox {
  std::recursive_mutex mutex;
  string lines, taken, interruption;
  std::map<std::tuple<string, const void*, const void*>, u64> seen;
  struct sigaction earlier[NSIG];
  std::atomic<bool> interrupted;
};
Outbox& outbox = *new Outbox();
using Held = std::lock_guard<std::recursive_mutex>;

int report_file() {
  static const char* path = getenv("KW_CPU_REPORTS");
  static const int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
  return file;
}

// The callers, innermost first. The reader takes the first that is in the user's own source.
string callers(const void* first) {
  vector<const void*> frames;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* list) {
        auto& frames = *static_cast<vector<const void*>*>(list);
        int exact = 0;
        const uintptr_t pc = _Unwind_GetIPInfo(context, &exact);
        if (pc) frames.push_back(reinterpret_cast<void*>(pc + exact));
        return frames.size() < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &frames);
  auto frame = first ? std::find(frames.begin(), frames.end(), first) : frames.begin();
  if (frame == frames.end()) return place_of(first);
  string list;
  for (; frame != frames.end(); ++frame) list += (list.empty() ? "" : ",") + place_of(*frame);
  return list;
}

string coordinates(u64 index, dim3 size) {
  const u64 x = index % size.x, y = index / size.x % size.y, z = index / size.x / size.y;
  return size.z > 1   ? format("(%llu, %llu, %llu)", x, y, z)
         : size.y > 1 ? format("(%llu, %llu)", x, y)
                      : format("%llu", x);
}

const char* cause_of(int signal, uintptr_t address) {
  if (signal == SIGFPE) return "an integer division by zero";
  if (signal == SIGABRT) return "an abort";
  if (signal == SIGILL || signal == SIGTRAP)
    return "a trap, or the end of a function that should have returned a value";
  if (worker && address - uintptr_t(worker->stacks) < STACKS_SPAN)
    return "an overflow of its stack";
  return address && address < 1 << 16 ? "an illegal access near a null pointer"
                                      : "an illegal memory access";
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (signal == INTERRUPT) {
    if (outbox.interruption.empty()) return;
    report("timeout", outbox.interruption, nullptr);
    outbox.interrupted = true;
    for (;;) pause();
  }
  if (!worker && report_file() < 0) {
    // The signal belongs to the program that loaded this library.
    const struct sigaction& earlier = outbox.earlier[signal];
    if (earlier.sa_flags & SA_SIGINFO) return earlier.sa_sigaction(signal, info, context);
    sigaction(signal, &earlier, nullptr);
    raise(signal);
    return;
  }
  report("crash",
         format("%s crashed: %s.", own_name().c_str(), cause_of(signal, uintptr_t(info->si_addr))),
         nullptr);
  if (worker) abandon_block(cudaErrorIllegalAddress);
  fflush(stdout);
  ::signal(signal, SIG_DFL);
  raise(signal);
}

[[noreturn]] void stop(cudaError_t error) {
  if (worker) abandon_block(error);
  fflush(nullptr);
  _exit(1);
}

}  // namespace

string format(const char* pattern, ...) {
  va_list values;
  va_start(values, pattern);
  char text[2048];
  vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  return text;
}

string quoted(const string& text) {
  string result = "\"";
  for (const unsigned char c : text)
    result += c == '"' || c == '\\' || c < ' ' ? format("\\u%04x", c) : string(1, c);
  return result + '"';
}

// A return address lies just after its call, so this steps back into it.
string place_of(const void* pc) {
  Dl_info found;
  if (!dladdr(pc, &found)) return R"(["",0])";
  return "[" + quoted(found.dli_fname) +
         format(",%zu]", uintptr_t(pc) - 1 - uintptr_t(found.dli_fbase));
}

string thread_name(const Grid& grid, u32 block, int thread) {
  return "thread " + coordinates(thread, grid.block) + " of block " + coordinates(block, grid.size);
}

string own_name() {
  return worker ? thread_name(*worker->grid, worker->block, worker->current) : "host code";
}

string element_name(const Region& region, uintptr_t address, size_t bytes) {
  const size_t offset = address - region.start;
  const string name = !region.name.empty()            ? region.name
                      : region.kind == Region::SHARED ? worker->dynamic_name
                                                      : "an allocation";
  if (!region.element_bytes) return format("byte %zu of %s", offset, name.c_str());
  if (region.bytes <= std::max(bytes, region.element_bytes) && region.kind == Region::SHARED)
    return name;
  string indexes;
  size_t rest = offset / region.element_bytes;
  for (size_t axis = region.shape.size(); axis-- > 1; rest /= region.shape[axis])
    indexes = format("[%zu]", rest % region.shape[axis]) + indexes;
  return name + format("[%zu]", rest) + indexes;
}

void send(const string& fields) {
  const Held held(outbox.mutex);
  const string line = "{" + fields + "}\n";
  if (report_file() < 0)
    outbox.lines += line;
  else if (write(report_file(), line.data(), line.size()) < 0)
    perror("kernelwright");
}

bool is_new(const char* kind, const void* pc, const void* other) {
  const Held held(outbox.mutex);
  return outbox.seen[{kind, pc, other}]++ == 0;
}

void report(const char* kind, const string& message, const void* pc, const void* other) {
  send(R"("type":"fault","kind":)" + quoted(kind) + R"(,"message":)" + quoted(message) +
       R"(,"at":[)" + callers(pc) + R"(],"other":[)" + (other ? place_of(other) : "") +
       R"(],"kernel":)" + (worker ? quoted(worker->grid->kernel) : "null"));
}

static void catch_signals() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, INTERRUPT})
    sigaction(signal, &action, outbox.earlier + signal);
}
static const int catching = (catch_signals(), 0);

// Has a worker say where it is. It never runs again, so nothing can be launched afterwards.
void interrupt(Worker& stuck, const string& message) {
  outbox.interruption = message;
  pthread_kill(stuck.thread, INTERRUPT);
  for (int tries = 0; tries < 1000 && !outbox.interrupted; ++tries) usleep(1000);
  if (!outbox.interrupted) report("timeout", message, nullptr);
  if (report_file() >= 0) stop(cudaErrorLaunchTimeout);
}

void fault(const char* message) {
  report("crash", format("%s stopped: %s.", own_name().c_str(), message), KW_CALLER);
  stop(cudaErrorLaunchFailure);
}

void unsupported(const char* feature) {
  report("unsupported", feature, KW_CALLER);
  if (worker && report_file() < 0) abandon_block(cudaErrorNotSupported);
  if (report_file() < 0) fprintf(stderr, "The cpu device lacks %s.\n", feature);
  fflush(nullptr);
  _exit(3);
}

void assertion_failed(const char* text, const char* file, unsigned line, const char* function) {
  const string where = worker
                           ? format("block: [%u,%u,%u], thread: [%u,%u,%u] ", blockIdx.x,
                                    blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z)
                           : "";
  fprintf(stderr, "%s:%u: %s: %sAssertion `%s` failed.\n", file, line,
          worker ? worker->grid->kernel.c_str() : function, where.c_str(), text);
  report("crash", format("%s failed the assertion `%s`.", own_name().c_str(), text), KW_CALLER);
  stop(cudaErrorAssert);
}

}  // namespace kw_cpu

// The lines since the last call. They last until the next.
KW_EXPORT int kw_take_reports(const char** lines) {
  using namespace kw_cpu;
  report_counts();
  const Held held(outbox.mutex);
  outbox.taken.swap(outbox.lines);
  outbox.lines.clear();
  outbox.seen.clear();
  *lines = outbox.taken.c_str();
  return 0;
}
