// Races between streams, and between a stream and the host that has not waited for it.
#include "streams.h"

namespace kw_cpu {
namespace {

// Of one graph. Later ones go unwatched.
constexpr size_t MOST_PARTS = 16;

// The first of these bytes that the rows cover; 0 if none is.
uintptr_t first_shared(const Rows& rows, uintptr_t address, size_t bytes) {
  uintptr_t at = std::max(address, rows.start);
  const size_t column = (at - rows.start) % rows.pitch;
  if (column >= rows.width) at += rows.pitch - column;
  return at < address + bytes && (at - rows.start) / rows.pitch < rows.height ? at : 0;
}

void report_unordered(const Region& region, uintptr_t address, unsigned how, void* pc,
                      const string& other, bool other_writes, void* other_pc) {
  if (!is_new("race", std::max(pc, other_pc), std::min(pc, other_pc))) return;
  const bool in_stream = worker || operation;
  report("race",
         format("%s %s %s, which %s %s at {other}%s",
                worker      ? own_name().c_str()
                : operation ? "This copy"
                            : "Host code",
                how & WRITES ? "writes" : "reads", element_name(region, address, 1).c_str(),
                other.c_str(), other_writes ? "writes" : "reads",
                in_stream ? " in another stream, with nothing to order them. Use one stream, or an "
                            "event and cudaStreamWaitEvent."
                          : ", and the host has not waited for that. Call cudaDeviceSynchronize or "
                            "cudaStreamSynchronize first."),
         pc, other_pc);
}

void check_against_kernels(const Overlaps& overlaps, const Region& region, uintptr_t address,
                           size_t bytes, unsigned how, void* pc) {
  const Cell* cells = region.cells;
  if (!cells || overlaps.kernels.empty()) return;
  const size_t first = address - region.origin,
               end = std::min(first + bytes, region.start - region.origin + region.bytes);
  for (size_t word = first / 4; word * 4 < end; ++word) {
    const size_t from = std::max(first, word * 4), to = std::min(end, word * 4 + 4);
    const u32 mask = ((1 << (to - from)) - 1) << from % 4;
    const Record olds[] = {{cells[word].write}, {cells[word].reads[0]}, {cells[word].reads[1]}};
    for (int i = 0; i < (how & WRITES ? 3 : 1); ++i) {
      if (olds[i].bytes() & mask && overlaps.kernel_at(olds[i].time()))
        return report_overlap(overlaps, region, region.origin + from, how, pc, olds[i], i == 0);
    }
  }
}

}  // namespace

void Overlaps::add(const SharedOperation& other) {
  owners.push_back(other);
  for (const KernelRun& run : other->kernels) kernels.push_back(&run);
  for (const Rows& rows : other->copies) copies.push_back(&rows);
}

const KernelRun* Overlaps::kernel_at(u32 time) const {
  for (const KernelRun* run : kernels) {
    if (time >= run->start && time < run->end) return run;
  }
  return nullptr;
}

bool may_overlap(const Grid& grid, u32 time) { return grid.overlaps->kernel_at(time); }

void note_kernel(const Grid& grid) {
  if (operation && operation->kernels.size() < MOST_PARTS)
    operation->kernels.push_back({grid.kernel, grid.start_time, begin_launch_time()});
}

void report_overlap(const Overlaps& overlaps, const Region& region, uintptr_t address, unsigned how,
                    void* pc, Record other, bool other_writes) {
  report_unordered(region, address, how, pc, overlaps.kernel_at(other.time())->name, other_writes,
                   place_of_site(other.site()));
}

void check_against_copies(const Overlaps& overlaps, const Region& region, uintptr_t address,
                          size_t bytes, unsigned how, void* pc) {
  for (const Rows* rows : overlaps.copies) {
    if (rows->start - region.start >= region.bytes || !(rows->writes || how & WRITES)) continue;
    if (const uintptr_t at = first_shared(*rows, address, bytes))
      return report_unordered(region, at, how, pc, "a copy", rows->writes, rows->pc);
  }
}

void check_copy(const Rows& rows) {
  const Region* region = region_at(reinterpret_cast<void*>(rows.start));
  if (!operation || !region) return;
  const Overlaps& overlaps = operation->overlaps;
  for (size_t row = 0; row < rows.height && !overlaps.owners.empty(); ++row) {
    const uintptr_t start = rows.start + row * rows.pitch;
    check_against_copies(overlaps, *region, start, rows.width, rows.writes, rows.pc);
    check_against_kernels(overlaps, *region, start, rows.width, rows.writes, rows.pc);
  }
  if (operation->copies.size() < MOST_PARTS) operation->copies.push_back(rows);
}

// Like a volatile word, an atomic one is how a host works beside a kernel that is still running.
void note_host_atomic(const volatile void* word) {
  const Region* region = runs_device_code() ? nullptr : region_at(word);
  if (region && settings.analyses)
    check_host_against_pending(*region, uintptr_t(word), 1, VOLATILE, nullptr);
}

void check_host_against_pending(const Region& region, uintptr_t address, size_t bytes, unsigned how,
                                void* pc) {
  // Never destroyed, since static destructors touch memory too.
  static thread_local Overlaps* pending;
  static thread_local u64 version;
  if (operation) return;
  if (version != pending_version) {
    version = pending_version;
    delete std::exchange(pending, new Overlaps(pending_operations()));
  }
  if (!pending || pending->owners.empty()) return;
  // A volatile word is how a kernel tells the host that it is done.
  if (region.is_copied_on_access || how & VOLATILE) return wait_for_device();
  check_against_copies(*pending, region, address, bytes, how, pc);
  check_against_kernels(*pending, region, address, bytes, how, pc);
}

}  // namespace kw_cpu
