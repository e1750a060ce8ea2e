// The kinds of a graph's nodes. Each is the call that would do the same in a stream.
#pragma once

struct cudaKernelNodeParams {
  void* func;
  dim3 gridDim, blockDim;
  unsigned sharedMemBytes;
  void **kernelParams, **extra;
};
struct cudaMemsetParams {
  void* dst;
  size_t pitch;
  unsigned value, elementSize;
  size_t width, height;
};
struct cudaHostNodeParams {
  cudaHostFn_t fn;
  void* userData;
};
enum cudaMemAllocationType { cudaMemAllocationTypeInvalid, cudaMemAllocationTypePinned };
struct cudaMemAllocNodeParams {
  struct {
    cudaMemAllocationType allocType;
    cudaMemLocation location;
  } poolProps;
  size_t bytesize;
  void* dptr;
};
enum cudaGraphExecUpdateResult {
  cudaGraphExecUpdateSuccess,
  cudaGraphExecUpdateError,
  cudaGraphExecUpdateErrorTopologyChanged
};
struct cudaGraphExecUpdateResultInfo {
  cudaGraphExecUpdateResult result;
  cudaGraphNode_t errorNode, errorFromNode;
};
enum cudaGraphMemAttributeType {
  cudaGraphMemAttrUsedMemCurrent,
  cudaGraphMemAttrUsedMemHigh,
  cudaGraphMemAttrReservedMemCurrent,
  cudaGraphMemAttrReservedMemHigh
};
constexpr unsigned cudaStreamAddCaptureDependencies = 0, cudaStreamSetCaptureDependencies = 1,
                   cudaGraphInstantiateFlagAutoFreeOnLaunch = 1;

namespace kw_cpu {

inline cudaError_t issue(cudaStream_t stream, const cudaKernelNodeParams* p) {
  return cudaLaunchKernel(p->func, p->gridDim, p->blockDim, p->kernelParams, p->sharedMemBytes,
                          stream);
}
inline cudaError_t issue(cudaStream_t stream, const cudaMemcpy3DParms* p) {
  return cudaMemcpy3DAsync(p, stream);
}
inline cudaError_t issue(cudaStream_t stream, void* to, const void* from, size_t bytes,
                         cudaMemcpyKind kind) {
  return cudaMemcpyAsync(to, from, bytes, kind, stream);
}
inline cudaError_t issue(cudaStream_t stream, const cudaHostNodeParams* p) {
  return cudaLaunchHostFunc(stream, p->fn, p->userData);
}
inline cudaError_t issue(cudaStream_t stream, cudaGraph_t child) {
  return cudaGraphLaunch(child, stream);
}
template <class P>
cudaError_t issue(cudaStream_t stream, cudaError_t (*call)(P, cudaStream_t), void* start) {
  return call(start, stream);
}
// An element may be wider than the byte that cudaMemset takes, so its bytes are set in turn.
inline cudaError_t issue(cudaStream_t stream, const cudaMemsetParams* p) {
  for (size_t row = 0; row < p->height; ++row) {
    for (unsigned byte = 0; byte < p->elementSize; ++byte) {
      char* first = static_cast<char*>(p->dst) + row * p->pitch + byte;
      if (cudaError_t error =
              cudaMemset2DAsync(first, p->elementSize, p->value >> 8 * byte, 1, p->width, stream))
        return error;
    }
  }
  return cudaSuccess;
}

template <class... A>
cudaError_t fill_node(cudaGraph_t graph, cudaGraphNode_t node, A... what) {
  const auto work = [=](cudaStream_t stream) { return issue(stream, what...); };
  const auto call = [](const void* own, cudaStream_t stream) {
    return (*static_cast<decltype(work)*>(own))(stream);
  };
  return set_node(graph, node, call, &work);
}

template <class... A>
cudaError_t add_node(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* after,
                     size_t count, A... what) {
  const cudaError_t error = cudaGraphAddEmptyNode(node, graph, after, count);
  return error ? error : fill_node(graph, *node, what...);
}

}  // namespace kw_cpu

#define KW_NODE(KIND, FORM)                                                               \
  template <class... A>                                                                   \
  cudaError_t cudaGraphAdd##KIND##Node##FORM(cudaGraphNode_t* node, cudaGraph_t graph,    \
                                             const cudaGraphNode_t* after, size_t count,  \
                                             A... what) {                                 \
    return kw_cpu::add_node(node, graph, after, count, what...);                          \
  }                                                                                       \
  template <class... A>                                                                   \
  cudaError_t cudaGraph##KIND##NodeSetParams##FORM(cudaGraphNode_t node, A... what) {     \
    return kw_cpu::fill_node(nullptr, node, what...);                                     \
  }                                                                                       \
  template <class... A>                                                                   \
  cudaError_t cudaGraphExec##KIND##NodeSetParams##FORM(cudaGraphExec_t ready,             \
                                                       cudaGraphNode_t node, A... what) { \
    return kw_cpu::fill_node(ready, node, what...);                                       \
  }
KW_NODE(Kernel, )
KW_NODE(Memcpy, )
KW_NODE(Memcpy, 1D)
KW_NODE(Memset, )
KW_NODE(Host, )
KW_NODE(ChildGraph, )
#undef KW_NODE

inline cudaError_t cudaGraphAddMemAllocNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                            const cudaGraphNode_t* after, size_t count,
                                            cudaMemAllocNodeParams* p) {
  const cudaError_t error = cudaMalloc(&p->dptr, p->bytesize);
  return error ? error
               : kw_cpu::add_node(node, graph, after, count, kw_cpu::allocate_on_each_launch,
                                  p->dptr);
}
inline cudaError_t cudaGraphAddMemFreeNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                           const cudaGraphNode_t* after, size_t count,
                                           void* start) {
  return kw_cpu::add_node(node, graph, after, count, cudaFreeAsync, start);
}
// Graphs have no pool of their own here.
inline cudaError_t cudaDeviceGetGraphMemAttribute(int, cudaGraphMemAttributeType, void* bytes) {
  return *static_cast<unsigned long long*>(bytes) = 0, kw_cpu::status();
}

template <class... A>
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, A...) {
  return cudaGraphClone(ready, graph);
}
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* ready, cudaGraph_t graph,
                                                 unsigned long long = 0) {
  return cudaGraphClone(ready, graph);
}
inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t ready, cudaGraph_t graph, cudaGraphNode_t*,
                                       cudaGraphExecUpdateResult* result) {
  const bool same = kw_cpu::update_graph(ready, graph);
  *result = same ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorTopologyChanged;
  return same ? cudaSuccess : cudaErrorGraphExecUpdateFailure;
}
inline cudaError_t cudaGraphExecUpdate(cudaGraphExec_t ready, cudaGraph_t graph,
                                       cudaGraphExecUpdateResultInfo* info) {
  return cudaGraphExecUpdate(ready, graph, nullptr, &info->result);
}
