// Findings leave as lines of JSON, with places as addresses that reports.ts turns into source
// lines. A program appends them to the file KW_CPU_REPORTS; in a worker they wait to be taken.
#include <stdarg.h>
#include <unistd.h>

#include <tuple>

#include "hosts/host.h"

namespace kw_cpu {
namespace {

struct Outbox {
  std::recursive_mutex mutex;
  string lines, taken, interruption;
  std::map<std::tuple<string, const void*, const void*>, u64> seen;
};
Outbox& outbox = *new Outbox();
using Held = std::lock_guard<std::recursive_mutex>;

int report_file() {
  static const int file = host::open_reports();
  return file;
}

// The callers, innermost first. The reader takes the first that is in the user's own source.
string callers(const void* first) {
  const vector<const void*> frames = host::frames();
  auto frame = first ? std::find(frames.begin(), frames.end(), first) : frames.begin();
  if (frame == frames.end()) return place_of(first);
  string list;
  for (; frame != frames.end(); ++frame) list += (list.empty() ? "" : ",") + place_of(*frame);
  return list;
}

string coordinates(u32 index, dim3 size) {
  const auto [x, y, z] = index_in(size, index);
  return size.z > 1   ? format("(%u, %u, %u)", x, y, z)
         : size.y > 1 ? format("(%u, %u)", x, y)
                      : format("%u", x);
}

const char* cause_of(Crash crash, uintptr_t address) {
  if (crash == Crash::DIVISION) return "an integer division by zero";
  if (crash == Crash::ABORT) return "an abort";
  if (crash == Crash::TRAP)
    return "a trap, or the end of a function that should have returned a value";
  if (crash == Crash::STACK) return "an overflow of its stack";
  return address && address < 1 << 16 ? "an illegal access near a null pointer"
                                      : "an illegal memory access";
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
  const auto [path, base] = host::module_of(pc);
  return "[" + quoted(path) + format(",%zu]", base ? uintptr_t(pc) - 1 - base : 0);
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

bool owns_crashes() { return worker || report_file() >= 0; }

void report_crash(Crash crash, uintptr_t address) {
  report("crash", format("%s crashed: %s.", own_name().c_str(), cause_of(crash, address)), nullptr);
  if (worker) abandon_block(cudaErrorIllegalAddress);
  fflush(stdout);
}

// Has a worker say where it is. It never runs again, so nothing can be launched afterwards.
void interrupt(Worker& stuck, const string& message) {
  outbox.interruption = message;
  const auto last_words = [] { report("timeout", outbox.interruption, nullptr); };
  if (!host::halt(stuck, last_words, outbox.mutex)) last_words();
  if (report_file() >= 0) stop(cudaErrorLaunchTimeout);
}

void fault(const char* message) {
  report("crash", format("%s stopped: %s.", own_name().c_str(), message), KW_CALLER);
  stop(cudaErrorLaunchFailure);
}

void unsupported(const char* feature) {
  report("unsupported", feature, KW_CALLER);
  if (worker && report_file() < 0) abandon_block(cudaErrorNotSupported);
  leave_launcher();
  if (report_file() < 0) fprintf(stderr, "The cpu device lacks %s.\n", feature);
  fflush(nullptr);
  _exit(3);
}

void assertion_failed(const char* text, const char* file, unsigned line, const char* function) {
  string where;
  if (worker) {
    const uint3 block = *worker->built_ins.block_index, thread = *worker->built_ins.thread_index;
    where = format("block: [%u,%u,%u], thread: [%u,%u,%u] ", block.x, block.y, block.z, thread.x,
                   thread.y, thread.z);
  }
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
