// Runs one block. The lowest ready thread always runs next (the highest, in reverse order), so a
// warp gets as far ahead of the others as its barriers let it.
#include "hosts/host.h"

#ifndef _WIN32
KW_PER_THREAD uint3 threadIdx, blockIdx;
KW_PER_THREAD dim3 blockDim, gridDim;
KW_PER_THREAD bool kw_cpu::carry;
#endif

namespace kw_cpu {

KW_PER_THREAD Worker* worker;

namespace {

Warp& own_warp(Worker& self) { return self.warps[self.current / 32]; }
unsigned own_bit(const Worker& self) { return 1u << self.current % 32; }
int first_of(unsigned bits) {
  return settings.reversed ? 31 - __builtin_clz(bits) : __builtin_ctz(bits);
}

int next_ready(const Worker& self) {
  const int warp = first_of(self.ready_warps);
  return 32 * warp + first_of(self.warps[warp].ready);
}

void make_current(Worker& self, int thread) {
  self.current = thread;
  *self.built_ins.thread_index = self.threads[thread].index;
  if (!(own_warp(self).ready &= ~own_bit(self))) self.ready_warps &= ~(1u << thread / 32);
}

void wake(Worker& self, int warp, unsigned lanes) {
  if (self.warps[warp].ready |= lanes) self.ready_warps |= 1u << warp;
}

void wake_all(Worker& self, unsigned Warp::* state) {
  for (int warp = 0; warp < MAX_WARPS && self.warps[warp].present; ++warp) {
    wake(self, warp, self.warps[warp].*state);
    self.warps[warp].*state = 0;
  }
}

void release_barrier_if_full(Worker& self) {
  if (self.at_barrier < self.alive || self.alive == 0) return;
  wake_all(self, &Warp::at_barrier);
  self.barrier_result = self.votes;
  self.at_barrier = self.votes = 0;
  if (self.analyses) order_block(self);
}

void release_collective_if_full(Worker& self, int thread) {
  Warp& warp = self.warps[thread / 32];
  const Thread& last = self.threads[thread];
  const unsigned lanes = last.mask & warp.alive;
  if ((warp.at_collective & lanes) != lanes) return;
  void* operands[32];
  for (int lane = 0; lane < 32; ++lane) {
    const Thread& peer = self.threads[thread / 32 * 32 + lane];
    const bool member = lanes >> lane & 1;
    if (member && (peer.operation != last.operation || peer.mask != last.mask)) return;
    operands[lane] = member ? peer.operand : nullptr;
  }
  last.operation(operands);
  warp.at_collective &= ~lanes;
  wake(self, thread / 32, lanes);
  if (self.analyses) order_lanes(self, thread / 32, lanes);
}

// Once no lane of a warp can run, those that ask for the active mask at the earliest place in the
// code are together. Lanes further on wait, as they would for a branch to reconverge.
void converge(Worker& self, int index) {
  Warp& warp = self.warps[index];
  if (!warp.converging || warp.ready) return;
  Thread* lanes = self.threads + 32 * index;
  void* earliest = lanes[__builtin_ctz(warp.converging)].pc;
  unsigned together = 0;
  for (int lane = 0; lane < 32; ++lane) {
    if (warp.converging >> lane & 1) earliest = std::min(earliest, lanes[lane].pc);
  }
  for (int lane = 0; lane < 32; ++lane) together |= unsigned(lanes[lane].pc == earliest) << lane;
  together &= warp.converging;
  for (int lane = 0; lane < 32; ++lane) {
    if (together >> lane & 1) lanes[lane].mask = together;
  }
  warp.converging &= ~together;
  wake(self, index, together);
}

void exit_thread(Worker& self) {
  if (!self.threads[self.current].stores.empty()) bulk_commit(), bulk_wait(0);
  if (self.analyses) settle(self);
  const int index = self.current / 32;
  Warp& warp = own_warp(self);
  warp.alive &= ~own_bit(self);
  --self.alive;
  self.idle_rounds = 0;
  if (self.cluster->arrived || self.visitor) leave_cluster(self);
  if (self.at_barrier) release_barrier_if_full(self);
  for (int lane = 0; warp.at_collective && lane < 32; ++lane) {
    if (warp.at_collective >> lane & 1) release_collective_if_full(self, 32 * index + lane);
  }
  converge(self, index);
  if (self.counters && !warp.alive) flush_counts(self, index);
}

void fiber_body();

// Leaves the running fiber, whose stack pointer goes to *save, for the next ready thread.
void switch_to_next(Worker& self, void** save) {
  if (!self.ready_warps) {
    wake_all(self, &Warp::polling);
    const bool goes_on = self.ready_warps && self.alone;
    if (goes_on && ++self.idle_rounds % IDLE_ROUNDS == 0) give_way(self);
    if (!goes_on || self.grid->error) return host::switch_fiber(save, self.scheduler_stack);
  }
  make_current(self, next_ready(self));
  Thread& next = self.threads[self.current];
  if (save == &next.stack_pointer) return;
  if (!next.stack_pointer)
    next.stack_pointer = host::start_fiber(self, self.stacks_used++, fiber_body);
  host::switch_fiber(save, next.stack_pointer);
}

// A thread that never waits hands its stack straight to the next one that has not started.
void fiber_body() {
  Worker& self = *worker;
  for (;;) {
    self.grid->body.run(self.grid->body.state);
    exit_thread(self);
    if (!self.ready_warps || self.threads[next_ready(self)].stack_pointer) break;
    make_current(self, next_ready(self));
  }
  void* finished;
  switch_to_next(self, &finished);
}

void wait(Worker& self) {
  converge(self, self.current / 32);
  switch_to_next(self, &self.threads[self.current].stack_pointer);
}

void join_collective(unsigned mask, void* operand, WarpOperation operation, void* pc) {
  Worker& self = running("a warp operation");
  if (!(mask & own_bit(self))) {
    report("barrier",
           format("%s calls a warp operation whose mask, 0x%08x, leaves it out. "
                  "Every lane that calls must be in the mask.",
                  own_name().c_str(), mask),
           pc);
    abandon_block(cudaErrorIllegalInstruction);
  }
  Thread& thread = self.threads[self.current];
  thread.mask = mask;
  thread.operand = operand;
  thread.operation = operation;
  thread.pc = pc;
  own_warp(self).at_collective |= own_bit(self);
  release_collective_if_full(self, self.current);
  wait(self);
}

int join_barrier(int vote, int line, void* pc) {
  Worker& self = running("__syncthreads");
  self.threads[self.current].pc = pc;
  if (!self.at_barrier) {
    self.barrier_line = line;
    self.barrier_first = self.current;
  } else if (line != self.barrier_line && line && self.barrier_line && self.analyses) {
    // The earlier line is usually the one in divergent code, so the report leads with it.
    int threads[] = {self.current, self.barrier_first};
    if (line > self.barrier_line) std::swap(threads[0], threads[1]);
    void *first = self.threads[threads[0]].pc, *second = self.threads[threads[1]].pc;
    if (is_new("barrier", first, second)) {
      report("barrier",
             format("%s waits at this barrier while %s waits at the one at {other}. "
                    "All of a block's threads must take the same barriers: move it out of the "
                    "divergent branch or loop.",
                    thread_name(*self.grid, self.block, threads[0]).c_str(),
                    thread_name(*self.grid, self.block, threads[1]).c_str()),
             first, second);
    }
  }
  own_warp(self).at_barrier |= own_bit(self);
  ++self.at_barrier;
  self.votes += vote != 0;
  release_barrier_if_full(self);
  wait(self);
  return self.barrier_result;
}

void report_deadlock(Worker& self) {
  vector<int> stuck;
  for (unsigned Warp::* state : {&Warp::at_collective, &Warp::parked, &Warp::at_barrier}) {
    for (int thread = 0; thread < MAX_THREADS; ++thread) {
      if (self.warps[thread / 32].*state >> thread % 32 & 1) stuck.push_back(thread);
    }
  }
  void* pc = self.threads[stuck[0]].pc;
  const auto elsewhere = std::find_if(stuck.begin(), stuck.end(),
                                      [&](int thread) { return self.threads[thread].pc != pc; });
  string message =
      thread_name(*self.grid, self.block, stuck[0]) + " waits here for threads that never come";
  if (elsewhere != stuck.end())
    message += ", while " + thread_name(*self.grid, self.block, *elsewhere) + " waits at {other}";
  report("barrier",
         message +
             ": a deadlock. Every thread that a barrier or a warp operation's mask names must "
             "reach it.",
         pc, elsewhere == stuck.end() ? nullptr : self.threads[*elsewhere].pc);
  self.grid->error = cudaErrorLaunchFailure;
}

struct Shuffled {
  void* value;
  size_t bytes;
  int source;
  bool source_took_part;
};
constexpr size_t MAX_SHUFFLED_BYTES = 64;

// A lane that takes no part gives poison, where hardware gives an undefined value.
void exchange(void* const (&lanes)[32]) {
  u8 values[32][MAX_SHUFFLED_BYTES];
  for (int lane = 0; lane < 32; ++lane) {
    if (auto* own = static_cast<Shuffled*>(lanes[lane]))
      memcpy(values[lane], own->value, own->bytes);
  }
  for (void* operand : lanes) {
    auto* own = static_cast<Shuffled*>(operand);
    if (!own) continue;
    own->source_took_part = lanes[own->source];
    if (own->source_took_part)
      memcpy(own->value, values[own->source], own->bytes);
    else
      memset(own->value, POISON, own->bytes);
  }
}

}  // namespace

Worker& running(const char* what) {
  if (!worker) fault(format("%s was called from host code", what).c_str());
  if (worker->analyses) settle(*worker);
  return *worker;
}

void begin_block(Worker& self, u32 block) {
  const Grid& grid = *self.grid;
  const int count = grid.block.x * grid.block.y * grid.block.z;
  self.block = block;
  ++self.serial;
  self.ready_warps = 0;
  for (int index = 0; index < MAX_WARPS; ++index) {
    const int lanes = count - 32 * index;
    Warp& warp = self.warps[index];
    memset(static_cast<void*>(&warp), 0, offsetof(Warp, seen));
    warp.present = warp.alive = lanes >= 32 ? ~0u : lanes > 0 ? (1u << lanes) - 1 : 0;
    wake(self, index, warp.alive);
  }
  for (Thread* thread = self.threads; thread < self.threads + count; ++thread) {
    thread->stack_pointer = nullptr;
    thread->copies.clear(), thread->stores.clear(), thread->products.clear();
    thread->known = thread->fence_time = thread->polled = 0;
    thread->last_read = thread->last_update = 0;
    thread->cluster_arrivals = thread->cluster_waits = thread->products_committed = 0;
    thread->host_words = {};
    thread->overflowed_at = nullptr;
  }
  self.alive = count;
  self.at_barrier = self.votes = self.stacks_used = self.idle_rounds = 0;
  memset(self.named, 0, sizeof self.named);
  self.loads.clear();
  reset_shared(self);
  self.visitor = nullptr;
  if (self.analyses) begin_block_time(self);
}

void resume_block(Worker& self) {
  *self.built_ins.block_index = index_in(self.grid->size, self.block);
  worker = &self;
  switch_to_next(self, &self.scheduler_stack);
  worker = nullptr;
}

void end_block(Worker& self) {
  if (!self.alive) return;
  worker = &self;
  if (!self.grid->error) report_deadlock(self);
  host::drop_fibers(self);
  worker = nullptr;
}

void abandon_block(cudaError_t error) {
  worker->grid->error = error;
  worker->suspects.clear();
  void* abandoned;
  host::switch_fiber(&abandoned, worker->scheduler_stack);
  __builtin_unreachable();
}

bool in_kernel() { return worker; }
int thread_rank() { return worker ? worker->current : 0; }
int lane() { return thread_rank() % 32; }

int block_barrier(int vote, int line) { return join_barrier(vote, line, KW_CALLER); }

void grid_barrier(int line) {
  Worker& self = running("grid.sync");
  if (!self.grid->cooperative) {
    report("launch",
           "The grid is synchronised, but the launch is not cooperative. Launch it with "
           "cudaLaunchCooperativeKernel.",
           KW_CALLER);
    abandon_block(cudaErrorLaunchFailure);
  }
  if (!self.alone) unsupported("a grid's barrier in a launch with clusters");
  if (self.at_barrier + 1 == self.alive) wait_for_grid();
  join_barrier(0, line, KW_CALLER);
}

void show_operand(void* operand) {
  running("a block-wide operation").threads[worker->current].operand = operand;
  join_barrier(0, 0, KW_CALLER);
}

void* operand_of(int thread) {
  if (!(worker->warps[thread / 32].alive >> thread % 32 & 1))
    fault("a block-wide operation needs a thread that has exited, or is not in the block");
  return worker->threads[thread].operand;
}

void park_at(void* pc) {
  Worker& self = running("a barrier");
  self.threads[self.current].pc = pc;
  own_warp(self).parked |= own_bit(self);
  wait(self);
}

void park() { park_at(KW_CALLER); }

void notify() {
  if (!worker) return;
  worker->cluster->was_notified = true;
  for (Worker* one : worker->cluster->blocks)
    wake_all(*one, &Warp::parked), wake_all(*one, &Warp::polling);
}

void named_barrier(int id, int threads, bool waits) {
  Worker& self = running("bar.sync");
  auto& barrier = self.named[id & 15];
  const int phase = barrier.phase;
  release(&barrier);
  if (++barrier.arrived >= (threads ? threads : self.alive)) {
    barrier = {0, phase + 1};
    notify();
  }
  while (waits && barrier.phase == phase) park_at(KW_CALLER);
  if (waits) acquire(&barrier);
}

void poll() {
  if (!worker || ++worker->threads[worker->current].polls % POLLS_PER_TURN) return;
  Worker& self = running("a loop");
  own_warp(self).polling |= own_bit(self);
  wait(self);
}

void warp_collective(unsigned mask, void* operand, WarpOperation operation) {
  join_collective(mask, operand, operation, KW_CALLER);
}

void warp_barrier(unsigned mask) {
  join_collective(mask, nullptr, [](void* const(&)[32]) {}, KW_CALLER);
}

void shuffle(unsigned mask, void* value, size_t bytes, int source) {
  if (bytes > MAX_SHUFFLED_BYTES) unsupported("a shuffle of more than 64 bytes");
  Shuffled own{value, bytes, source, true};
  join_collective(mask, &own, exchange, KW_CALLER);
  const bool exited = !own.source_took_part && (mask & own_warp(*worker).present) >> source & 1;
  if (exited && worker->analyses && is_new("barrier", KW_CALLER)) {
    report("barrier",
           format("%s shuffles from lane %d, which is in the mask but has exited, so the value is "
                  "undefined. "
                  "Keep such lanes running with a neutral value.",
                  own_name().c_str(), source),
           KW_CALLER);
  }
}

unsigned gather(unsigned mask, u64 value, u64 (&values)[32]) {
  struct Gathered {
    u64 value, *values;
    unsigned lanes;
  } own{value, values, 0};
  const auto share = [](void* const(&lanes)[32]) {
    u64 all[32] = {};
    unsigned members = 0;
    for (int lane = 0; lane < 32; ++lane) {
      if (lanes[lane]) all[lane] = static_cast<Gathered*>(lanes[lane])->value;
      members |= unsigned(lanes[lane] != nullptr) << lane;
    }
    for (void* operand : lanes) {
      if (!operand) continue;
      memcpy(static_cast<Gathered*>(operand)->values, all, sizeof all);
      static_cast<Gathered*>(operand)->lanes = members;
    }
  };
  join_collective(mask, &own, share, KW_CALLER);
  return own.lanes;
}

unsigned active_lanes() {
  Worker& self = running("__activemask");
  Thread& thread = self.threads[self.current];
  thread.pc = KW_CALLER;
  own_warp(self).converging |= own_bit(self);
  wait(self);
  return thread.mask;
}

}  // namespace kw_cpu
