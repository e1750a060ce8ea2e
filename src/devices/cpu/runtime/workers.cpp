// Spreads a grid's blocks over host threads, a cluster at a time. As many run at once as there are
// cores. A block that waits for another gives its turn to a further host thread, so that the other
// can start.
#include <chrono>
#include <condition_variable>
#include <deque>

#include "hosts/host.h"

namespace kw_cpu {
namespace {

// Guard pages cost two mappings a fiber, and a process may have only some 65,000.
constexpr size_t GUARDED_WORKERS = 8;
constexpr size_t MAX_RESIDENT = 4096;

struct Pool {
  std::mutex mutex;
  std::condition_variable finished;
  vector<Worker*> all, idle;
  // Workers in the middle of a block: those that want a turn, and those at the grid's barrier.
  std::deque<Worker*> waiting;
  vector<Worker*> at_barrier;
  Grid* grid;
  size_t cluster_blocks, made;
  // The clusters that have not started are [low, high).
  u64 low, high;
  bool descending;
  size_t busy;
  std::atomic<u64> ended;
  u32 barrier_time;
};
Pool& pool = forever<Pool>();

void sleep(Worker& self) {
  self.running = false;
  while (sem_wait(&self.turn) != 0) {
  }
  self.running = true;
}

bool has_blocks() { return pool.low < pool.high && !pool.grid->error; }

u32 take_block() {
  const u64 sampled = settings.sampled_blocks;
  if (sampled && pool.low == sampled && pool.high > 2 * sampled) pool.low = pool.high - sampled;
  return pool.descending ? --pool.high : pool.low++;
}

bool resume_waiting() {
  if (pool.waiting.empty()) return false;
  sem_post(&pool.waiting.front()->turn);
  pool.waiting.pop_front();
  return true;
}

// A block that has ended counts as having arrived.
void release_grid_if_full() {
  const bool full = pool.at_barrier.size() + pool.ended == pool.grid->blocks;
  if (pool.at_barrier.empty() || !(full || pool.grid->error)) return;
  pool.barrier_time = begin_launch_time();
  pool.waiting.insert(pool.waiting.end(), pool.at_barrier.begin(), pool.at_barrier.end());
  pool.at_barrier.clear();
  for (i64 core = 1; core < settings.cores; ++core) resume_waiting();
}

void serve_grid(Worker& self) {
  Grid& grid = *self.grid;
  const dim3 size = grid.block;
  self.built_ins = grid.body.built_ins();
  *self.built_ins.grid_size = grid.size;
  *self.built_ins.block_size = size;
  for (Worker* one : self.cluster->blocks) {
    one->grid = &grid, one->built_ins = self.built_ins, one->analyses = settings.analyses;
    one->alone = pool.cluster_blocks == 1;
    for (unsigned i = 0; i < size.x * size.y * size.z; ++i)
      one->threads[i].index = index_in(size, i);
  }
  for (u32 index = self.block;;) {
    run_cluster(*self.cluster, index);
    const Lock held(pool.mutex);
    ++pool.ended;
    release_grid_if_full();
    if (!resume_waiting() && has_blocks()) {
      index = take_block();
      continue;
    }
    for (Worker* one : self.cluster->blocks) {
      if (pool.busy > size_t(settings.cores)) host::drop_fibers(*one);
    }
    pool.idle.push_back(&self);
    if (--pool.busy == 0) pool.finished.notify_all();
    return;
  }
}

void* worker_main(void* argument) {
  Worker& self = *static_cast<Worker*>(argument);
  host::enter_worker();
  for (;;) {
    sleep(self);
    serve_grid(self);
  }
}

Worker* new_worker(Cluster* cluster, int rank) {
  Worker* self = new Worker();
  self->cluster = cluster, self->rank = rank;
  host::prepare_fibers(*self, pool.made++ < GUARDED_WORKERS);
  self->arena = static_cast<char*>(reserve(ARENA_BYTES));
  self->shared_cells = static_cast<Cell*>(reserve(ARENA_BYTES / 4 * sizeof(Cell)));
  self->shared_written = static_cast<u8*>(reserve(ARENA_BYTES / 4));
  return self;
}

Worker* new_host_thread() {
  Worker* self = new_worker(new Cluster(), 0);
  sem_init(&self->turn, 0, 0);
  if (pthread_create(&self->thread, nullptr, worker_main, self) != 0) {
    unsupported("more blocks waiting for each other than this machine allows threads");
  }
  pool.all.push_back(self);
  return self;
}

void fill_cluster(Worker& first) {
  Cluster& cluster = *first.cluster;
  cluster.blocks = {&first};
  for (size_t rank = 1; rank < pool.cluster_blocks; ++rank) {
    if (cluster.others.size() < rank) cluster.others.push_back(new_worker(&cluster, rank));
    cluster.blocks.push_back(cluster.others[rank - 1]);
  }
}

bool start_block() {
  const size_t resident =
      std::min<size_t>(MAX_RESIDENT, settings.sm_count * settings.blocks_per_sm) /
      pool.cluster_blocks;
  if (!has_blocks() || pool.busy >= std::max<size_t>(resident, settings.cores)) return false;
  if (pool.idle.empty()) pool.idle.push_back(new_host_thread());
  Worker& next = *pool.idle.back();
  pool.idle.pop_back();
  fill_cluster(next);
  next.grid = pool.grid;
  next.block = take_block();
  ++pool.busy;
  sem_post(&next.turn);
  return true;
}

void give_up(Grid& grid, bool in_all) {
  const double seconds = (in_all ? settings.timeout_ms : settings.patience_ms) / 1000.0;
  const string message = format(
      "The kernel %s within %g s. Look for an endless loop or a flag that is never set, or raise "
      "--timeout.",
      in_all ? "did not finish" : "finished no block", seconds);
  const auto stuck = std::find_if(pool.all.begin(), pool.all.end(),
                                  [](Worker* one) { return one->running.load(); });
  interrupt(stuck == pool.all.end() ? *pool.all[0] : **stuck, message);
  grid.error = cudaErrorLaunchTimeout;
}

}  // namespace

void run_grid(Grid& grid) {
  using Clock = std::chrono::steady_clock;
  std::unique_lock<std::mutex> held(pool.mutex);
  pool.grid = &grid;
  pool.low = pool.ended = 0;
  pool.cluster_blocks = product(grid.cluster);
  pool.high = grid.blocks / pool.cluster_blocks;
  pool.descending = settings.reversed && !settings.sampled_blocks;
  for (i64 core = 0; core < settings.cores; ++core) start_block();

  const auto start = Clock::now();
  auto progressed = start;
  const auto passed = [](Clock::time_point since, i64 ms) {
    return ms && Clock::now() - since > std::chrono::milliseconds(ms);
  };
  for (u64 ended = 0; !pool.finished.wait_for(held, std::chrono::milliseconds(20),
                                              [] { return pool.busy == 0; });) {
    if (ended != pool.ended) progressed = Clock::now();
    ended = pool.ended;
    const bool late = passed(start, settings.timeout_ms);
    if (late || passed(progressed, settings.patience_ms)) return give_up(grid, late);
  }
}

void give_way(Worker& first) {
  {
    const Lock held(pool.mutex);
    // Kernels that wait for another block count on the order in which a GPU starts them.
    pool.descending = false;
    if (!start_block() && !resume_waiting()) return;
    pool.waiting.push_back(&first);
  }
  sleep(first);
}

void wait_for_grid() {
  {
    const Lock held(pool.mutex);
    pool.at_barrier.push_back(worker);
    release_grid_if_full();
    if (!start_block()) resume_waiting();
  }
  sleep(*worker);
  if (worker->grid->error) abandon_block(cudaError_t(worker->grid->error.load()));
  if (worker->analyses) order_grid(*worker, pool.barrier_time);
}

}  // namespace kw_cpu
