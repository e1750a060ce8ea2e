// Included ahead of a kernel's source, so that the compiler itself describes each kernel's
// parameters as constant data. probe.ts reads the result. No standard headers: NVRTC has none.
#pragma once

struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_bfloat162;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct CUstream_st;
namespace c10 {
struct Half;
struct BFloat16;
}  // namespace c10
namespace kw {
struct f16;
struct bf16;
struct e4m3;
struct tf32;
}  // namespace kw

// The description is read from a shared library where there is one, and else from the PTX.
#if defined(KW_CPU) && defined(_WIN32)
#define KW_KEEP __attribute__((used, dllexport))
#elif defined(KW_CPU) || defined(KW_LAUNCHER)
#define KW_KEEP __attribute__((used, visibility("default")))
#else
#define KW_KEEP __device__ __attribute__((used))
#endif

namespace kw_probe {

enum Kind : unsigned { OPAQUE, SCALAR, BOOLEAN, POINTER, CONST_POINTER, STREAM };

// `dtype` is the scalar's or the pointee's code in core/dtypes.ts, or 0 for any other type.
struct Slot {
  unsigned kind, dtype, bytes, alignment, offset;
};

template <class T, bool = __is_enum(T)>
struct Code {
  static constexpr unsigned dtype = 0;
};
template <class T>
struct Code<T, true> : Code<__underlying_type(T)> {};
#define KW_CODE(TYPE, DTYPE)                 \
  template <>                                \
  struct Code<TYPE, false> {                 \
    static constexpr unsigned dtype = DTYPE; \
  };
KW_CODE(double, 1)
KW_CODE(float, 2)
KW_CODE(kw::tf32, 2)
KW_CODE(__half, 3)
KW_CODE(kw::f16, 3)
KW_CODE(__nv_bfloat16, 4)
KW_CODE(kw::bf16, 4)
KW_CODE(c10::Half, 3)
KW_CODE(c10::BFloat16, 4)
KW_CODE(__nv_fp8_e4m3, 5)
KW_CODE(kw::e4m3, 5)
KW_CODE(__nv_fp8_e5m2, 14)
KW_CODE(bool, 15)
KW_CODE(char, 6)
KW_CODE(signed char, 6)
KW_CODE(unsigned char, 7)
KW_CODE(short, 8)
KW_CODE(unsigned short, 9)
KW_CODE(int, 10)
KW_CODE(unsigned, 11)
KW_CODE(long, sizeof(long) == 8 ? 12 : 10)
KW_CODE(unsigned long, sizeof(long) == 8 ? 13 : 11)
KW_CODE(long long, 12)
KW_CODE(unsigned long long, 13)
#undef KW_CODE

// A pointer to a float vector points at its elements. Integer vectors serve as raw bytes.
template <class T>
struct Pointee : Code<T> {};
template <class T>
struct Pointee<volatile T> : Pointee<T> {};
template <>
struct Pointee<float2> : Code<float> {};
template <>
struct Pointee<float4> : Code<float> {};
template <>
struct Pointee<__half2> : Code<__half> {};
template <>
struct Pointee<__nv_bfloat162> : Code<__nv_bfloat16> {};

template <unsigned KIND, unsigned DTYPE, class T>
struct Described {
  static constexpr unsigned kind = KIND, dtype = DTYPE, bytes = sizeof(T), alignment = alignof(T);
};
template <class T>
struct Of : Described<Code<T>::dtype ? SCALAR : OPAQUE, Code<T>::dtype, T> {};
template <>
struct Of<bool> : Described<BOOLEAN, 0, bool> {};
template <class T>
struct Of<T*> : Described<POINTER, Pointee<T>::dtype, T*> {};
template <>
struct Of<CUstream_st*> : Described<STREAM, 0, void*> {};
template <class T>
struct Of<const T*> : Described<CONST_POINTER, Pointee<T>::dtype, T*> {};
template <class T>
struct Of<T* __restrict__> : Of<T*> {};
template <class T>
struct Of<const T> : Of<T> {};
template <class T>
struct Of<T&> : Of<T> {};

#define KW_SLOT(OFFSET, ...)                                          \
  {kw_probe::Of<__VA_ARGS__>::kind, kw_probe::Of<__VA_ARGS__>::dtype, \
   kw_probe::Of<__VA_ARGS__>::bytes, kw_probe::Of<__VA_ARGS__>::alignment, OFFSET}

#ifdef __CUDACC_RTC__
#define KW_OFFSET(TYPE, MEMBER) __INTADDR__(&(((TYPE*)0)->MEMBER))
#else
#define KW_OFFSET(TYPE, MEMBER) __builtin_offsetof(TYPE, MEMBER)
#endif

// The parameter that argument I is for. A launcher's stream has no argument.
template <int I, class... A>
struct Nth {
  using Type = void;
};
template <class T, class... A>
struct Nth<0, T, A...> {
  using Type = T;
};
template <class T, class... A>
struct Nth<0, T&, A...> {
  using Type = T;
};
template <class... A>
struct Nth<0, CUstream_st*, A...> : Nth<0, A...> {};
template <int I, class T, class... A>
struct Nth<I, T, A...> : Nth<I - (Of<T>::kind != STREAM), A...> {};

template <int COUNT>
struct Table {
  unsigned count;
  Slot slots[COUNT + 1];
};

template <class F>
struct Kernel;
template <class R, class... A>
struct Kernel<R (*)(A...)> {
  template <int I>
  using Parameter = typename Nth<I, A...>::Type;
  using Parameters = Table<sizeof...(A)>;
  __host__ __device__ static constexpr Parameters parameters() {
    return {sizeof...(A), {KW_SLOT(0, A)...}};
  }
};
#ifdef __cpp_noexcept_function_type
template <class R, class... A>
struct Kernel<R (*)(A...) noexcept> : Kernel<R (*)(A...)> {};
#endif

}  // namespace kw_probe
