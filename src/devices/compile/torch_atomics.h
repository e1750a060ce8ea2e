// Stands in for PyTorch's atomics on the types for which CUDA has none.
#pragma once
#include "torch.h"

namespace c10 {

template <int BYTES>
struct KwWord {
  using Type = unsigned;
};
template <>
struct KwWord<8> {
  using Type = unsigned long long;
};

// Swaps the whole word that holds the value, until no other thread has come between.
template <class T, class Change>
__device__ T kw_update(T* at, Change change) {
  using Word = typename KwWord<sizeof(T)>::Type;
  const size_t skipped = size_t(at) % sizeof(Word);
  Word* const word = (Word*)((char*)at - skipped);
  for (Word seen = *(volatile Word*)word;;) {
    Word wanted = seen;
    T old;
    memcpy(&old, (char*)&wanted + skipped, sizeof(T));
    const T value = change(old);
    memcpy((char*)&wanted + skipped, &value, sizeof(T));
    const Word found = atomicCAS(word, seen, wanted);
    if (found == seen) return old;
    seen = found;
  }
}

}  // namespace c10

#define KW_ADD(T)                                              \
  __device__ inline void atomicAdd(T* to, T value) {           \
    c10::kw_update(to, [=](T old) { return T(old + value); }); \
  }                                                            \
  __device__ inline void gpuAtomicAdd(T* to, T value) { atomicAdd(to, value); }
KW_ADD(bool)
KW_ADD(int8_t)
KW_ADD(uint8_t)
KW_ADD(int16_t)
#undef KW_ADD
__device__ inline void atomicAdd(int64_t* to, int64_t value) {
  atomicAdd((unsigned long long*)to, (unsigned long long)value);
}
__device__ inline void gpuAtomicAdd(int64_t* to, int64_t value) { atomicAdd(to, value); }

#define KW_ATOMIC(NAME, RESULT)                                                 \
  template <class T, class V>                                                   \
  __device__ T NAME(T* to, V given) {                                           \
    return c10::kw_update(to, [value = T(given)](T old) { return T(RESULT); }); \
  }
KW_ATOMIC(gpuAtomicMul, old* value)
KW_ATOMIC(gpuAtomicMax, old < value || value != value ? value : old)
KW_ATOMIC(gpuAtomicMin, old > value || value != value ? value : old)
#undef KW_ATOMIC

namespace at::native {

template <class T, class Index, class V>
__device__ void fastAtomicAdd(T* tensor, Index index, Index, V value, bool) {
  gpuAtomicAdd(tensor + index, T(value));
}

}  // namespace at::native
