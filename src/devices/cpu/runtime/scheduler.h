// What kernels see of the cpu device's scheduler. A block's threads are fibers on one host thread.
#pragma once
#include <stddef.h>

struct uint3 {
  unsigned x, y, z;
};
struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
};

#pragma GCC visibility push(hidden)
extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

namespace kw_cpu {

constexpr size_t MAX_DYNAMIC_SHARED = 256 * 1024;
extern unsigned char dynamic_shared[];

int lane();
unsigned live_lanes();

// Waits for the block's threads that have not exited. Returns how many passed a nonzero vote.
int block_barrier(int vote);
int block_threads_alive();

// Waits for the lanes in `mask`. The last to arrive calls `operation` once for all of them, with
// each one's `operand`; lanes outside the mask, or exited, have a null one.
using WarpOperation = void (*)(void* const (&operands)[32]);
void warp_collective(unsigned mask, void* operand, WarpOperation operation);

// cp.async. The destination is poisoned at once and written only by the wait that covers it, so a
// missing wait or barrier shows.
void async_copy(void* to, const void* from, int bytes, int valid_bytes);
void async_commit();
void async_wait(int groups_left);

// Static shared memory, which is poisoned before each block.
int register_shared(const volatile void* start, size_t bytes);

// Ends the launch with an error.
[[noreturn]] void fault(const char* message);

}  // namespace kw_cpu
#pragma GCC visibility pop
