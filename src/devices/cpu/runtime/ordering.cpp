// What orders one thread's accesses before another's: barriers, warp operations, and a fence
// followed by an atomic that the other thread then reads.
//
// The last is kept coarsely, so that it errs towards silence. A block's Publication says how much
// of its past it has released, and through which addresses. Each address stands for one of 64 bits,
// and a thread that has acquired any of a block's bits follows all that the block has released.
#include "records.h"

namespace kw_cpu {

u32* chunk_owners;

struct Publication {
  std::atomic<u64> through;
  u32 block_time, warp_time[MAX_WARPS];
  vector<u32> thread_time;
};

namespace {

constexpr size_t LOCATIONS = 4096;
constexpr u64 LAST_TIME = 0xf0000000;

std::atomic<u64> next_time{TIME_CHUNK};
// The bits that reading each address, by its hash, acquires.
std::atomic<u64> locations[LOCATIONS];
std::atomic<bool> any_published;
std::mutex publications_mutex;
auto& publications = forever<std::map<u32, Publication>>();

size_t hash_of(uintptr_t address) { return (address / 4 * 0x9e3779b97f4a7c15) >> 52; }

void take_chunk(Worker& self) {
  const u64 time = next_time.fetch_add(TIME_CHUNK);
  if (time > LAST_TIME) unsupported("checking so long a run (--unchecked runs it without)");
  self.now = time;
  chunk_owners[time / TIME_CHUNK] = self.block;
}

u32 tick(Worker& self) {
  if (self.accessed && ++self.now % TIME_CHUNK == 0) take_chunk(self);
  self.accessed = false;
  return self.now;
}

u64 knowledge(Worker& self) {
  return self.known | self.warps[self.current / 32].known | self.threads[self.current].known;
}

Publication& publication_of(Worker& self) {
  if (!self.publication) {
    const Lock held(publications_mutex);
    self.publication = &publications[self.block];
    const dim3 size = self.grid->block;
    self.publication->thread_time.resize((size.x * size.y * size.z + 31) / 32 * 32);
    any_published = true;
  }
  return *self.publication;
}

}  // namespace

u32 begin_launch_time() {
  if (!chunk_owners)
    chunk_owners = static_cast<u32*>(reserve((u64(1) << 32) / TIME_CHUNK * sizeof(u32)));
  if (!worker && any_published.exchange(false)) {
    publications.clear();
    for (auto& location : locations) location = 0;
  }
  return next_time;
}

void begin_block_time(Worker& self) {
  take_chunk(self);
  self.start_time = self.barrier_time = self.now;
  self.grid_time = self.grid->start_time;
  self.known = self.fenced = self.accessed = 0;
  self.publication = nullptr;
}

void order_block(Worker& self) {
  self.barrier_time = tick(self);
  for (int warp = 0; self.counters && warp < MAX_WARPS; ++warp) flush_counts(self, warp);
  if (!any_published) return;
  for (int thread = 0; thread < MAX_THREADS && self.warps[thread / 32].present >> thread % 32 & 1;
       ++thread) {
    self.known |= self.threads[thread].known;
  }
}

void order_cluster(Cluster& cluster) {
  cluster.time = next_time;
  u64 known = 0;
  for (Worker* one : cluster.blocks) take_chunk(*one), order_block(*one), known |= one->known;
  for (Worker* one : cluster.blocks) one->known = known;
}

void order_grid(Worker& self, u32 time) {
  self.grid_time = time;
  take_chunk(self);
}

void order_lanes(Worker& self, int index, unsigned lanes) {
  Warp& warp = self.warps[index];
  const u32 now = tick(self);
  for (int lane = 0; any_published && lane < 32; ++lane) {
    if (lanes >> lane & 1) warp.known |= self.threads[32 * index + lane].known;
  }
  if (lanes == warp.alive) {
    warp.sync_time = now;
    if (self.counters) flush_counts(self, index);
    return;
  }
  if (!warp.partial) memset(warp.seen, 0, sizeof warp.seen);
  warp.partial = true;
  u32 joined[32] = {};
  for (unsigned rest = lanes; rest; rest &= rest - 1) {
    const int lane = __builtin_ctz(rest);
    for (int other = 0; other < 32; ++other)
      joined[other] = std::max(joined[other], warp.seen[lane][other]);
    joined[lane] = now;
  }
  for (unsigned rest = lanes; rest; rest &= rest - 1)
    memcpy(warp.seen[__builtin_ctz(rest)], joined, sizeof joined);
}

void publish(Worker& self, uintptr_t address) {
  const u64 known = knowledge(self);
  if (!self.fenced) return;
  Publication& own = publication_of(self);
  const Warp& warp = self.warps[self.current / 32];
  own.block_time = self.barrier_time;
  own.warp_time[self.current / 32] = warp.sync_time;
  u32* lanes = &own.thread_time[self.current / 32 * 32];
  for (int lane = 0; warp.partial && lane < 32; ++lane)
    lanes[lane] = std::max(lanes[lane], warp.seen[self.current % 32][lane]);
  own.thread_time[self.current] =
      std::max(own.thread_time[self.current], self.threads[self.current].fence_time);
  const u64 bit = u64(1) << hash_of(address) % 64;
  own.through |= bit;
  // It follows what its cluster did before their last barrier, and so passes that on.
  for (Worker* other : self.cluster->blocks) {
    if (other == &self || !self.cluster->time) continue;
    Publication& passed = publication_of(*other);
    passed.block_time = std::max(passed.block_time, self.cluster->time);
    passed.through |= bit;
  }
  locations[hash_of(address)] |= bit | known;
}

void learn(Worker& self, uintptr_t address) {
  self.threads[self.current].known |= locations[hash_of(address)];
}

bool is_published(Worker& self, Record record) {
  if (!any_published) return false;
  // A volatile read is announced before it happens, so what it saw is known only now.
  if (const uintptr_t polled = self.threads[self.current].polled) learn(self, polled);
  const u64 known = knowledge(self);
  if (!known) return false;
  const Lock held(publications_mutex);
  const auto found = publications.find(block_of(record));
  if (found == publications.end() || !(found->second.through & known)) return false;
  const Publication& other = found->second;
  return record.time() < std::max({other.block_time, other.warp_time[record.thread() / 32],
                                   other.thread_time[record.thread()]});
}

void fence() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!worker || !worker->analyses) return;
  settle(*worker);
  worker->threads[worker->current].fence_time = tick(*worker);
  worker->fenced = true;
}

void release(const volatile void* object) {
  fence();
  if (worker && worker->analyses) publish(*worker, uintptr_t(object));
}

void acquire(const volatile void* object) {
  if (worker && worker->analyses) learn(*worker, uintptr_t(object));
}

namespace {

template <class Word>
u64 update(const volatile void* address, Change change, u64 a, u64 b, bool& changed) {
  Word* word = static_cast<Word*>(const_cast<void*>(address));
  Word old = __atomic_load_n(word, __ATOMIC_SEQ_CST);
  for (;;) {
    const Word next = change(old, a, b);
    changed = next != old;
    if (!changed ||
        __atomic_compare_exchange_n(word, &old, next, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
      return old;
  }
}

}  // namespace

u64 atomic(const volatile void* address, int bytes, Change change, u64 a, u64 b,
           unsigned ordering) {
  if (ordering & RELEASE) fence();
  if (worker) check_alignment(address, bytes, KW_CALLER);
  if (worker && worker->analyses) {
    const unsigned how = ordering & ONLY_READS ? READS
                         : ordering & ONLY_WRITES
                             ? WRITES
                             : WRITES | UPDATES | (ordering & OFTEN_PEEKED ? PEEKED : 0);
    check_access(*worker, uintptr_t(address), bytes, how | ATOMIC, KW_CALLER);
    if (how & WRITES) publish(*worker, uintptr_t(address));
  }
  if (!worker) note_host_atomic(address);
  bool changed;
  const auto updater = bytes == 4   ? update<u32>
                       : bytes == 8 ? update<u64>
                       : bytes == 2 ? update<u16>
                                    : update<u8>;
  const u64 old = updater(address, change, a, b, changed);
  acquire(address);
  // An atomic that changes nothing is how a thread waits for a flag or a lock.
  if (!changed) poll();
  return old;
}

}  // namespace kw_cpu
