// Atomics and fences. They are overloads, as in CUDA, so that programs can add their own beside
// them.
#pragma once

namespace kw_cpu {

template <size_t BYTES>
using Word = std::conditional_t<
    BYTES == 1, u8, std::conditional_t<BYTES == 2, u16, std::conditional_t<BYTES == 4, u32, u64>>>;
template <class T>
inline u64 to_word(T value) {
  return bits_as<Word<sizeof(T)>>(value);
}
template <class T>
inline T from_word(u64 word) {
  return bits_as<T>(Word<sizeof(T)>(word));
}

#define KW_CHANGE(NAME, RESULT)                                     \
  template <class T>                                                \
  u64 NAME(u64 old_word, u64 a_word, u64 b_word) {                  \
    const T old = from_word<T>(old_word), a = from_word<T>(a_word); \
    return to_word<T>(RESULT);                                      \
  }
KW_CHANGE(keeping, old)
KW_CHANGE(adding, old + a)
KW_CHANGE(subtracting, old - a)
KW_CHANGE(exchanging, a)
KW_CHANGE(minimising, a < old ? a : old)
KW_CHANGE(maximising, old < a ? a : old)
KW_CHANGE(anding, old& a)
KW_CHANGE(oring, old | a)
KW_CHANGE(xoring, old ^ a)
KW_CHANGE(incrementing, old >= a ? 0 : old + 1)
KW_CHANGE(decrementing, old == 0 || old > a ? a : old - 1)
KW_CHANGE(swapping, old_word == a_word ? from_word<T>(b_word) : old)
#undef KW_CHANGE

template <class T>
KW_THIN T atomically(const volatile T* address, Change change, unsigned ordering, Same<T> a = {},
                     Same<T> b = {}) {
  return from_word<T>(atomic(address, sizeof(T), change, to_word(a), to_word(b), ordering));
}

}  // namespace kw_cpu

#define KW_SCOPED(NAME, T, CHANGE, ORDERING)                                        \
  KW_THIN T NAME(T* address, T value) {                                             \
    return kw_cpu::atomically(address, kw_cpu::CHANGE<T>, kw_cpu::ORDERING, value); \
  }
#define KW_ATOMIC(NAME, ...)   \
  KW_SCOPED(NAME, __VA_ARGS__) \
  KW_SCOPED(NAME##_block, __VA_ARGS__) KW_SCOPED(NAME##_system, __VA_ARGS__)
#define KW_SWAP(NAME, T)                                                                    \
  KW_THIN T NAME(T* address, T expected, T value) {                                         \
    return kw_cpu::atomically(address, kw_cpu::swapping<T>, kw_cpu::OFTEN_PEEKED, expected, \
                              value);                                                       \
  }
#define KW_ORDERED(T)                               \
  KW_ATOMIC(atomicMin, T, minimising, OFTEN_PEEKED) \
  KW_ATOMIC(atomicMax, T, maximising, OFTEN_PEEKED) \
  KW_ATOMIC(atomicAnd, T, anding, RELAXED)          \
  KW_ATOMIC(atomicOr, T, oring, RELAXED)            \
  KW_ATOMIC(atomicXor, T, xoring, RELAXED)
#define KW_INTEGER(T)                               \
  KW_ORDERED(T)                                     \
  KW_ATOMIC(atomicAdd, T, adding, RELAXED)          \
  KW_ATOMIC(atomicExch, T, exchanging, ONLY_WRITES) \
  KW_SWAP(atomicCAS, T)                             \
  KW_SWAP(atomicCAS_block, T)                       \
  KW_SWAP(atomicCAS_system, T)
KW_INTEGER(int)
KW_INTEGER(unsigned)
KW_INTEGER(unsigned long long)
KW_ORDERED(long long)
KW_SWAP(atomicCAS, unsigned short)
KW_ATOMIC(atomicSub, int, subtracting, RELAXED)
KW_ATOMIC(atomicSub, unsigned, subtracting, RELAXED)
KW_ATOMIC(atomicInc, unsigned, incrementing, RELAXED)
KW_ATOMIC(atomicDec, unsigned, decrementing, RELAXED)
KW_ATOMIC(atomicAdd, float, adding, RELAXED)
KW_ATOMIC(atomicAdd, double, adding, RELAXED)
KW_ATOMIC(atomicExch, float, exchanging, ONLY_WRITES)
#undef KW_SCOPED
#undef KW_ATOMIC
#undef KW_SWAP
#undef KW_ORDERED
#undef KW_INTEGER

#if KW_CAPABILITY >= 90
KW_THIN float2 atomicAdd(float2* to, float2 v) {
  return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y)};
}
KW_THIN float4 atomicAdd(float4* to, float4 v) {
  return {atomicAdd(&to->x, v.x), atomicAdd(&to->y, v.y), atomicAdd(&to->z, v.z),
          atomicAdd(&to->w, v.w)};
}
#endif

// nvcc's built-in atomics, which take an order and a scope.
enum {
  __NV_ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST
};
enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};
#define KW_ORDER int order, int = 0
#define KW_RELEASES (order >= __NV_ATOMIC_RELEASE ? kw_cpu::RELEASE : kw_cpu::RELAXED)
#define KW_BUILT_IN_ATOMIC(NAME, CHANGE, ORDERING)                                                \
  template <class T>                                                                              \
  KW_THIN T __nv_atomic_##NAME(T* address, kw_cpu::Same<T> value, KW_ORDER) {                     \
    return kw_cpu::atomically(address, kw_cpu::CHANGE<T>, kw_cpu::ORDERING | KW_RELEASES, value); \
  }
#define KW_UPDATE(NAME, ...) \
  KW_BUILT_IN_ATOMIC(NAME, __VA_ARGS__) KW_BUILT_IN_ATOMIC(fetch_##NAME, __VA_ARGS__)
KW_UPDATE(add, adding, RELAXED)
KW_UPDATE(sub, subtracting, RELAXED)
KW_UPDATE(min, minimising, OFTEN_PEEKED)
KW_UPDATE(max, maximising, OFTEN_PEEKED)
KW_UPDATE(and, anding, RELAXED)
KW_UPDATE(or, oring, RELAXED)
KW_UPDATE(xor, xoring, RELAXED)
KW_BUILT_IN_ATOMIC(exchange_n, exchanging, ONLY_WRITES)
KW_BUILT_IN_ATOMIC(store_n, exchanging, ONLY_WRITES)
template <class T>
KW_THIN T __nv_atomic_load_n(const T* address, KW_ORDER) {
  return kw_cpu::atomically(address, kw_cpu::keeping<T>, kw_cpu::ONLY_READS);
}
template <class T>
KW_THIN bool __nv_atomic_compare_exchange_n(T* address, T* expected, kw_cpu::Same<T> value, bool,
                                            int order, int, int = 0) {
  const T guess = *expected;
  *expected = kw_cpu::atomically(address, kw_cpu::swapping<T>, kw_cpu::OFTEN_PEEKED | KW_RELEASES,
                                 guess, value);
  return *expected == guess;
}
inline void __nv_atomic_thread_fence(KW_ORDER) { kw_cpu::fence(); }
#undef KW_ORDER
#undef KW_RELEASES
#undef KW_BUILT_IN_ATOMIC
#undef KW_UPDATE

inline void __threadfence() { kw_cpu::fence(); }
inline void __threadfence_block() { kw_cpu::fence(); }
inline void __threadfence_system() { kw_cpu::fence(); }
