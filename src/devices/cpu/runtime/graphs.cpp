// Graphs, captured or built node by node. A launch runs the nodes one at a time, in an order that
// their dependencies allow.
#include <functional>
#include <set>
#include <utility>

#include "state.h"

// A node is only a name, so that a graph's clones and instances can each give it other work.
struct CUgraphNode_st {};

struct CUgraph_st {
  struct Contents {
    std::vector<kw_cpu::Work*> work;
    std::vector<cudaGraphNode_t> after;
  };
  std::vector<cudaGraphNode_t> nodes;
  std::map<cudaGraphNode_t, Contents> contents;
  // The stream that began the capture, and those that joined it through an event.
  std::vector<cudaStream_t> streams;
};

namespace kw_cpu {
namespace {

thread_local cudaGraph_t capturing;

void run_graph(const CUgraph_st& graph) {
  std::set<cudaGraphNode_t> started;
  const std::function<void(cudaGraphNode_t)> run = [&](cudaGraphNode_t node) {
    if (!started.insert(node).second) return;
    for (const cudaGraphNode_t earlier : graph.contents.at(node).after) run(earlier);
    for (Work* work : graph.contents.at(node).work) work->run();
  };
  for (const cudaGraphNode_t node : graph.nodes) run(node);
}

// The graph that each node was made in.
std::map<cudaGraphNode_t, cudaGraph_t>& homes = forever<std::map<cudaGraphNode_t, cudaGraph_t>>();
std::mutex& homes_mutex = forever<std::mutex>();

cudaGraph_t& home_of(cudaGraphNode_t node) {
  const Lock held(homes_mutex);
  return homes[node];
}

}  // namespace

bool is_capturing(cudaStream_t stream) {
  return capturing && std::count(capturing->streams.begin(), capturing->streams.end(), stream);
}

void join_capture(cudaStream_t stream) {
  if (capturing) capturing->streams.push_back(stream);
}

void capture(Work* work) {
  const size_t earlier = !capturing->nodes.empty();
  cudaGraphNode_t last = earlier ? capturing->nodes.back() : nullptr, node;
  cudaGraphAddEmptyNode(&node, capturing, &last, earlier);
  capturing->contents[node].work = {work};
}

cudaError_t set_node(cudaGraph_t graph, cudaGraphNode_t node,
                     cudaError_t (*issue)(const void*, cudaStream_t), const void* state) {
  if (!graph) graph = home_of(node);
  if (!graph || !graph->contents.count(node)) return set_error(cudaErrorInvalidValue);
  CUgraph_st taken{{}, {}, {cudaStreamPerThread}};
  const cudaGraph_t outer = std::exchange(capturing, &taken);
  const cudaError_t error = issue(state, cudaStreamPerThread);
  capturing = outer;
  if (error) return error;
  graph->contents[node].work.clear();
  for (const cudaGraphNode_t part : taken.nodes)
    graph->contents[node].work.push_back(taken.contents[part].work[0]);
  return cudaSuccess;
}

bool update_graph(cudaGraphExec_t ready, cudaGraph_t graph) {
  if (ready->nodes.size() != graph->nodes.size()) return false;
  for (size_t i = 0; i < graph->nodes.size(); ++i)
    ready->contents[ready->nodes[i]].work = graph->contents[graph->nodes[i]].work;
  return true;
}

}  // namespace kw_cpu

using namespace kw_cpu;

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  if (!stream || capturing) return set_error(cudaErrorStreamCaptureUnsupported);
  capturing = new CUgraph_st{{}, {}, {stream}};
  return status();
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* state) {
  *state = cudaStreamCaptureStatus(is_capturing(stream));
  return status();
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* state,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t** last, size_t* count) {
  const bool has_nodes = is_capturing(stream) && !capturing->nodes.empty();
  if (id) *id = uintptr_t(capturing);
  if (graph) *graph = capturing;
  if (last) *last = has_nodes ? &capturing->nodes.back() : nullptr;
  if (count) *count = has_nodes;
  return cudaStreamIsCapturing(stream, state);
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (!is_capturing(stream)) return set_error(cudaErrorInvalidValue);
  *graph = std::exchange(capturing, nullptr);
  return status();
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned) {
  return *graph = new CUgraph_st, status();
}

cudaError_t cudaGraphClone(cudaGraph_t* clone, cudaGraph_t graph) {
  if (!graph) return set_error(cudaErrorInvalidValue);
  return *clone = new CUgraph_st(*graph), status();
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                  const cudaGraphNode_t* after, size_t count) {
  const vector<cudaGraphNode_t> earlier(after, after + count);
  for (const cudaGraphNode_t one : earlier) {
    if (!graph->contents.count(one)) return set_error(cudaErrorInvalidValue);
  }
  graph->nodes.push_back(*node = new CUgraphNode_st);
  graph->contents[*node].after = earlier;
  home_of(*node) = graph;
  return status();
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t* from,
                                     const cudaGraphNode_t* to, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (!graph->contents.count(from[i]) || !graph->contents.count(to[i]))
      return set_error(cudaErrorInvalidValue);
    graph->contents[to[i]].after.push_back(from[i]);
  }
  return status();
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count) {
  *count = nodes ? std::min(*count, graph->nodes.size()) : graph->nodes.size();
  if (nodes) std::copy_n(graph->nodes.begin(), *count, nodes);
  return status();
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  if (!graph) return set_error(cudaErrorInvalidValue);
  return enqueue(stream, [copy = *graph] { run_graph(copy); });
}
