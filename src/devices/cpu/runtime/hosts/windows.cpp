// Windows on x86-64: pages committed as they are touched, the system's fibers, and exceptions.
#define WIN32_LEAN_AND_MEAN
#include <fcntl.h>
#include <io.h>
#include <signal.h>
#include <windows.h>

#include "host.h"

namespace kw_cpu::host {
namespace {

constexpr size_t COMMIT_GRAIN = 1 << 20, FIRST_STACK_BYTES = 16 << 10;
// What is left of a stack when its overflow is reported.
constexpr ULONG REPORT_STACK_BYTES = 32 << 10;
// Each commits both of those. A grid-wide barrier may ask for ten times as many.
constexpr i64 MOST_FIBERS = 24000;
std::atomic<i64> fiber_count;

// Windows counts committed pages against the machine's memory, touched or not. So open pages are
// only reserved, and their first touch commits them.
struct OpenRanges {
  std::mutex mutex;
  std::map<uintptr_t, uintptr_t> ends;
};
OpenRanges& open_ranges = forever<OpenRanges>();

// Set while `frames` should start from here, and not from its own caller.
thread_local const CONTEXT* stopped_at;

bool commit_around(uintptr_t address) {
  const Lock held(open_ranges.mutex);
  auto range = open_ranges.ends.upper_bound(address);
  if (range == open_ranges.ends.begin() || address >= (--range)->second) return false;
  const uintptr_t first = range->first + (address - range->first) / COMMIT_GRAIN * COMMIT_GRAIN;
  return hold_pages(reinterpret_cast<void*>(first), std::min(COMMIT_GRAIN, range->second - first));
}

bool find_crash(DWORD code, Crash& crash) {
  switch (code) {
    case EXCEPTION_ACCESS_VIOLATION: return crash = Crash::ACCESS, true;
    case EXCEPTION_STACK_OVERFLOW: return crash = Crash::STACK, true;
    case EXCEPTION_INT_DIVIDE_BY_ZERO:
    case EXCEPTION_INT_OVERFLOW: return crash = Crash::DIVISION, true;
    case EXCEPTION_ILLEGAL_INSTRUCTION: return crash = Crash::TRAP, true;
  }
  return false;
}

LONG CALLBACK on_exception(EXCEPTION_POINTERS* exception) {
  const EXCEPTION_RECORD& record = *exception->ExceptionRecord;
  Crash crash;
  if (!find_crash(record.ExceptionCode, crash)) return EXCEPTION_CONTINUE_SEARCH;
  const uintptr_t address = crash == Crash::ACCESS ? record.ExceptionInformation[1] : 0;
  if (address && commit_around(address)) return EXCEPTION_CONTINUE_EXECUTION;
  if (!owns_crashes()) return EXCEPTION_CONTINUE_SEARCH;
  stopped_at = exception->ContextRecord;
  report_crash(crash, address);
  TerminateProcess(GetCurrentProcess(), record.ExceptionCode);
  return EXCEPTION_CONTINUE_SEARCH;
}

void catch_exceptions() {
  AddVectoredExceptionHandler(TRUE, on_exception);
  if (owns_crashes()) signal(SIGABRT, [](int) { report_crash(Crash::ABORT, 0); });
}
const int catching = (catch_exceptions(), 0);

void** fibers_of(Worker& self) { return reinterpret_cast<void**>(self.stacks); }

void CALLBACK repeat_body(void* body) {
  ULONG kept = REPORT_STACK_BYTES;
  SetThreadStackGuarantee(&kept);
  for (;;) reinterpret_cast<void (*)()>(body)();
}

HMODULE handle_of(const void* pc) {
  void* base = nullptr;
  return static_cast<HMODULE>(RtlPcToFileHeader(const_cast<void*>(pc), &base));
}

}  // namespace

// Wine keeps a byte for each page that is reserved.
const size_t LARGEST_SPAN = size_t(1) << 38;

void* map_closed(size_t bytes) { return VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS); }

bool open_pages(void* start, size_t bytes) {
  const Lock held(open_ranges.mutex);
  open_ranges.ends[uintptr_t(start)] = uintptr_t(start) + bytes;
  return true;
}

void* map_open(size_t bytes) {
  void* start = map_closed(bytes);
  return start && open_pages(start, bytes) ? start : nullptr;
}

void unmap(void* start, size_t) {
  const Lock held(open_ranges.mutex);
  open_ranges.ends.erase(uintptr_t(start));
  VirtualFree(start, 0, MEM_RELEASE);
}

void discard_pages(void* start, size_t bytes) { VirtualFree(start, bytes, MEM_DECOMMIT); }

bool hold_pages(void* start, size_t bytes) {
  return !bytes || VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE);
}

void prepare_fibers(Worker& self, bool) {
  self.stacks = static_cast<char*>(calloc(MAX_THREADS, sizeof(void*)));
}

void enter_worker() { ConvertThreadToFiber(nullptr); }

void* start_fiber(Worker& self, int index, void (*body)()) {
  void*& fiber = fibers_of(self)[index];
  if (fiber) return fiber;
  if (++fiber_count <= std::max(MOST_FIBERS, settings.cores * MAX_THREADS))
    fiber = CreateFiberEx(FIRST_STACK_BYTES, STACK_BYTES, 0, repeat_body, (void*)body);
  if (!fiber) --fiber_count, unsupported("more than 24,000 threads that wait at once, on Windows");
  return fiber;
}

void switch_fiber(void** from, void* to) {
  *from = GetCurrentFiber();
  SwitchToFiber(to);
}

void drop_fibers(Worker& self) {
  stopped_at = nullptr;
  for (void** fiber = fibers_of(self); fiber < fibers_of(self) + MAX_THREADS && *fiber; ++fiber)
    DeleteFiber(std::exchange(*fiber, nullptr)), --fiber_count;
}

bool is_local(const Worker&, uintptr_t address) {
  const NT_TIB& own = *reinterpret_cast<NT_TIB*>(NtCurrentTeb());
  return uintptr_t(own.StackBase) - address <= STACK_BYTES;
}

vector<const void*> frames() {
  CONTEXT context;
  if (stopped_at)
    context = *stopped_at;
  else
    RtlCaptureContext(&context);
  vector<const void*> found{reinterpret_cast<void*>(context.Rip + 1)};
  // Wine's unwinder would follow a jump to itself for ever.
  if (handle_of(found[0]) && !memcmp(reinterpret_cast<void*>(context.Rip), "\xeb\xfe", 2))
    return found;
  while (found.size() < MAX_FRAMES) {
    DWORD64 base, frame;
    void* handler_data;
    if (RUNTIME_FUNCTION* function = RtlLookupFunctionEntry(context.Rip, &base, nullptr)) {
      RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, function, &context, &handler_data,
                       &frame, nullptr);
    } else if (found.size() == 1) {
      // A leaf has no entry, and its return address is on top of the stack.
      context.Rip = *reinterpret_cast<DWORD64*>(context.Rsp);
      context.Rsp += 8;
    } else {
      break;
    }
    if (!context.Rip) break;
    found.push_back(reinterpret_cast<void*>(context.Rip));
  }
  return found;
}

Module module_of(const void* pc) {
  constexpr int MOST = 1024;
  const HMODULE module = handle_of(pc);
  wchar_t wide[MOST];
  char path[3 * MOST];
  if (!module || !GetModuleFileNameW(module, wide, MOST)) return {};
  WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, sizeof path, nullptr, nullptr);
  return {path, uintptr_t(module)};
}

bool halt(Worker& stuck, void (*last_words)(), std::recursive_mutex& mutex) {
  const std::lock_guard<std::recursive_mutex> held(mutex);
  const HANDLE thread = pthread_gethandle(stuck.thread);
  const HMODULE system = GetModuleHandleW(L"ntdll.dll");
  CONTEXT context{};
  context.ContextFlags = CONTEXT_FULL;
  // Inside the system's library, it may hold the heap's lock.
  for (int tries = 0;; ++tries) {
    if (SuspendThread(thread) == DWORD(-1) || !GetThreadContext(thread, &context)) return false;
    MEMORY_BASIC_INFORMATION code{};
    VirtualQuery(reinterpret_cast<void*>(context.Rip), &code, sizeof code);
    if (code.AllocationBase != system || tries == 100) break;
    ResumeThread(thread);
    Sleep(1);
  }
  stopped_at = &context, worker = &stuck;
  last_words();
  stopped_at = nullptr, worker = nullptr;
  return true;
}

int open_reports() {
  const wchar_t* path = _wgetenv(L"KW_CPU_REPORTS");
  return path ? _wopen(path, O_WRONLY | O_APPEND | O_CREAT | O_BINARY | O_NOINHERIT, 0600) : -1;
}

// Its C library has no line buffering.
void stream_output() { setvbuf(stdout, nullptr, _IONBF, 0); }

// Node keeps its children in a job, which ends them with it.
void end_with_parent() {}

}  // namespace kw_cpu::host
