// Linux and macOS: overcommitted mappings, stacks in one range, and signals.
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "fiber.h"
#include "host.h"

namespace kw_cpu::host {
namespace {

constexpr size_t STACKS_SPAN = MAX_THREADS * STACK_BYTES;
constexpr size_t STACK_GUARD = 64 << 10, SIGNAL_STACK_BYTES = 256 << 10;
constexpr int INTERRUPT = SIGURG;

struct sigaction earlier_actions[NSIG];
void (*halted_words)();
std::atomic<bool> halted;

void* map(size_t bytes, int protection) {
  void* start = mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

Crash crash_of(int signal, uintptr_t address) {
  if (signal == SIGFPE) return Crash::DIVISION;
  if (signal == SIGABRT) return Crash::ABORT;
  if (signal == SIGILL || signal == SIGTRAP) return Crash::TRAP;
  return worker && is_local(*worker, address) ? Crash::STACK : Crash::ACCESS;
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (signal == INTERRUPT) {
    if (!halted_words) return;
    halted_words();
    halted = true;
    for (;;) pause();
  }
  if (!owns_crashes()) {
    const struct sigaction& earlier = earlier_actions[signal];
    if (earlier.sa_flags & SA_SIGINFO) return earlier.sa_sigaction(signal, info, context);
    sigaction(signal, &earlier, nullptr);
    raise(signal);
    return;
  }
  const uintptr_t address = uintptr_t(info->si_addr);
  report_crash(crash_of(signal, address), address);
  ::signal(signal, SIG_DFL);
  raise(signal);
}

void catch_signals() {
  struct sigaction action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, INTERRUPT})
    sigaction(signal, &action, earlier_actions + signal);
}
const int catching = (catch_signals(), 0);

}  // namespace

const size_t LARGEST_SPAN = size_t(1) << 42;

void* map_closed(size_t bytes) { return map(bytes, PROT_NONE); }
void* map_open(size_t bytes) { return map(bytes, PROT_READ | PROT_WRITE); }
bool open_pages(void* start, size_t bytes) {
  return mprotect(start, bytes, PROT_READ | PROT_WRITE) == 0;
}
void unmap(void* start, size_t bytes) { munmap(start, bytes); }
void discard_pages(void* start, size_t bytes) { madvise(start, bytes, MADV_DONTNEED); }
bool hold_pages(void*, size_t) { return true; }

void prepare_fibers(Worker& self, bool guarded) {
  self.stacks = static_cast<char*>(reserve(STACKS_SPAN));
  for (int i = 0; i < MAX_THREADS && guarded; ++i)
    mprotect(self.stacks + i * STACK_BYTES, STACK_GUARD, PROT_NONE);
}

void enter_worker() {
  stack_t signal_stack{};
  signal_stack.ss_sp = reserve(SIGNAL_STACK_BYTES);
  signal_stack.ss_size = SIGNAL_STACK_BYTES;
  sigaltstack(&signal_stack, nullptr);
}

// Staggering the tops keeps the stacks from sharing cache sets.
void* start_fiber(Worker& self, int index, void (*body)()) {
  return new_fiber(self.stacks + (index + 1) * STACK_BYTES - (index + 1) % 7 * 320, body);
}

void switch_fiber(void** from, void* to) { kw_switch(from, to); }
void drop_fibers(Worker& self) { discard_pages(self.stacks, STACKS_SPAN); }
bool is_local(const Worker& self, uintptr_t address) {
  return address - uintptr_t(self.stacks) < STACKS_SPAN;
}

vector<const void*> frames() {
  vector<const void*> found;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* list) {
        auto& found = *static_cast<vector<const void*>*>(list);
        int exact = 0;
        const uintptr_t pc = _Unwind_GetIPInfo(context, &exact);
        if (pc) found.push_back(reinterpret_cast<void*>(pc + exact));
        return found.size() < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
      },
      &found);
  return found;
}

Module module_of(const void* pc) {
  Dl_info found;
  if (!dladdr(pc, &found)) return {};
  return {found.dli_fname, uintptr_t(found.dli_fbase)};
}

bool halt(Worker& stuck, void (*last_words)(), std::recursive_mutex&) {
  halted_words = last_words;
  pthread_kill(stuck.thread, INTERRUPT);
  for (int tries = 0; tries < 1000 && !halted; ++tries) usleep(1000);
  return halted;
}

int open_reports() {
  const char* path = getenv("KW_CPU_REPORTS");
  return path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
}

void stream_output() { setvbuf(stdout, nullptr, _IOLBF, 0); }

void end_with_parent() {
#ifdef __linux__
  const char* parent = getenv("KW_RUN_PARENT");
  if (parent && atoi(parent) == getppid()) prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
}

}  // namespace kw_cpu::host
