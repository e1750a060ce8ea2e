// Linked with a user's host launcher. The linker's --wrap sends the runtime's calls through here,
// so that launches can be watched, and so that the timer learns what a CUDA graph could not hold.
#pragma once
#include <cuda_runtime.h>
#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#define KW_EXPORT extern "C" __attribute__((visibility("default")))

namespace kw_host {

// In the order of HABITS in launcher.ts.
enum Habit { WAITS = 1, ALLOCATES = 2, COPIES = 4, OWN_STREAMS = 8 };

inline int habits;
inline bool skips_waits;
inline void (*observer)(int after, const char* kernel, const unsigned* geometry);

template <class R, class... A, size_t... I>
void call_with(R (*function)(A...), void** table, std::index_sequence<I...>) {
  function(*static_cast<std::remove_reference_t<A>*>(table[I])...);
}
template <class R, class... A>
void call_with(R (*function)(A...), void** table) {
  call_with(function, table, std::index_sequence_for<A...>());
}

// `function` is a host stub's address, or from CUDA 13 a cudaKernel_t. The runtime names both.
template <class F>
cudaError_t watched(const void* function, dim3 grid, dim3 block, size_t shared_bytes, F launch) {
  if (!observer) return launch();
  const char* symbol = "a kernel";
  if (cudaPeekAtLastError() == cudaSuccess && cudaFuncGetName(&symbol, function) != cudaSuccess)
    cudaGetLastError();
  char* plain =
      strncmp(symbol, "_Z", 2) ? nullptr : abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr);
  const unsigned geometry[] = {
      grid.x, grid.y, grid.z, block.x, block.y, block.z, unsigned(shared_bytes)};
  cudaDeviceSynchronize();
  observer(0, plain ? plain : symbol, geometry);
  const cudaError_t error = launch();
  if (!error && !cudaDeviceSynchronize()) observer(1, plain ? plain : symbol, geometry);
  free(plain);
  return error;
}

}  // namespace kw_host

// These functions take only integers and pointers, so eight words carry any of their arguments.
#define KW_WORDS size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g, size_t h
#define KW_WRAP(NAME, BEFORE)                     \
  extern "C" int __real_##NAME(KW_WORDS);         \
  extern "C" int __wrap_##NAME(KW_WORDS) {        \
    BEFORE;                                       \
    return __real_##NAME(a, b, c, d, e, f, g, h); \
  }
#define KW_HABIT(NAME, HABIT) KW_WRAP(NAME, kw_host::habits |= kw_host::HABIT)
#define KW_WAIT(NAME)                               \
  KW_WRAP(NAME, if (kw_host::skips_waits) return 0; \
          kw_host::habits |= kw_host::observer ? 0 : kw_host::WAITS)
#define KW_LAUNCH(NAME)                                                                           \
  extern "C" cudaError_t __real_##NAME(const void*, dim3, dim3, void**, size_t, cudaStream_t);    \
  extern "C" cudaError_t __wrap_##NAME(const void* function, dim3 grid, dim3 block, void** table, \
                                       size_t bytes, cudaStream_t stream) {                       \
    if (stream == cudaStreamLegacy) kw_host::habits |= kw_host::OWN_STREAMS;                      \
    return kw_host::watched(function, grid, block, bytes, [&] {                                   \
      return __real_##NAME(function, grid, block, table, bytes, stream);                          \
    });                                                                                           \
  }

KW_WAIT(cudaDeviceSynchronize)
KW_WAIT(cudaStreamSynchronize_ptsz)
KW_HABIT(cudaMalloc, ALLOCATES)
KW_HABIT(cudaMallocManaged, ALLOCATES)
KW_HABIT(cudaMallocPitch, ALLOCATES)
KW_HABIT(cudaMallocHost, ALLOCATES)
KW_HABIT(cudaHostAlloc, ALLOCATES)
KW_HABIT(cudaMallocArray, ALLOCATES)
KW_HABIT(cudaFree, ALLOCATES)
KW_HABIT(cudaMallocAsync_ptsz, ALLOCATES)
KW_HABIT(cudaCreateTextureObject, ALLOCATES)
KW_HABIT(cudaMemcpy_ptds, COPIES)
KW_HABIT(cudaMemcpy2D_ptds, COPIES)
KW_HABIT(cudaMemset_ptds, COPIES)
KW_HABIT(cudaMemcpyToSymbol_ptds, COPIES)
KW_HABIT(cudaMemcpyFromSymbol_ptds, COPIES)
KW_HABIT(cudaMemcpyToSymbolAsync_ptsz, COPIES)
KW_HABIT(cudaMemcpyFromSymbolAsync_ptsz, COPIES)
KW_WRAP(cudaMemcpyAsync_ptsz,
        if (int(d) != cudaMemcpyDeviceToDevice) kw_host::habits |= kw_host::COPIES)
KW_HABIT(cudaStreamCreate, OWN_STREAMS)
KW_HABIT(cudaStreamCreateWithFlags, OWN_STREAMS)
KW_HABIT(cudaEventRecord_ptsz, OWN_STREAMS)
KW_HABIT(cudaEventSynchronize, OWN_STREAMS)
KW_LAUNCH(cudaLaunchKernel_ptsz)
KW_LAUNCH(cudaLaunchCooperativeKernel_ptsz)
#if CUDART_VERSION >= 13000
KW_LAUNCH(__cudaLaunchKernel_ptsz)
#endif

KW_EXPORT int kw_observe(decltype(kw_host::observer) observer) {
  return kw_host::observer = observer, 0;
}

// Gives the runtime's last error, with its text, and in *habits what the call did beside launching.
KW_EXPORT int kw_enter(void (*entry)(void**), void** table, int device, int skips_waits,
                       int* habits, const char** text) {
  cudaSetDevice(device);
  kw_host::habits = 0;
  kw_host::skips_waits = skips_waits;
  entry(table);
  *habits = kw_host::habits;
  const cudaError_t error = cudaGetLastError();
  *text = cudaGetErrorString(error);
  return error;
}
