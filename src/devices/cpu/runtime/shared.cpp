// Shared memory. Each worker has an arena, in which every `__shared__` variable of the process has
// a place of its own between gaps, so that an overrun lands on nothing else.
#include "hosts/host.h"

namespace kw_cpu {
namespace {

constexpr size_t STATIC_AT = DYNAMIC_AT + 4 * MAX_DYNAMIC_SHARED;

struct Variable : Region {
  size_t index;
};

struct Layout {
  std::mutex mutex;
  Variable* by_grain[ARENA_BYTES / SHARED_GRAIN];
  size_t used, count;
};
// Too large to clear at start-up.
Layout& layout = *static_cast<Layout*>(calloc(1, sizeof(Layout)));
// Those declared outside any function, which no thread passes on its way.
vector<SharedSite*>& global_sites = forever<vector<SharedSite*>>();

Variable& place(SharedSite& site) {
  if (const u32 offset = __atomic_load_n(&site.offset, __ATOMIC_ACQUIRE))
    return *layout.by_grain[offset / SHARED_GRAIN];
  const Lock held(layout.mutex);
  if (site.offset) return *layout.by_grain[site.offset / SHARED_GRAIN];
  const size_t base = STATIC_AT + layout.used;
  const size_t span =
      (site.bytes + SHARED_GRAIN - 1) / SHARED_GRAIN * SHARED_GRAIN + 2 * SHARED_GAP;
  if (base + span > ARENA_BYTES) unsupported("so many __shared__ variables in one process");
  Variable* variable = new Variable();
  variable->kind = Region::SHARED;
  variable->start = base + SHARED_GAP;
  variable->bytes = site.bytes;
  variable->name = site.name;
  variable->element_bytes = site.element_bytes;
  variable->shape = {site.bytes / site.element_bytes};
  for (const u32 extent : site.inner) {
    if (extent) variable->shape[0] /= extent, variable->shape.push_back(extent);
  }
  variable->index = layout.count++;
  std::fill_n(layout.by_grain + base / SHARED_GRAIN, span / SHARED_GRAIN, variable);
  layout.used += span;
  __atomic_store_n(&site.offset, u32(variable->start), __ATOMIC_RELEASE);
  return *variable;
}

void clear(Worker& self, size_t offset, size_t bytes) {
  memset(self.arena + offset, POISON, bytes);
  if (self.analyses) memset(self.shared_written + offset / 4, 0, bytes / 4 + 1);
}

Worker& owner() {
  if (!worker) fault("shared memory was used from host code");
  return *worker;
}

}  // namespace

// A shared region's `start` is an offset in the arena.
Region* shared_region_near(size_t offset) {
  if (offset >= STATIC_AT) return layout.by_grain[offset / SHARED_GRAIN];
  static thread_local Region dynamic{Region::SHARED, DYNAMIC_AT};
  dynamic.bytes = worker->grid->shared_bytes;
  return &dynamic;
}

void reset_shared(Worker& self) {
  self.static_shared = 0;
  self.dynamic_name = "dynamic shared memory";
  clear(self, DYNAMIC_AT, self.grid->shared_bytes);
  self.statics.clear();
  for (SharedSite* site : global_sites) {
    clear(self, site->offset, site->bytes);
    self.statics.push_back(&place(*site));
  }
}

void* shared_memory(SharedSite& site) {
  Worker& self = owner();
  const Variable& variable = place(site);
  if (self.site_serials.size() <= variable.index) self.site_serials.resize(2 * variable.index + 1);
  if (self.site_serials[variable.index] != self.serial) {
    // A block may write to another's variable before that one has come to its declaration.
    for (Worker* one : self.cluster->blocks) {
      one->site_serials.resize(std::max(one->site_serials.size(), self.site_serials.size()));
      one->site_serials[variable.index] = one->serial;
      clear(*one, variable.start, variable.bytes);
      one->statics.push_back(&variable);
      one->static_shared += variable.bytes;
    }
    const bool over_static = self.static_shared > DEFAULT_SHARED_LIMIT;
    if (over_static ||
        self.static_shared + self.grid->shared_bytes > size_t(settings.shared_per_block)) {
      report("launch",
             over_static
                 ? format("With %s, static shared memory comes to %zu bytes, and no GPU allows "
                          "more than 49152. "
                          "Make it smaller, or use dynamic shared memory.",
                          site.name, self.static_shared)
                 : format("Static and dynamic shared memory come to %zu bytes, and the limit is "
                          "%lld. Use less.",
                          self.static_shared + self.grid->shared_bytes, settings.shared_per_block),
             KW_CALLER);
      abandon_block(cudaErrorLaunchOutOfResources);
    }
  }
  return self.arena + variable.start;
}

int share_in_every_block(SharedSite& site) {
  place(site);
  global_sites.push_back(&site);
  return 0;
}

void* shared_address_of(SharedSite& site) { return shared_window() + place(site).start; }

void* dynamic_shared(const char* name) {
  if (worker && name) worker->dynamic_name = name;
  return shared_window() + DYNAMIC_AT;
}

u32 dynamic_shared_bytes() { return owner().grid->shared_bytes; }

char* shared_window() { return worker ? worker->arena : nullptr; }

Space space_of(const volatile void* pointer) {
  const uintptr_t address = uintptr_t(pointer);
  if (const Worker* block = shared_owner(pointer))
    return block == worker ? Space::SHARED : Space::CLUSTER;
  if (worker && host::is_local(*worker, address)) return Space::LOCAL;
  const Region* region = region_near(address);
  return region && region->kind == Region::CONSTANT ? Space::CONSTANT : Space::GLOBAL;
}

// cp.async reads its source at once, and leaves poison at the destination until it is waited for.
void async_copy(void* to, const void* from, int bytes, int valid_bytes) {
  Worker& self = owner();
  check_alignment(to, bytes, KW_CALLER);
  if (valid_bytes) check_alignment(from, bytes, KW_CALLER);
  if (self.analyses) {
    if (valid_bytes) check_access(self, uintptr_t(from), valid_bytes, READS, KW_CALLER);
    check_access(self, uintptr_t(to), bytes, WRITES | ASYNC, KW_CALLER);
  }
  Thread& thread = self.threads[self.current];
  AsyncCopy copy{to, {}, bytes, thread.committed, KW_CALLER};
  memcpy(copy.data, from, valid_bytes);
  memset(to, POISON, bytes);
  thread.copies.push_back(copy);
}

void async_commit() { ++owner().threads[worker->current].committed; }

void async_wait(int groups_left) {
  Thread& thread = owner().threads[worker->current];
  auto copy = thread.copies.begin();
  for (; copy != thread.copies.end() && copy->group < thread.committed - groups_left; ++copy) {
    if (worker->analyses) complete_copy(*worker, *copy);
    memcpy(copy->to, copy->data, copy->bytes);
  }
  thread.copies.erase(thread.copies.begin(), copy);
}

}  // namespace kw_cpu
