// Streams, events and captured graphs. Work runs when it is issued, which is one of the orders
// that streams allow; so a missing wait between two streams goes unnoticed.
#include "state.h"

struct CUstream_st {};
struct CUevent_st {
  bool timed, captured;
  kw_cpu::u64 nanoseconds;
};
struct CUgraph_st {
  std::vector<kw_cpu::Work*> nodes;
  // The stream that began the capture, and those that joined it through an event.
  std::vector<cudaStream_t> streams;
};

namespace kw_cpu {
namespace {
thread_local cudaGraph_t capturing;
}

bool is_capturing(cudaStream_t stream) {
  return capturing && std::count(capturing->streams.begin(), capturing->streams.end(), stream);
}
void capture(Work* work) { capturing->nodes.push_back(work); }

}  // namespace kw_cpu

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
  if (capturing && event->captured) capturing->streams.push_back(stream);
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

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  if (!stream || capturing) return set_error(cudaErrorStreamCaptureUnsupported);
  capturing = new CUgraph_st{{}, {stream}};
  return status();
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* state) {
  *state = cudaStreamCaptureStatus(is_capturing(stream));
  return status();
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!is_capturing(stream)) return set_error(cudaErrorInvalidValue);
  *graph = capturing;
  capturing = nullptr;
  return status();
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  *count = nodes ? std::min(*count, graph->nodes.size()) : graph->nodes.size();
  for (size_t i = 0; nodes && i < *count; ++i)
    nodes[i] = reinterpret_cast<cudaGraphNode_t>(graph->nodes[i]);
  return status();
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return enqueue(stream, [=] {
    for (Work* node : graph->nodes) node->run();
  });
}
