// Arrival barriers, which are behind PTX's mbarrier and cuda::barrier.
#include "state.h"

namespace kw_cpu {
namespace {

struct alignas(8) Arrivals {
  u64 expected : 20, pending : 20, parity : 2;
  i64 bytes : 22;
};

std::atomic<Arrivals>& state_of(void* barrier) {
  return *static_cast<std::atomic<Arrivals>*>(barrier);
}

// A phase ends once neither arrivals nor bytes are awaited. Gives the parity that it had.
unsigned advance(void* barrier, unsigned count, bool drops_out, int bytes) {
  Arrivals old = state_of(barrier), next;
  do {
    if (old.parity > 1 || count > old.pending)
      fault("it arrived at a barrier that was not initialised, or that expected no more arrivals");
    next = old;
    next.expected -= drops_out * count, next.pending -= count, next.bytes += bytes;
    if (!next.pending && !next.bytes) next = {next.expected, next.expected, next.parity ^ 1u};
  } while (!state_of(barrier).compare_exchange_weak(old, next));
  if (next.parity != old.parity) notify();
  return old.parity;
}

}  // namespace

void arrivals_init(void* barrier, unsigned count) { state_of(barrier) = {count, count, 0}; }

void arrivals_expect(void* barrier, int bytes) { advance(barrier, 0, false, bytes); }

unsigned arrive(void* barrier, unsigned count, bool drops_out) {
  const Worker* owner = shared_owner(barrier);
  if (owner && owner != worker && worker->analyses) check_present(*owner, KW_CALLER);
  release(barrier);
  return advance(barrier, count, drops_out, 0);
}

bool has_passed(void* barrier, unsigned parity, bool waits) {
  while (state_of(barrier).load().parity == (parity & 1)) {
    if (const int bytes = worker ? land_loads(*worker, barrier) : 0) {
      release(barrier);
      advance(barrier, 0, false, -bytes);
      continue;
    }
    if (waits && space_of(barrier) == Space::SHARED)
      park();
    else
      poll();
    if (!waits) return false;
  }
  acquire(barrier);
  return true;
}

}  // namespace kw_cpu
