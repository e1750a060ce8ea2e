// The state that the parts of the runtime library share. docs/cpu-device.md gives the model.
#pragma once
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#define KW_BUILT_IN
#include "kw_cpu/core.h"
#include "kw_cpu/runtime_api.h"

#define KW_EXPORT extern "C" __attribute__((visibility("default")))
#define KW_CALLER __builtin_return_address(0)

namespace kw_cpu {

using std::string;
using std::vector;
using Lock = std::lock_guard<std::mutex>;

constexpr int MAX_THREADS = 1024, MAX_WARPS = 32;
// A thread steps aside after so many polls, and a cluster after so many rounds of only that.
constexpr int POLLS_PER_TURN = 32, IDLE_ROUNDS = 4;
constexpr size_t STACK_BYTES = 576 << 10;
constexpr size_t ARENA_BYTES = 1 << 30, SHARED_GAP = 32 << 10, SHARED_GRAIN = 4 << 10;
constexpr size_t MAX_DYNAMIC_SHARED = 256 << 10, DEFAULT_SHARED_LIMIT = 48 << 10;
constexpr size_t DYNAMIC_AT = 2 * SHARED_GAP;  // in the arena
constexpr int POISON = 0xff;                   // NaN in every floating-point type

// Never destroyed: programs launch from their own static destructors too.
template <class T>
T& forever() {
  return *new T();
}

// In the order of `settingsOf` in settings.ts.
struct Settings {
  i64 capability, sm_count, threads_per_sm, blocks_per_sm, shared_per_sm, shared_per_block;
  i64 l2_bytes, memory_bytes, clock_khz, gb_per_s;
  i64 cores, reversed, analyses, counts;
  // A launch may take `timeout_ms` in all, and `patience_ms` between the ends of two blocks.
  i64 timeout_ms, patience_ms;
  // Runs only the first and the last so many blocks, where it is not 0.
  i64 sampled_blocks;
};
extern Settings settings;
extern string& device_name;

// What the analysis remembers of four bytes. records.h has the form of each word.
struct Cell {
  u64 write, reads[2];
};

// A stretch of memory with bounds and a name: an allocation, a variable or a shared array.
struct Region {
  enum Kind { DEVICE, MANAGED, PINNED, VARIABLE, CONSTANT, SHARED } kind;
  uintptr_t start;
  size_t bytes;
  string name;
  size_t element_bytes;  // 0 where it is not known
  vector<size_t> shape;
  bool freed;
  // A graph's allocation comes back, at the same address, each time that the graph runs.
  bool is_of_graph;
  // Thrust's host code reaches it by copies, which wait for the device.
  bool is_copied_on_access;
  // For a variable of which the host has its own copy: the host's and the device's latest write,
  // where no copy has followed it.
  bool has_host_twin;
  void* last_write[2];
  // For each four bytes, from `origin` on. Both are null until they are needed.
  uintptr_t origin;
  std::atomic<Cell*> cells;
  u8* written;  // a bit for each byte
};

struct AsyncCopy {
  void* to;
  u8 data[16];
  int bytes, group;
  void* pc;
};

// A bulk store and a wgmma, which take effect when their groups are waited for.
struct BulkStore {
  char* to;
  const char* from;
  int bytes, group;
  bool adds;
  Format format;
  void* pc;
};
struct QueuedProduct : WarpgroupProduct {
  vector<void*> sums;
  int group;
  void* pc;
};

struct Thread {
  uint3 index;
  u32 cluster_arrivals, cluster_waits;
  void* stack_pointer;  // null until the thread first waits
  // The collective or barrier that it waits in.
  unsigned mask;
  void* operand;
  WarpOperation operation;
  void* pc;
  int polls;
  vector<AsyncCopy> copies;
  vector<BulkStore> stores;
  vector<QueuedProduct> products;
  int committed, stores_committed, products_committed;
  // For the analysis: the releases that it has seen, its last fence and its last volatile read.
  u64 known;
  u32 fence_time;
  uintptr_t polled;
  // The latest plain read, and the latest atomic update.
  uintptr_t last_read, last_update;
  u32 last_read_site;
  // The latest words that it loaded which could be pointers to the host's memory.
  std::array<uintptr_t, 4> host_words;
  u8 host_words_seen;
  void* overflowed_at;
};

// Each is a mask of lanes.
struct Warp {
  unsigned present, alive, ready, at_collective, at_barrier, converging, parked, polling;
  u32 sync_time;
  u64 known;
  // Where part of the warp has met: seen[a][b] is the time up to which lane a follows lane b.
  bool partial;
  u32 seen[32][32];
};

struct Grid;
struct Overlaps;
struct Operation;
struct Publication;
struct Counters;

// A write that met another thread's access, and is harmless if it turns out to change nothing.
struct Suspect {
  const Region* region;
  Cell* cell;
  uintptr_t address;
  u64 other;
  u32 before, mask;
  bool other_writes;
  void* pc;
};

struct Worker;
struct Cluster {
  // By rank. The first has the host thread, and keeps the `others` from one launch to the next.
  vector<Worker*> blocks, others;
  // The barrier: how many threads are at it, how often it has been passed, and when last.
  int arrived;
  u32 phase, time;
  bool was_notified;
};

// Runs one block at a time, whose threads are its fibers.
struct Worker {
  Cluster* cluster;
  int rank;
  // Whether its cluster has no other block. Every access asks.
  bool alone;
  // The latest access from another block of the cluster, and whose it was.
  u64 visit;
  Worker* visitor;
  char *stacks, *arena;
  Cell* shared_cells;
  u8* shared_written;
  int current;
  BuiltIns built_ins;
  bool analyses;
  // Logical times: of now, and of the last event that ordered the block or the whole grid.
  u32 now, start_time, barrier_time, grid_time;
  bool accessed, fenced;
  u64 known;
  Publication* publication;
  Counters* counters;
  vector<Suspect> suspects;

  Grid* grid;
  u32 block;
  u64 serial;
  unsigned ready_warps;
  int alive, at_barrier, votes, barrier_result, barrier_line, barrier_first, stacks_used;
  int idle_rounds;
  struct {
    int arrived, phase;
  } named[16];
  // Bulk loads that are under way, by their barriers.
  std::map<void*, vector<AsyncCopy>> loads;
  // The __shared__ variables that the block has come to, and their bytes.
  vector<const Region*> statics;
  size_t static_shared;
  const char* dynamic_name;
  vector<u64> site_serials;
  void* scheduler_stack;
  pthread_t thread;
  sem_t turn;
  std::atomic<bool> running;
  Warp warps[MAX_WARPS];
  Thread threads[MAX_THREADS];
};

// Null except while this host thread runs a block.
extern KW_PER_THREAD Worker* worker;

// How the host launched a grid. Only a traced build has the parameters.
struct Call {
  vector<string> parameters;
  string types;
  const char* file;
  unsigned line;
  cudaStream_t stream;
};

struct Grid {
  string kernel;
  Call call;
  dim3 size, block, cluster;
  size_t shared_bytes;
  Closure body;
  bool cooperative;
  u64 blocks;
  u32 start_time;
  // Other streams' work that is not bound to have ended. Null where there is none.
  const Overlaps* overlaps;
  // Words among the arguments that could be pointers to host memory.
  vector<uintptr_t> host_words;
  std::atomic<int> error;
};

inline u64 product(dim3 size) { return u64(size.x) * size.y * size.z; }

inline uint3 index_in(dim3 size, u32 rank) {
  return {rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
}

// block.cpp
void begin_block(Worker& self, u32 block);
// Returns when the block has ended, or can do nothing until another of its cluster has run.
void resume_block(Worker& self);
void end_block(Worker& self);
void park_at(void* pc);
[[noreturn]] void abandon_block(cudaError_t error);
Worker& running(const char* what);
// clusters.cpp
void run_cluster(Cluster& cluster, u32 index);
void leave_cluster(Worker& self);
void check_present(const Worker& owner, void* pc);
// The block whose shared memory has this address, or null.
inline Worker* shared_owner(Worker& self, uintptr_t address) {
  if (address - uintptr_t(self.arena) < ARENA_BYTES) return &self;
  if (self.alone) return nullptr;
  for (Worker* one : self.cluster->blocks) {
    if (address - uintptr_t(one->arena) < ARENA_BYTES) return one;
  }
  return nullptr;
}
inline Worker* shared_owner(const volatile void* pointer) {
  return worker ? shared_owner(*worker, uintptr_t(pointer)) : nullptr;
}
// bulk.cpp. Gives the bytes that have landed.
int land_loads(Worker& self, void* barrier);
// matrices.cpp
int bits_of(Element type);
double element_at(const u64* registers, int index, Element type);
// workers.cpp
void run_grid(Grid& grid);
void give_way(Worker& first);
void wait_for_grid();
// tracing.cpp
Call take_call();
void run_traced(Grid& grid);
// memory.cpp
extern uintptr_t device_base, device_span;
void* reserve(size_t bytes);
Region* allocate(size_t bytes, Region::Kind kind);
void deallocate(Region& region);
Region* region_near(uintptr_t address);
Region* region_at(const volatile void* address);
Region* register_region(const volatile void* start, size_t bytes, Region::Kind kind);
void unregister_region(Region& region);
void track_writes(Region& region);
void mark_written(const void* start, size_t bytes);
size_t allocated_bytes();
// shared.cpp
Region* shared_region_near(size_t offset);
void reset_shared(Worker& self);
char* shared_window();
// ordering.cpp
u32 begin_launch_time();
void begin_block_time(Worker& self);
void order_block(Worker& self);
void order_cluster(Cluster& cluster);
void order_grid(Worker& self, u32 time);
void order_lanes(Worker& self, int warp, unsigned lanes);
// accesses.cpp
enum How : unsigned {
  READS = 0,
  WRITES = 1,
  ATOMIC = 2,
  VOLATILE = 4,
  PEEKED = 8,
  ASYNC = 16,
  UPDATES = 32,
  // A tile's rows beyond an edge are often left unloaded, and a pipeline's last turn reads a stage
  // ahead. Their poison shows if they matter.
  MAY_BE_UNWRITTEN = 64
};
void check_access(Worker& self, uintptr_t address, size_t bytes, unsigned how, void* pc);
const char* verb(unsigned how);
void* place_of_site(u32 site);
void check_alignment(const volatile void* address, size_t alignment, void* pc);
void complete_copy(Worker& self, const AsyncCopy& copy);
void settle(Worker& self);
// host_side.cpp. Every variable with a twin lies within the span.
extern uintptr_t twins_base, twins_span;
void find_host_words(Grid& grid);
void note_host_word(Thread& thread, const void* address);
void check_not_host(Worker& self, uintptr_t address, unsigned how, void* pc);
void check_twin(Region& region, unsigned how, void* pc);
// overlaps.cpp
void note_host_atomic(const volatile void* word);
// counters.cpp
void count_access(Worker& self, uintptr_t address, size_t bytes, bool shared, bool writes,
                  void* pc);
void flush_counts(Worker& self, int warp);
void report_counts();
// reports.cpp
__attribute__((format(printf, 1, 2))) string format(const char* pattern, ...);
string quoted(const string& text);
string place_of(const void* pc);
string thread_name(const Grid& grid, u32 block, int thread);
string own_name();
string element_name(const Region& region, uintptr_t address, size_t bytes);
// Whether this is the first such finding. Later ones are only counted.
bool is_new(const char* kind, const void* pc, const void* other = nullptr);
// `message` may hold {other}, which stands for the place of `other`.
void report(const char* kind, const string& message, const void* pc, const void* other = nullptr);
void send(const string& fields);
void interrupt(Worker& stuck, const string& message);
// False where a crash belongs to the program that loaded this library.
bool owns_crashes();
enum class Crash { ACCESS, STACK, DIVISION, TRAP, ABORT };
// It returns only from host code.
void report_crash(Crash crash, uintptr_t address);
// launch.cpp
cudaError_t set_error(cudaError_t error);
// Gives up the launcher that this host thread is in. It returns only if there is none.
void leave_launcher();
extern std::atomic<int> sticky_error;
extern KW_PER_THREAD int library_depth;
// streams.cpp. While it lives, the host thread runs one operation of a stream.
class Issue {
  Operation* own = nullptr;

 public:
  explicit Issue(cudaStream_t stream);
  ~Issue();
};
void wait_for_device();
// graphs.cpp. Runs `work` now, or adds it to the graph that is being captured.
struct Work {
  virtual void run() = 0;
  virtual ~Work() = default;
};
bool is_capturing(cudaStream_t stream);
void capture(Work* work);
void join_capture(cudaStream_t stream);
template <class F>
cudaError_t enqueue(cudaStream_t stream, F action) {
  struct Deferred : Work {
    F action;
    explicit Deferred(F action) : action(action) {}
    void run() override { action(); }
  };
  if (is_capturing(stream)) return capture(new Deferred(action)), cudaSuccess;
  const Issue issue(stream);
  return action(), cudaSuccess;
}

}  // namespace kw_cpu
