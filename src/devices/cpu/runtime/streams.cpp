// Streams and events. Work runs when it is issued, which is one of the orders
// that streams allow; so a missing wait between two streams goes unnoticed.
#include "state.h"

struct CUstream_st {};
struct CUevent_st {
  bool timed, captured;
  kw_cpu::u64 nanoseconds;
};

using namespace kw_cpu;

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = new CUstream_st, status(); }
cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags) {
  return *event = new CUevent_st{!(flags & cudaEventDisableTiming), false, 0}, status();
}
cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  return enqueue(stream, [=] { function(data); });
}
cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                  unsigned) {
  return enqueue(stream, [=] { callback(stream, status(), data); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (!event) return set_error(cudaErrorInvalidResourceHandle);
  event->captured = is_capturing(stream);
  event->nanoseconds = clock_ticks();
  return status();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  if (!event) return set_error(cudaErrorInvalidResourceHandle);
  if (event->captured) join_capture(stream);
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
