// Runs a grid, block after block. The lowest ready thread always runs next (the highest, in
// reverse order), so a warp gets as far ahead of the others as its barriers let it.
#include "scheduler.h"

#include <sys/mman.h>

#include <vector>

#include "fiber.h"

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

namespace kw_cpu {

alignas(1024) unsigned char dynamic_shared[MAX_DYNAMIC_SHARED];

namespace {

constexpr int MAX_THREADS = 1024, MAX_WARPS = 32;
constexpr size_t STACK_BYTES = 576 * 1024, STACK_GUARD = 64 * 1024;
constexpr int POISON = 0xff;  // NaN in every floating-point type
constexpr size_t SHARED_GUARD = 4096;

struct Copy {
  void* to;
  unsigned char data[16];
  int bytes, group;
};

struct Thread {
  uint3 index;
  void* stack_pointer;  // null until the thread first waits
  unsigned mask;        // of the warp collective that it waits in
  void* operand;
  WarpOperation operation;
  std::vector<Copy> copies;
  int committed;
};

struct Warp {
  unsigned alive, ready, at_collective, at_barrier;
};

struct Zone {
  void* start;
  size_t bytes;
};

Thread threads[MAX_THREADS];
Warp warps[MAX_WARPS];
std::vector<Zone> shared_zones;
unsigned ready_warps;
int current, alive, at_barrier, votes, barrier_result, stacks_used;
bool reversed;
char* stacks;
void* scheduler_stack;
void (*entry)(void**);
void** arguments;
const char* error;

int pick(unsigned bits) { return reversed ? 31 - __builtin_clz(bits) : __builtin_ctz(bits); }

int peek_ready() {
  const int warp = pick(ready_warps);
  return 32 * warp + pick(warps[warp].ready);
}

void make_current(int thread) {
  current = thread;
  threadIdx = threads[thread].index;
  if (!(warps[thread / 32].ready &= ~(1u << thread % 32))) ready_warps &= ~(1u << thread / 32);
}

void wake(int warp, unsigned lanes) {
  if (warps[warp].ready |= lanes) ready_warps |= 1u << warp;
}

void release_barrier_if_full() {
  if (at_barrier < alive || alive == 0) return;
  for (int warp = 0; warp < MAX_WARPS; ++warp) {
    wake(warp, warps[warp].at_barrier);
    warps[warp].at_barrier = 0;
  }
  barrier_result = votes;
  at_barrier = votes = 0;
}

void release_collective_if_full(int thread) {
  Warp& warp = warps[thread / 32];
  const unsigned lanes = threads[thread].mask & warp.alive;
  if ((warp.at_collective & lanes) != lanes) return;
  void* operands[32];
  for (int lane = 0; lane < 32; ++lane) {
    const Thread& peer = threads[thread / 32 * 32 + lane];
    const bool member = lanes >> lane & 1;
    if (member && (peer.operation != threads[thread].operation || peer.mask != threads[thread].mask)) return;
    operands[lane] = member ? peer.operand : nullptr;
  }
  threads[thread].operation(operands);
  warp.at_collective &= ~lanes;
  wake(thread / 32, lanes);
}

void exit_thread() {
  Warp& warp = warps[current / 32];
  warp.alive &= ~(1u << current % 32);
  --alive;
  if (at_barrier) release_barrier_if_full();
  for (int lane = 0; warp.at_collective && lane < 32; ++lane) {
    if (warp.at_collective >> lane & 1) release_collective_if_full(current / 32 * 32 + lane);
  }
}

void fiber_body();

// Leaves the running fiber, whose stack pointer goes to *save, for the next ready thread.
void switch_to_next(void** save) {
  if (!ready_warps) return kw_switch(save, scheduler_stack);
  make_current(peek_ready());
  Thread& next = threads[current];
  if (save == &next.stack_pointer) return;
  // Staggering the tops keeps the stacks from sharing cache sets.
  if (!next.stack_pointer) {
    ++stacks_used;
    next.stack_pointer = new_fiber(stacks + stacks_used * STACK_BYTES - stacks_used % 61 * 320, fiber_body);
  }
  kw_switch(save, next.stack_pointer);
}

// A thread that never waits hands its stack straight to the next one that has not started.
void fiber_body() {
  for (;;) {
    entry(arguments);
    exit_thread();
    if (!ready_warps || threads[peek_ready()].stack_pointer) break;
    make_current(peek_ready());
  }
  void* finished;
  switch_to_next(&finished);
}

void wait() { switch_to_next(&threads[current].stack_pointer); }

void run_block(int count, size_t shared_bytes) {
  for (const Zone& zone : shared_zones) memset(zone.start, POISON, zone.bytes);
  memset(dynamic_shared, POISON, shared_bytes);
  ready_warps = 0;
  for (int warp = 0; warp < MAX_WARPS; ++warp) {
    const int lanes = count - 32 * warp;
    warps[warp] = {lanes >= 32 ? ~0u : lanes > 0 ? (1u << lanes) - 1 : 0, 0, 0, 0};
    wake(warp, warps[warp].alive);
  }
  for (int thread = 0; thread < count; ++thread) {
    threads[thread].stack_pointer = nullptr;
    threads[thread].copies.clear();
  }
  alive = count;
  at_barrier = votes = stacks_used = 0;
  switch_to_next(&scheduler_stack);
  if (alive && !error) error = "deadlock: threads wait at barriers or warp operations that the others never reach";
}

// Address space only: a page costs memory once a fiber touches it.
bool reserve_stacks() {
  if (stacks) return true;
  const int flags = MAP_PRIVATE | MAP_ANON | MAP_NORESERVE;
  void* start = mmap(nullptr, MAX_THREADS * STACK_BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (start == MAP_FAILED) return false;
  stacks = static_cast<char*>(start);
  for (int i = 0; i < MAX_THREADS; ++i) mprotect(stacks + i * STACK_BYTES, STACK_GUARD, PROT_NONE);
  return true;
}

}  // namespace

int lane() { return current % 32; }
unsigned live_lanes() { return warps[current / 32].alive; }
int block_threads_alive() { return alive; }

int block_barrier(int vote) {
  warps[current / 32].at_barrier |= 1u << current % 32;
  ++at_barrier;
  votes += vote != 0;
  release_barrier_if_full();
  wait();
  return barrier_result;
}

void warp_collective(unsigned mask, void* operand, WarpOperation operation) {
  if (!(mask >> lane() & 1)) fault("a lane called a warp operation whose mask leaves it out");
  Thread& self = threads[current];
  self.mask = mask;
  self.operand = operand;
  self.operation = operation;
  warps[current / 32].at_collective |= 1u << lane();
  release_collective_if_full(current);
  wait();
}

void async_copy(void* to, const void* from, int bytes, int valid_bytes) {
  if ((uintptr_t)to % bytes || (valid_bytes && (uintptr_t)from % bytes)) fault("misaligned address in cp.async");
  Copy copy{to, {}, bytes, threads[current].committed};
  memcpy(copy.data, from, valid_bytes);
  memset(to, POISON, bytes);
  threads[current].copies.push_back(copy);
}

void async_commit() { ++threads[current].committed; }

void async_wait(int groups_left) {
  Thread& self = threads[current];
  auto copy = self.copies.begin();
  for (; copy != self.copies.end() && copy->group < self.committed - groups_left; ++copy) {
    memcpy(copy->to, copy->data, copy->bytes);
  }
  self.copies.erase(self.copies.begin(), copy);
}

int register_shared(const volatile void* start, size_t bytes) {
  shared_zones.push_back({const_cast<void*>(start), bytes});
  memset(const_cast<void*>(start), POISON, bytes);
  return 0;
}

void fault(const char* message) {
  error = message;
  void* abandoned;
  kw_switch(&abandoned, scheduler_stack);
  __builtin_unreachable();
}

}  // namespace kw_cpu

// `geometry` is the grid, the block, dynamic shared bytes, and whether to run in reverse.
// Returns 0, or 1 with a message in *message.
extern "C" __attribute__((visibility("default"))) int kw_launch(void (*kernel)(void**), const unsigned* geometry,
                                                                void** table, const char** message) {
  using namespace kw_cpu;
  gridDim = {geometry[0], geometry[1], geometry[2]};
  blockDim = {geometry[3], geometry[4], geometry[5]};
  const size_t shared_bytes = geometry[6];
  reversed = geometry[7];
  entry = kernel;
  arguments = table;
  error = reserve_stacks() ? nullptr : "no address space for the threads' stacks";

  const unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned i = 0; i < count; ++i) {
    threads[i].index = {i % blockDim.x, i / blockDim.x % blockDim.y, i / blockDim.x / blockDim.y};
  }
  unsigned char* const beyond = dynamic_shared + shared_bytes;
  memset(beyond, POISON, SHARED_GUARD);
  const size_t blocks = size_t{gridDim.x} * gridDim.y * gridDim.z;
  for (size_t i = 0; i < blocks && !error; ++i) {
    const size_t block = reversed ? blocks - 1 - i : i;
    blockIdx = {unsigned(block % gridDim.x), unsigned(block / gridDim.x % gridDim.y),
                unsigned(block / gridDim.x / gridDim.y)};
    run_block(count, shared_bytes);
  }
  for (size_t i = 0; i < SHARED_GUARD && !error; ++i) {
    if (beyond[i] != POISON) error = "a write beyond the launch's dynamic shared memory (sharedBytes)";
  }
  *message = error;
  return error != nullptr;
}
