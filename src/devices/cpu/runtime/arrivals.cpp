// Arrival barriers, which are behind PTX's mbarrier and cuda::barrier.
#include "state.h"

namespace kw_cpu {
namespace {

struct alignas(8) Arrivals {
  u64 expected : 24, pending : 24, parity : 16;
};

std::atomic<Arrivals>& state_of(void* barrier) {
  return *static_cast<std::atomic<Arrivals>*>(barrier);
}

}  // namespace

void arrivals_init(void* barrier, unsigned count) { state_of(barrier) = {count, count, 0}; }

unsigned arrive(void* barrier, unsigned count, bool drops_out) {
  release(barrier);
  Arrivals old = state_of(barrier), next;
  do {
    if (old.parity > 1 || count > old.pending)
      fault("it arrived at a barrier that was not initialised, or that expected no more arrivals");
    next = old;
    next.expected -= drops_out * count;
    if (!(next.pending -= count)) next = {next.expected, next.expected, next.parity ^ 1u};
  } while (!state_of(barrier).compare_exchange_weak(old, next));
  if (next.parity != old.parity) notify();
  return old.parity;
}

bool has_passed(void* barrier, unsigned parity, bool waits) {
  while (state_of(barrier).load().parity == (parity & 1)) {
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
