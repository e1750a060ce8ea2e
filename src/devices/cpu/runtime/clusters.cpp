// Clusters. Their blocks take turns on one host thread, so what they share needs no lock. A launch
// without clusters has one for each block.
#include "records.h"

namespace kw_cpu {
namespace {

// A 32-bit address in another block has this bit, and below it that block's rank.
constexpr u32 REMOTE = 1u << 31, RANK_SHIFT = 27, OFFSETS = 1 << RANK_SHIFT;

u32 block_at(const Grid& grid, u32 cluster, u32 rank) {
  const dim3 size = grid.size, own = grid.cluster;
  const uint3 outer = index_in({size.x / own.x, size.y / own.y, size.z / own.z}, cluster);
  const uint3 inner = index_in(own, rank);
  return ((outer.z * own.z + inner.z) * size.y + outer.y * own.y + inner.y) * size.x +
         outer.x * own.x + inner.x;
}

// Threads that have ended are not awaited.
void release_if_full(Cluster& cluster) {
  int alive = 0;
  for (Worker* one : cluster.blocks) alive += one->alive;
  if (!cluster.arrived || cluster.arrived < alive) return;
  cluster.arrived = 0;
  ++cluster.phase;
  if (worker->analyses) order_cluster(cluster);
  notify();
}

string block_name(const Worker& one) { return format("block %d of its cluster", one.rank); }

constexpr char KEEP_IT[] = "Keep that block running, with a cluster.sync() before it ends.";

// No flag or mbarrier can have ordered a visit whose block has passed no fence.
void check_last_visit(Worker& self) {
  const Record visit{self.visit};
  if (!self.visitor || self.visitor->fenced || visit.time() < self.cluster->time) return;
  void* pc = place_of_site(visit.site());
  if (!is_new("race", pc)) return;
  report("race",
         format("%s uses the shared memory of %s, which may have ended by then. %s",
                thread_name(*self.grid, self.visitor->block, visit.thread()).c_str(),
                block_name(self).c_str(), KEEP_IT),
         pc);
}

Worker& owner_of(const volatile void* pointer) {
  Worker* owner = shared_owner(pointer);
  if (!owner) fault("it asked for another block's copy of something that is not shared memory");
  return *owner;
}

}  // namespace

void run_cluster(Cluster& cluster, u32 index) {
  Worker& first = *cluster.blocks[0];
  const size_t size = cluster.blocks.size();
  cluster.arrived = cluster.phase = cluster.time = 0;
  for (Worker* one : cluster.blocks) {
    begin_block(*one, block_at(*first.grid, index, one->rank));
    one->start_time = first.start_time;
  }
  const auto is_ready = [](Worker* one) { return one->ready_warps && !one->grid->error; };
  for (int idle = 0; std::any_of(cluster.blocks.begin(), cluster.blocks.end(), is_ready);) {
    idle = std::exchange(cluster.was_notified, false) ? 0 : idle + 1;
    if (idle && idle % IDLE_ROUNDS == 0) give_way(first);
    for (size_t turn = 0; turn < size; ++turn) {
      Worker* one = cluster.blocks[settings.reversed ? size - 1 - turn : turn];
      if (is_ready(one)) resume_block(*one);
    }
  }
  for (Worker* one : cluster.blocks) end_block(*one);
}

void leave_cluster(Worker& self) {
  Cluster& cluster = *self.cluster;
  cluster.arrived -= self.threads[self.current].cluster_arrivals > cluster.phase;
  release_if_full(cluster);
  if (!self.alive) check_last_visit(self);
}

void check_present(const Worker& owner, void* pc) {
  if ((owner.alive && owner.cluster->phase) || !is_new("race", pc)) return;
  report("race",
         format("%s uses the shared memory of %s, which %s. %s", own_name().c_str(),
                block_name(owner).c_str(), owner.alive ? "may not have started" : "has ended",
                owner.alive ? "Pass a cluster.sync() first." : KEEP_IT),
         pc);
}

void cluster_arrive() {
  Worker& self = running("a cluster's barrier");
  Thread& thread = self.threads[self.current];
  if (thread.cluster_arrivals++ > self.cluster->phase)
    fault("it arrived at its cluster's barrier twice, without waiting in between");
  ++self.cluster->arrived;
  release_if_full(*self.cluster);
}

void cluster_wait() {
  Worker& self = running("a cluster's barrier");
  const u32 awaited = ++self.threads[self.current].cluster_waits;
  while (self.cluster->phase < awaited) park_at(KW_CALLER);
}

dim3 cluster_size() { return running("a cluster's size").grid->cluster; }
unsigned cluster_rank() { return running("a block's rank").rank; }
unsigned rank_of(const volatile void* pointer) { return owner_of(pointer).rank; }

char* in_rank(const volatile void* pointer, unsigned rank) {
  const Worker& owner = owner_of(pointer);
  const vector<Worker*>& blocks = owner.cluster->blocks;
  if (rank >= blocks.size())
    fault(format("it named block %d of a cluster of %zu", rank, blocks.size()).c_str());
  return blocks[rank]->arena + (uintptr_t(pointer) - uintptr_t(owner.arena));
}

size_t shared_address(const volatile void* pointer) {
  const Worker* owner = shared_owner(pointer);
  if (!owner || owner == worker) return uintptr_t(pointer) - uintptr_t(shared_window());
  const size_t offset = uintptr_t(pointer) - uintptr_t(owner->arena);
  if (offset >= OFFSETS) unsupported("clusters beside so many __shared__ variables in one process");
  return REMOTE | u32(owner->rank) << RANK_SHIFT | offset;
}

char* shared_pointer(u32 address) {
  const u32 rank = (address ^ REMOTE) >> RANK_SHIFT;
  if (!worker || rank >= worker->cluster->blocks.size()) return shared_window() + address;
  return worker->cluster->blocks[rank]->arena + address % OFFSETS;
}

}  // namespace kw_cpu
