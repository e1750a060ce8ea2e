// Sends a program's launches to `kw run --trace`.
#include "../../tracing/wire.h"
#include "state.h"

namespace kw_cpu {

namespace {

thread_local Call shown_call;

bool find_traced(uint64_t word, kw_wire::Allocation& found) {
  const Region* region = region_at(reinterpret_cast<void*>(word));
  if (!region) return false;
  const u8* written = region->written;
  const bool unwritten = written && std::none_of(written, written + (region->bytes + 3) / 4,
                                                 [](u8 bits) { return bits; });
  found = {region->start, region->bytes, region->name, unwritten};
  return true;
}

bool read_traced(char* to, uint64_t base, size_t offset, size_t bytes) {
  return memcpy(to, reinterpret_cast<char*>(base) + offset, bytes);
}

}  // namespace

void show_argument(const void* value, size_t bytes, const char* mangled_type) {
  shown_call.parameters.emplace_back(static_cast<const char*>(value), bytes);
  kw_wire::append(shown_call.types, kw_wire::demangled(mangled_type));
}

Call take_call() { return std::exchange(shown_call, {}); }

void run_traced(Grid& grid) {
  using namespace kw_wire;
  static const bool traces = getenv("KW_TRACE_SOCKET");
  const Call& call = grid.call;
  if (!traces || !is_wanted(grid.kernel + "(" + call.types + ")", site_field(call.file, call.line)))
    return run_grid(grid);
  const auto allocations =
      send_entry({"cpu", uintptr_t(call.stream), triple(grid.size.x, grid.size.y, grid.size.z),
                  triple(grid.block.x, grid.block.y, grid.block.z), grid.shared_bytes,
                  allocated_bytes(), call.parameters, ""},
                 find_traced);
  send_contents(allocations, read_traced);
  const u64 start = clock_ticks();
  run_grid(grid);
  send_exit(0, grid.error, clock_ticks() - start);
  if (!grid.error) send_contents(allocations, read_traced);
}

}  // namespace kw_cpu
