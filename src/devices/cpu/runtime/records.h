// One access, as the analysis remembers it: a single word, so that workers share cells without
// locks.
#pragma once
#include "state.h"

namespace kw_cpu {

constexpr u32 IN_FLIGHT = ~0u;  // the time of an asynchronous copy that nothing has waited for

struct Record {
  u64 bits;
  static constexpr u64 IS_ATOMIC = 1 << 4, IS_HARMLESS = 1 << 5;

  static Record of(u32 time, u32 site, int thread, u64 flags) {
    return {u64(time) << 32 | site << 16 | thread << 6 | flags};
  }
  u32 time() const { return bits >> 32; }
  u32 site() const { return bits >> 16 & 0xffff; }
  int thread() const { return bits >> 6 & 1023; }
  // Which of the cell's four bytes it touched.
  u32 bytes() const { return bits & 15; }
  bool is_atomic() const { return bits & IS_ATOMIC; }
  // A write that a plain read may meet: it changed nothing, or it is of a kind that is often peeked
  // at.
  bool is_harmless() const { return bits & IS_HARMLESS; }
};

// Logical time is one counter for the process. Blocks take it in chunks, and this says whose each
// is.
constexpr u32 TIME_CHUNK = 16;
extern u32* chunk_owners;
inline u32 block_of(Record record) { return chunk_owners[record.time() / TIME_CHUNK]; }

bool may_overlap(const Grid& grid, u32 time);
bool is_published(Worker& self, Record record);
void publish(Worker& self, uintptr_t address);
void learn(Worker& self, uintptr_t address);

// Shared memory is the block's alone, unless it has a cluster.
inline bool is_of_block(const Worker& self, Record record, bool shared) {
  return (shared && self.alone) || block_of(record) == self.block;
}

inline bool precedes_cluster_barrier(const Worker& self, Record record) {
  if (__builtin_expect(self.alone, true)) return false;
  const Cluster& cluster = *self.cluster;
  return record.time() < cluster.time &&
         std::any_of(
             cluster.blocks.begin(), cluster.blocks.end(),
             [&](Worker* one) { return one->block == block_of(record); });
}

// Whether the recorded access is certain to come before whatever the running thread does now.
inline bool is_ordered(Worker& self, Record record, bool shared) {
  const u32 time = record.time();
  if (time < (shared ? self.start_time : self.grid_time))
    return shared || !self.grid->overlaps || !may_overlap(*self.grid, time);
  if (time == IN_FLIGHT) return false;
  if (is_of_block(self, record, shared)) {
    const int thread = record.thread();
    if (thread == self.current || time < self.barrier_time) return true;
    const Warp& warp = self.warps[thread / 32];
    if (thread / 32 == self.current / 32 &&
        (time < warp.sync_time ||
         (warp.partial && time < warp.seen[self.current % 32][thread % 32]))) {
      return true;
    }
  }
  return precedes_cluster_barrier(self, record) || is_published(self, record);
}

}  // namespace kw_cpu
