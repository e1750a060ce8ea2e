// The kernels of each instantiated graph. They are read when it is made, since a program may
// destroy the graph that it came from.
#pragma once
#include <map>
#include <mutex>

#include "kernels.h"

namespace kw_wire {

struct GraphKernel {
  Handle node;
  string name;
  vector<string> parameters;
};

class Graphs {
  std::mutex lock;
  std::map<Handle, vector<GraphKernel>> instances;

  static GraphKernel kernel_of(Handle node, const KernelNode& given) {
    const Handle kernel = given.function ? given.function : given.kernel;
    const char* symbol = nullptr;
    if (cu("cuFuncGetName", &symbol, kernel) != 0) cu("cuKernelGetName", &symbol, kernel);
    return {node, name_of(symbol), parameters_of({kernel, {}, given.arguments, given.extra})};
  }

  // False where it cannot see them all.
  static bool collect(Handle graph, vector<GraphKernel>& kernels) {
    size_t count = 0;
    if (cu("cuGraphGetNodes", graph, static_cast<Handle*>(nullptr), &count) != 0) return false;
    vector<Handle> nodes(count);
    if (count && cu("cuGraphGetNodes", graph, nodes.data(), &count) != 0) return false;
    for (const Handle node : nodes) {
      int type = 0;
      if (cu("cuGraphNodeGetType", node, &type) != 0 || type == CONDITIONAL_NODE) return false;
      if (type == KERNEL_NODE) {
        KernelNode given{};
        if (cu("cuGraphKernelNodeGetParams_v2", node, &given) != 0) return false;
        kernels.push_back(kernel_of(node, given));
      } else if (type == CHILD_NODE) {
        Handle child = nullptr;
        if (cu("cuGraphChildGraphNodeGetGraph", node, &child) != 0 || !collect(child, kernels))
          return false;
      }
    }
    return true;
  }

  void read(Handle instance, Handle graph) {
    vector<GraphKernel> kernels;
    if (!collect(graph, kernels)) kernels.clear();
    instances[instance] = kernels;
  }

  bool replace(const GraphUpdate& update) {
    for (GraphKernel& own : instances[update.instance])
      if (own.node == update.graph_or_node) return own = kernel_of(own.node, *update.node), true;
    return false;
  }

 public:
  static constexpr uint32_t CALLS[] = {
      INSTANTIATE_V1,         INSTANTIATE,     INSTANTIATE_WITH_FLAGS, INSTANTIATE_WITH_PARAMETERS,
      INSTANTIATE_PER_THREAD, UPDATE_GRAPH_V1, UPDATE_GRAPH,           SET_KERNEL_NODE_V1,
      SET_KERNEL_NODE,        SET_CHILD_GRAPH, SET_ANY_NODE,           DESTROY_GRAPH};

  // After one of CALLS has succeeded. A change that is not followed makes the graph unknown.
  void note(uint32_t id, const void* parameters) {
    const std::lock_guard held(lock);
    const auto* made = static_cast<const Instantiation*>(parameters);
    const auto* update = static_cast<const GraphUpdate*>(parameters);
    switch (id) {
      case INSTANTIATE_V1:
      case INSTANTIATE:
      case INSTANTIATE_WITH_FLAGS:
      case INSTANTIATE_WITH_PARAMETERS:
      case INSTANTIATE_PER_THREAD: return read(*made->instance, made->graph);
      case UPDATE_GRAPH_V1:
      case UPDATE_GRAPH: return read(update->instance, update->graph_or_node);
      default:
        if (id != SET_KERNEL_NODE || !replace(*update)) instances.erase(update->instance);
    }
  }

  // None where the graph is unknown.
  vector<GraphKernel> kernels_of(Handle instance) {
    const std::lock_guard held(lock);
    const auto found = instances.find(instance);
    return found == instances.end() ? vector<GraphKernel>{} : found->second;
  }
};

}  // namespace kw_wire
