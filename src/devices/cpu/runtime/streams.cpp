// Streams and events. Work runs when it is issued, which is one of the orders that streams allow.
// What a GPU would be bound to finish before it is kept too, for overlaps.cpp to judge.
#include "streams.h"

#include <deque>

namespace kw_cpu {
namespace {

// Some of the latest operations: bit i stands for the one numbered `newest - i`. Older ones count
// as done.
struct Known {
  static constexpr u64 REACH = 64;
  u64 newest, bits;

  u64 bits_from(u64 later) const { return later - newest < REACH ? bits << (later - newest) : 0; }
  bool has(u64 id) const {
    return id <= newest && (newest - id >= REACH || bits >> (newest - id) & 1);
  }
  void add(Known other) {
    const u64 later = std::max(newest, other.newest);
    *this = {later, bits_from(later) | other.bits_from(later)};
  }
};

}  // namespace
}  // namespace kw_cpu

struct CUstream_st {
  unsigned flags;
  int priority;
  kw_cpu::Known done;
};
struct CUevent_st {
  bool timed, captured;
  kw_cpu::u64 nanoseconds;
  kw_cpu::Known done;
};

namespace kw_cpu {

thread_local Operation* operation;
std::atomic<u64> pending_version;

namespace {

// All host threads count as one, which errs towards silence.
struct Streams {
  std::mutex mutex;
  u64 issued;
  CUstream_st legacy, per_thread;
  // What the host has waited for, and all that the legacy stream must wait for.
  Known host, blocking;
  // The latest operations that the host has not waited for.
  std::deque<SharedOperation> pending;
};
Streams& streams = forever<Streams>();

CUstream_st& state_of(cudaStream_t stream) {
  if (stream == cudaStreamPerThread) return streams.per_thread;
  return stream && stream != cudaStreamLegacy ? *stream : streams.legacy;
}

// Appends `more` to a stream. Gives all that is done once the stream has come so far.
Known advance(cudaStream_t stream, Known more = {}) {
  CUstream_st& own = state_of(stream);
  const bool blocks = !(own.flags & cudaStreamNonBlocking);
  own.done.add(more), own.done.add(streams.host);
  if (blocks) own.done.add(&own == &streams.legacy ? streams.blocking : streams.legacy.done);
  if (blocks) streams.blocking.add(own.done);
  return own.done;
}

template <class F>
void wait_for(F done) {
  if (worker) return;
  const Lock held(streams.mutex);
  streams.host.add(done());
  auto& pending = streams.pending;
  pending.erase(
      std::remove_if(pending.begin(), pending.end(),
                     [](const SharedOperation& one) { return streams.host.has(one->id); }),
      pending.end());
  ++pending_version;
}

}  // namespace

void wait_for_device() {
  wait_for([] { return Known{streams.issued, ~0ull}; });
}

cudaError_t waited(cudaError_t error) {
  return wait_for([] { return advance(nullptr); }), error;
}

Issue::Issue(cudaStream_t stream) {
  if (operation || !settings.analyses) return;
  operation = own = new Operation();
  const Lock held(streams.mutex);
  own->id = ++streams.issued;
  const Known before = advance(stream, {own->id, 1});
  while (!streams.pending.empty() && own->id - streams.pending.front()->id >= Known::REACH)
    streams.pending.pop_front();
  for (const SharedOperation& other : streams.pending) {
    if (other->id < own->id && !before.has(other->id)) own->overlaps.add(other);
  }
}

Issue::~Issue() {
  if (!own) return;
  operation = nullptr;
  own->overlaps = {};
  const Lock held(streams.mutex);
  const SharedOperation done(own);
  if (!streams.host.has(own->id)) streams.pending.push_back(done);
  ++pending_version;
}

Overlaps pending_operations() {
  const Lock held(streams.mutex);
  Overlaps all;
  for (const SharedOperation& one : streams.pending) all.add(one);
  return all;
}

}  // namespace kw_cpu

using namespace kw_cpu;

cudaError_t cudaDeviceSynchronize() {
  if (worker && is_new("crash", KW_CALLER))
    report("crash",
           format("%s calls cudaDeviceSynchronize, which since CUDA 12 only the host may. Launch "
                  "what needs the children's results into cudaStreamTailLaunch.",
                  own_name().c_str()),
           KW_CALLER);
  return wait_for_device(), status();
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return wait_for([=] { return advance(stream); }), status();
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (!event) return set_error(cudaErrorInvalidResourceHandle);
  return wait_for([=] { return event->done; }), status();
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int priority) {
  return *stream = new CUstream_st{flags, std::clamp(priority, -5, 0)}, status();
}
cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned* flags) {
  return *flags = state_of(stream).flags, status();
}
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return *priority = state_of(stream).priority, status();
}
cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
  return *event = new CUevent_st{!(flags & cudaEventDisableTiming)}, status();
}

// Such a function may tell the host that the work before it is done.
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const cudaError_t error = enqueue(stream, [=] { function(data); });
  return is_capturing(stream) ? error : cudaStreamSynchronize(stream);
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned) {
  const cudaError_t error = enqueue(stream, [=] { callback(stream, status(), data); });
  return is_capturing(stream) ? error : cudaStreamSynchronize(stream);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!event) return set_error(cudaErrorInvalidResourceHandle);
  event->captured = is_capturing(stream);
  event->nanoseconds = clock_ticks();
  const Lock held(streams.mutex);
  event->done = advance(stream);
  return status();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  if (!event) return set_error(cudaErrorInvalidResourceHandle);
  if (event->captured) join_capture(stream);
  const Lock held(streams.mutex);
  advance(stream, event->done);
  return status();
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t stop) {
  for (const cudaEvent_t event : {start, stop}) {
    if (!event || !event->timed || !event->nanoseconds)
      return set_error(cudaErrorInvalidResourceHandle);
  }
  *milliseconds = i64(stop->nanoseconds - start->nanoseconds) / 1e6;
  return status();
}
