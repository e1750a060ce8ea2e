// Device memory: one large range of addresses, in which each allocation has a slot to itself with
// a moat on both sides. An access in a moat is reported and harms nothing; one further out crashes.
#include <deque>

#include "hosts/host.h"

namespace kw_cpu {

uintptr_t device_base, device_span;

namespace {

constexpr size_t GRAIN = 64 << 10, MAX_FOREIGN = 4096;
// Freed slots wait their turn, so that a stale pointer is still recognised for a while.
constexpr size_t QUARANTINE = 32;

struct Slot : Region {
  uintptr_t base;
  size_t span, allocated;
};

struct Heap {
  std::mutex mutex;
  Slot** by_grain;
  size_t used, allocated;
  std::map<size_t, std::deque<Slot*>> freed;
  // Variables and registered host memory, which lie outside the range.
  Region* foreign[MAX_FOREIGN];
  std::atomic<size_t> foreign_count;
  uintptr_t foreign_low = UINTPTR_MAX, foreign_high;
};
Heap& heap = *new Heap();

void open_range() {
  for (size_t span = host::LARGEST_SPAN; !device_base && span; span /= 2) {
    // Closed space on both sides keeps even a wild index away from the host's own memory.
    const uintptr_t start = uintptr_t(host::map_closed(4 * span));
    if (start) device_base = start + span, device_span = span;
  }
  heap.by_grain = static_cast<Slot**>(reserve(device_span / GRAIN * sizeof(Slot*)));
}

size_t words_of(const Region& region, size_t bytes) {
  return (region.start - region.origin + bytes) / 4 + 2;
}

// The moats are as large as the contents, which an index that overflowed 32 bits then stays within.
Slot* find_slot(size_t bytes) {
  size_t inner = GRAIN;
  while (inner < bytes) inner *= 2;
  auto& waiting = heap.freed[3 * inner];
  const bool full = heap.used + 3 * inner > device_span;
  if (waiting.size() > QUARANTINE || (full && !waiting.empty())) {
    Slot* slot = waiting.front();
    waiting.pop_front();
    return slot;
  }
  const uintptr_t base = device_base + heap.used;
  if (full || !host::open_pages(reinterpret_cast<void*>(base), 3 * inner)) return nullptr;
  Slot* slot = new Slot();
  slot->base = base;
  slot->span = 3 * inner;
  std::fill_n(heap.by_grain + heap.used / GRAIN, slot->span / GRAIN, slot);
  heap.used += slot->span;
  return slot;
}

}  // namespace

// Address space only: a page costs memory once it is touched.
void* reserve(size_t bytes) {
  void* start = host::map_open(bytes);
  if (!start) unsupported("more address space than this process may have (see ulimit -v)");
  return start;
}

Region* allocate(size_t bytes, Region::Kind kind) {
  const Lock held(heap.mutex);
  if (!device_base) open_range();
  Slot* slot = bytes < device_span ? find_slot(bytes) : nullptr;
  if (!slot) return nullptr;
  slot->kind = kind;
  slot->start = slot->origin = slot->base + slot->span / 3;
  if (kind != Region::DEVICE) host::hold_pages(reinterpret_cast<void*>(slot->start), bytes);
  slot->bytes = slot->allocated = bytes;
  slot->name.clear();
  slot->shape.clear();
  slot->element_bytes = 0;
  slot->freed = slot->is_copied_on_access = false;
  heap.allocated += bytes;
  return slot;
}

void deallocate(Region& region) {
  const Lock held(heap.mutex);
  Slot& slot = static_cast<Slot&>(region);
  const size_t words = words_of(slot, slot.bytes);
  if (Cell* cells = slot.cells.exchange(nullptr)) host::unmap(cells, words * sizeof(Cell));
  if (slot.written) host::unmap(slot.written, words);
  slot.written = nullptr;
  slot.freed = true;
  host::discard_pages(reinterpret_cast<void*>(slot.base), slot.span);
  heap.allocated -= slot.allocated;
  heap.freed[slot.span].push_back(&slot);
}

size_t allocated_bytes() { return heap.allocated; }

Region* region_near(uintptr_t address) {
  if (address - device_base < device_span) return heap.by_grain[(address - device_base) / GRAIN];
  if (address < heap.foreign_low || address >= heap.foreign_high) return nullptr;
  for (size_t i = heap.foreign_count; i--;) {
    Region* region = heap.foreign[i];
    if (address - region->start < region->bytes && !region->freed) return region;
  }
  return nullptr;
}

Region* region_at(const volatile void* address) {
  Region* region = region_near(uintptr_t(address));
  return region && !region->freed && uintptr_t(address) - region->start <= region->bytes ? region
                                                                                         : nullptr;
}

Region* register_region(const volatile void* start, size_t bytes, Region::Kind kind) {
  const Lock held(heap.mutex);
  Region* region = new Region();
  region->kind = kind;
  region->start = uintptr_t(start);
  region->origin = region->start & ~uintptr_t(3);
  region->bytes = bytes;
  // A worker that has loaded thousands of kernels stops watching the oldest ones' variables.
  if (heap.foreign_count == MAX_FOREIGN) heap.foreign_count = 0;
  heap.foreign[heap.foreign_count] = region;
  ++heap.foreign_count;
  heap.foreign_low = std::min(heap.foreign_low, region->start);
  heap.foreign_high = std::max(heap.foreign_high, region->start + bytes);
  return region;
}

void unregister_region(Region& region) { region.freed = true; }

// From now on, nothing in the region counts as written.
void track_writes(Region& region) {
  const size_t words = words_of(region, region.bytes);
  if (region.written) host::unmap(region.written, words);
  region.written = static_cast<u8*>(reserve(words));
}

void mark_written(const void* start, size_t bytes) {
  Region* region = region_at(start);
  if (region) region->last_write[0] = region->last_write[1] = nullptr;
  if (!region || !region->written) return;
  size_t at = uintptr_t(start) - region->origin;
  const size_t end = std::min(at + bytes, region->start - region->origin + region->bytes);
  for (; at < end && at % 4; ++at) region->written[at / 4] |= 1 << at % 4;
  memset(region->written + at / 4, 15, (end - at) / 4);
  for (at += (end - at) & ~size_t(3); at < end; ++at) region->written[at / 4] |= 1 << at % 4;
}

}  // namespace kw_cpu
