// Here the host and the device are one process, and beside a GPU they are not. This finds what
// works only for that reason: a kernel's use of the host's memory or functions, and the host's use
// of a
// `__device__` variable, of which it has a copy of its own.
#include "hosts/host.h"

namespace kw_cpu {

uintptr_t twins_base, twins_span;

namespace {

// How far beyond a host's pointer an access is taken to have come from it.
constexpr size_t REACH = 256;
// What a kernel allocates lies among the host's allocations, and cannot be told from them.
std::atomic<bool> kernels_allocate;

bool may_be_pointer(uintptr_t word) { return word >> 32 && !(word >> 48); }

void report_host_memory(const char* through, unsigned how, void* pc) {
  report("out-of-bounds",
         format("%s %s host memory, through %s. Pass memory from cudaMalloc, cudaMallocManaged or "
                "cudaMallocHost.",
                own_name().c_str(), verb(how), through),
         pc);
  abandon_block(cudaErrorIllegalAddress);
}

}  // namespace

void find_host_words(Grid& grid) {
  for (size_t at = 0; at + 8 <= grid.body.bytes; at += 8) {
    uintptr_t word;
    memcpy(&word, static_cast<const char*>(grid.body.state) + at, 8);
    if (may_be_pointer(word) && !region_near(word)) grid.host_words.push_back(word);
  }
}

void note_host_word(Thread& thread, const void* address) {
  uintptr_t word;
  memcpy(&word, address, 8);
  if (may_be_pointer(word) && word - device_base >= device_span)
    thread.host_words[thread.host_words_seen++ % thread.host_words.size()] = word;
}

void note_device_heap() { kernels_allocate = true; }

void check_not_host(Worker& self, uintptr_t address, unsigned how, void* pc) {
  if (address - uintptr_t(self.grid->body.state) < self.grid->body.bytes) return;
  for (const uintptr_t word : self.grid->host_words) {
    if (address - word < REACH) report_host_memory("one of the kernel's arguments", how, pc);
  }
  if (kernels_allocate) return;
  for (uintptr_t& word : self.threads[self.current].host_words) {
    // A program's own image also holds what the device has: literals, constants and virtual tables.
    if (word && address - word < REACH &&
        !host::module_of(reinterpret_cast<void*>(std::exchange(word, 0))).base)
      report_host_memory("a pointer that the host put in device memory", how, pc);
  }
}

void enter_host_function(const char* name) {
  if (!worker || !is_new("crash", KW_CALLER)) return;
  report("crash",
         format("%s calls %s, a host function, which no GPU can run. Mark it __device__, or "
                "__host__ __device__.",
                own_name().c_str(), name),
         KW_CALLER);
}

int register_variable(const volatile void* start, size_t bytes, const char* name, Qualifier space) {
  Region& region = *register_region(
      start, bytes, space == Qualifier::CONSTANT ? Region::CONSTANT : Region::VARIABLE);
  region.name = name;
  if (space == Qualifier::MANAGED || !settings.analyses) return 0;
  region.has_host_twin = true;
  const uintptr_t end = std::max(twins_base + twins_span, region.start + bytes);
  twins_base = twins_span ? std::min(twins_base, region.start) : region.start;
  twins_span = end - twins_base;
  return 0;
}

void check_twin(Region& region, unsigned how, void* pc) {
  if (!region.has_host_twin) return;
  const bool on_device = runs_device_code();
  void* other = region.last_write[!on_device];
  if (other && (!(how & WRITES) || how & UPDATES) && is_new("uninitialised", pc)) {
    report("uninitialised",
           format("%s %s %s, which the %s's write at {other} did not reach: each side has its own "
                  "copy. Use %s, or declare it __managed__.",
                  worker      ? own_name().c_str()
                  : on_device ? "Device code"
                              : "Host code",
                  verb(how), region.name.c_str(), on_device ? "host" : "device",
                  on_device ? "cudaMemcpyToSymbol" : "cudaMemcpyFromSymbol"),
           pc, other);
  }
  if (how & WRITES) region.last_write[on_device] = pc, region.last_write[!on_device] = nullptr;
}

void check_not_twin(const volatile void* address) {
  const Region* region = runs_device_code() ? nullptr : region_near(uintptr_t(address));
  if (!region || !region->has_host_twin || !is_new("out-of-bounds", KW_CALLER)) return;
  report("out-of-bounds",
         format("Host code passes the address of %s, but that is the host's own copy, which a GPU "
                "cannot reach. Use cudaGetSymbolAddress, or the calls that take a symbol.",
                region->name.c_str()),
         KW_CALLER);
}

cudaError_t check_symbol(const void* symbol) {
  if (host::module_of(symbol).base) return status();
  if (settings.analyses && is_new("out-of-bounds", KW_CALLER)) {
    report("out-of-bounds",
           "This call's symbol is no __device__ or __constant__ variable, so CUDA refuses it. Pass "
           "the variable itself, without &.",
           KW_CALLER);
  }
  return set_error(cudaErrorInvalidSymbol);
}

}  // namespace kw_cpu
