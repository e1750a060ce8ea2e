// What translated source and the other headers ask of the cpu device's runtime library.
#pragma once
#include <stddef.h>
#include <stdint.h>

// Inlined even into unoptimised kernels, so that an access is charged to the caller's line.
#define KW_THIN inline __attribute__((always_inline))
// For code that only touches the runtime's own state.
#define KW_UNWATCHED inline __attribute__((no_sanitize("thread")))

struct uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
typedef struct CUstream_st* cudaStream_t;

#pragma GCC visibility push(default)
#define KW_PER_THREAD __thread __attribute__((tls_model("initial-exec")))
#ifndef KW_BUILT_IN
#define KW_BUILT_IN const
#endif
// Windows cannot share a thread's variables between libraries, so there each has its own.
#ifdef _WIN32
#define KW_REGISTER(TYPE) inline KW_PER_THREAD TYPE
#undef KW_BUILT_IN
#define KW_BUILT_IN
#else
#define KW_REGISTER(TYPE) extern KW_PER_THREAD TYPE
#endif
KW_REGISTER(KW_BUILT_IN uint3) threadIdx, blockIdx;
KW_REGISTER(KW_BUILT_IN dim3) blockDim, gridDim;

namespace kw_cpu {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// Where a kernel finds its indexes, on the calling host thread.
struct BuiltIns {
  uint3 *thread_index, *block_index;
  dim3 *block_size, *grid_size;
};

// Launching. `<<<>>>` becomes `configure`, and a kernel's body a closure that it hands to `launch`.
struct Closure {
  const void* state;
  size_t bytes;
  void (*run)(const void* state);
  void* (*copy)(const void* state);
  void (*destroy)(void* copy);
  BuiltIns (*built_ins)();
};
void configure(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr,
               const char* file = __builtin_FILE(), unsigned line = __builtin_LINE());
void show_argument(const void* value, size_t bytes, const char* mangled_type);
void launch(const char* signature, int template_parameters, unsigned most_threads, dim3 cluster,
            const Closure& body);
// Lets a kernel that is known only by its address be called with a table of arguments.
void register_caller(const void* kernel, void (*call)(const void* kernel, void** arguments));

// The flag that PTX's add.cc leaves for the addc after it.
KW_REGISTER(bool) carry;

// Where the running thread is.
bool in_kernel();
// In a kernel, or in host code that stands in for a library's.
bool runs_device_code();
int lane();
int thread_rank();

// Waits for the block's threads that have not exited, and gives how many passed a nonzero vote.
// Threads that meet from different lines are reported, unless `line` is 0.
int block_barrier(int vote, int line);
void named_barrier(int id, int threads, bool waits);
void grid_barrier(int line);
// Sleeps until a thread of the cluster calls `notify`.
void park();
void notify();
// Waits for the block, after which every thread can find each one's operand, until the next
// barrier.
void show_operand(void* operand);
void* operand_of(int thread);
// An arrival barrier (mbarrier) in 8 bytes. Arriving gives the parity of the phase that it joined.
void arrivals_init(void* barrier, unsigned count);
unsigned arrive(void* barrier, unsigned count, bool drops_out);
// Holds the phase open until bulk copies have delivered so many more bytes.
void arrivals_expect(void* barrier, int bytes);
bool has_passed(void* barrier, unsigned parity, bool waits);
// Called by loops that may be waiting for another thread or block, so that it gets to run.
void poll();

// Clusters. A launch without them has one for each block.
dim3 cluster_size();
unsigned cluster_rank();
void cluster_arrive();
void cluster_wait();
// The same place in the shared memory of another block of the cluster, and whose a place is.
char* in_rank(const volatile void* pointer, unsigned rank);
unsigned rank_of(const volatile void* pointer);

// Waits for the lanes in `mask`. The last to arrive calls `operation` once for all of them, with
// each one's `operand`; lanes outside the mask, or exited, have a null one.
using WarpOperation = void (*)(void* const (&operands)[32]);
void warp_collective(unsigned mask, void* operand, WarpOperation operation);
void warp_barrier(unsigned mask);
void shuffle(unsigned mask, void* value, size_t bytes, int source);
// Gives every lane's value, and the mask of those that took part.
unsigned gather(unsigned mask, u64 value, u64 (&values)[32]);
unsigned active_lanes();

// Tensor cores. Registers are 64-bit words, laid out as PTX describes.
enum class Element { F16, BF16, E4M3, E5M2, TF32, F32, F64, S8, U8, S4, U4, S32 };
struct MatrixProduct {
  int m, k;
  Element d, a, b, c;
  bool saturates;
};
void multiply_matrices(const MatrixProduct& product, u64* d, const u64* a, const u64* b,
                       const u64* c);
void move_matrices(void* row, u64* registers, int count, bool transposes, bool stores);

// wgmma. Shared memory is read, and the sums written, only by the wait that covers it.
struct WarpgroupProduct {
  Element sum_type, a_type, b_type;
  bool a_in_registers, saturates, accumulates, transposes_a, transposes_b;
  int sign;
  u64 a[4], b;  // descriptors, or A's registers
};
void warpgroup_multiply(const WarpgroupProduct& product, void* const* sums, int count);
void warpgroup_commit();
void warpgroup_wait(int groups_left);

// Atomics. `change` gives the new value from the old one; the old one is returned.
enum Ordering : unsigned {
  RELAXED = 0,
  RELEASE = 1,
  // Programs read such a word plainly first, as a guess for compare-and-swap or to skip a maximum.
  OFTEN_PEEKED = 2,
  ONLY_READS = 4,
  ONLY_WRITES = 8,
};
using Change = u64 (*)(u64 old, u64 a, u64 b);
u64 atomic(const volatile void* address, int bytes, Change change, u64 a, u64 b, unsigned ordering);
void fence();
// Order accesses through an object that is not an atomic word, such as an arrival barrier.
void release(const volatile void* object);
void acquire(const volatile void* object);

// cp.async. The destination is written only by the wait that covers it.
void async_copy(void* to, const void* from, int bytes, int valid_bytes);
void async_commit();
void async_wait(int groups_left);

// Bulk copies and TMA. A load lands once its barrier is waited on, and a store once its group is.
// tensor-map.ts writes these too.
struct TensorMap {
  char* base;
  u64 strides[5], dims[5];
  u32 box[5], swizzle;
  int format;  // negative for one that is only copied
};
struct Box {
  const void* map;
  int place[5];
};
// `ranks` has a bit for each block of the cluster that gets a multicast.
void bulk_load(void* to, const void* from, u32 bytes, void* barrier, u32 ranks = 0);
void bulk_load_box(void* to, const Box& from, void* barrier, u32 ranks = 0);
void async_store(void* to, const void* from, int bytes, void* barrier);
void bulk_store(void* to, const void* from, u32 bytes, bool adds_floats);
void bulk_store_box(const Box& to, const void* from, bool adds);
void bulk_commit();
void bulk_wait(int groups_left);

// One `__shared__` variable. `offset` is given on first use.
struct SharedSite {
  const char* name;
  u32 bytes, element_bytes, inner[2];
  u32 offset;
};
void* shared_memory(SharedSite& site);
int share_in_every_block(SharedSite& site);
void* shared_address_of(SharedSite& site);
void* dynamic_shared(const char* name);
u32 dynamic_shared_bytes();
// Between pointers and the 32-bit addresses of shared memory, the whole cluster's.
size_t shared_address(const volatile void* pointer);
char* shared_pointer(u32 address);
// CLUSTER is another block's shared memory.
enum class Space { GLOBAL, SHARED, CLUSTER, LOCAL, CONSTANT };
Space space_of(const volatile void* address);

enum class Qualifier { DEVICE, CONSTANT, MANAGED };
int register_variable(const volatile void* start, size_t bytes, const char* name, Qualifier space);
// For an address that the host takes by a variable's name, and hands to the device.
void check_not_twin(const volatile void* address);
// Called at the start of a function that only the host has, and of a device's that allocates.
void enter_host_function(const char* name);
void note_device_heap();
// For memory that a library reads on the host's behalf, as Thrust does through a device_ptr.
void open_to_host(const volatile void* address);
void name_next_allocation(const char* name);
// While this is positive, host code stands in for a library's kernels, and may use device memory.
void adjust_library_depth(int by);

// Accesses that the library makes for a kernel.
void note_access(const volatile void* address, size_t bytes, size_t alignment, bool writes);
void index_outside(const char* array, i64 index, size_t extent);
[[noreturn]] void fault(const char* message);
[[noreturn]] void unsupported(const char* feature);
[[noreturn]] void assertion_failed(const char* text, const char* file, unsigned line,
                                   const char* function);

// Narrow floating-point formats.
enum Rounding { NEAREST, TOWARD_ZERO, DOWN, UP, NEAREST_AWAY };
enum class Format { F16, BF16, E4M3, E5M2, TF32, F32, F64, E2M1, E2M3, E3M2 };
u64 encode(long double value, Format format, Rounding rounding, bool saturates = false);
double decode(u64 bits, Format format);
enum class Arithmetic { ADD, MULTIPLY, DIVIDE, SQRT, FMA };
float rounded(Arithmetic operation, Rounding rounding, float a, float b, float c);
double rounded(Arithmetic operation, Rounding rounding, double a, double b, double c);
double inverse_erfc(double y);
double scaled_erfc(double x);
double bessel_i(int order, double x);
u64 clock_ticks();

}  // namespace kw_cpu
#pragma GCC visibility pop
