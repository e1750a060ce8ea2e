// CUB's iterators, allocator, and helpers for one thread.
#pragma once

namespace cub {

template <class T, class = ptrdiff_t>
using CountingInputIterator = thrust::counting_iterator<T>;
template <class T, class = ptrdiff_t>
using ConstantInputIterator = thrust::constant_iterator<T>;
template <class = ptrdiff_t>
using DiscardOutputIterator = thrust::discard_iterator<>;

template <class T, class F, class It, class Offset = ptrdiff_t>
struct TransformInputIterator
    : thrust::kw_iterator<TransformInputIterator<T, F, It, Offset>, T, T, It> {
  mutable F function;
  TransformInputIterator(It from, F function)
      : TransformInputIterator::kw_iterator{from}, function(function) {}
  T operator*() const { return function(*this->at); }
};

template <class It, class Offset = ptrdiff_t,
          class Pair = KeyValuePair<Offset, typename std::iterator_traits<It>::value_type>>
struct ArgIndexInputIterator
    : thrust::kw_iterator<ArgIndexInputIterator<It, Offset, Pair>, Pair, Pair, Offset> {
  It values;
  ArgIndexInputIterator(It values, Offset first = 0) : values(values) { this->at = first; }
  Pair operator*() const { return {this->at, values[this->at]}; }
};

// It caches nothing, so a use after DeviceFree shows.
struct CachingDeviceAllocator {
  template <class... A>
  explicit CachingDeviceAllocator(A...) {}
  cudaError_t DeviceAllocate(void** pointer, size_t bytes, cudaStream_t = nullptr) {
    return cudaMalloc(pointer, bytes);
  }
  cudaError_t DeviceAllocate(int, void** pointer, size_t bytes, cudaStream_t = nullptr) {
    return cudaMalloc(pointer, bytes);
  }
  cudaError_t DeviceFree(void* pointer) { return cudaFree(pointer); }
  cudaError_t DeviceFree(int, void* pointer) { return cudaFree(pointer); }
  cudaError_t FreeAllCached() { return kw_cpu::status(); }
  cudaError_t SetMaxCachedBytes(size_t) { return kw_cpu::status(); }
};

template <int N>
struct Log2 {
  static constexpr int VALUE = N <= 1 ? 0 : 32 - __builtin_clz(N - 1);
};
template <int N>
struct PowerOfTwo {
  static constexpr bool VALUE = (N & (N - 1)) == 0;
};
template <int N>
struct Int2Type {
  static constexpr int VALUE = N;
};
template <class A, class B>
constexpr A DivideAndRoundUp(A a, B b) {
  return (a + b - 1) / b;
}
template <class T>
struct CastOp {
  template <class V>
  T operator()(V value) const {
    return T(value);
  }
};
template <class T>
struct Uninitialized {
  alignas(T) char storage[sizeof(T)];
  T& Alias() { return reinterpret_cast<T&>(*this); }
};

enum CacheLoadModifier {
  LOAD_DEFAULT,
  LOAD_CA,
  LOAD_CG,
  LOAD_CS,
  LOAD_CV,
  LOAD_LDG,
  LOAD_VOLATILE
};
enum CacheStoreModifier { STORE_DEFAULT, STORE_WB, STORE_CG, STORE_CS, STORE_WT, STORE_VOLATILE };
template <CacheLoadModifier HOW, class T>
KW_THIN T ThreadLoad(const T* from) {
  if constexpr ((HOW == LOAD_VOLATILE || HOW == LOAD_CV) && std::is_scalar_v<T>)
    return *static_cast<const volatile T*>(from);
  else
    return *from;
}
template <CacheStoreModifier HOW, class T>
KW_THIN void ThreadStore(T* to, kw_cpu::Same<T> value) {
  if constexpr (HOW == STORE_VOLATILE && std::is_scalar_v<T>)
    *static_cast<volatile T*>(to) = value;
  else
    *to = value;
}

}  // namespace cub
