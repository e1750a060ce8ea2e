// Device math, bit tricks, cache-hinted accesses and atomics. One thread runs at a time, so atomics
// and fences need no care. Approximate intrinsics are computed in full precision.
#pragma once

#define KW_MIN_MAX(R, A, B)                                \
  inline R min(A a, B b) { return (R)b < (R)a ? b : a; }   \
  inline R max(A a, B b) { return (R)a < (R)b ? b : a; }
#define KW_INTEGER_MIN_MAX(T)                                                    \
  KW_MIN_MAX(T, T, T) KW_MIN_MAX(unsigned T, unsigned T, unsigned T)             \
  KW_MIN_MAX(unsigned T, T, unsigned T) KW_MIN_MAX(unsigned T, unsigned T, T)
KW_INTEGER_MIN_MAX(int) KW_INTEGER_MIN_MAX(long) KW_INTEGER_MIN_MAX(long long)
KW_MIN_MAX(double, float, double) KW_MIN_MAX(double, double, float)
#undef KW_MIN_MAX
#undef KW_INTEGER_MIN_MAX
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

// glibc declares these names for itself and does not export them.
#define __expf(X) expf(X)
#define __exp10f(X) powf(10.0f, X)
#define __logf(X) logf(X)
#define __log2f(X) log2f(X)
#define __log10f(X) log10f(X)
#define __powf(X, Y) powf(X, Y)
#define __sinf(X) sinf(X)
#define __cosf(X) cosf(X)
#define __tanf(X) tanf(X)
#define __tanhf(X) tanhf(X)
#define __sincosf(X, S, C) (*(S) = sinf(X), *(C) = cosf(X))
#define rsqrtf(X) (1.0f / sqrtf(X))
#define rsqrt(X) (1 / sqrt(X))
#define sinpif(X) float(sin(M_PI * (X)))
#define cospif(X) float(cos(M_PI * (X)))
#define cospi(X) cos(M_PI * (X))
inline float normcdff(float x) { return 0.5f * erfcf(-x * float(M_SQRT1_2)); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return x > 0 ? fminf(x, 1) : 0; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return 1 / sqrtf(x); }

inline int __float_as_int(float x) { return kw_cpu::bits_as<int>(x); }
inline unsigned __float_as_uint(float x) { return kw_cpu::bits_as<unsigned>(x); }
inline float __int_as_float(int x) { return kw_cpu::bits_as<float>(x); }
inline float __uint_as_float(unsigned x) { return kw_cpu::bits_as<float>(x); }
inline long long __double_as_longlong(double x) { return kw_cpu::bits_as<long long>(x); }
inline double __longlong_as_double(long long x) { return kw_cpu::bits_as<double>(x); }
inline int __float2int_rn(float x) { return int(nearbyintf(x)); }
inline int __float2int_rz(float x) { return int(x); }
inline int __float2int_rd(float x) { return int(floorf(x)); }
inline int __float2int_ru(float x) { return int(ceilf(x)); }
inline unsigned __float2uint_rn(float x) { return unsigned(nearbyintf(x)); }
inline float __int2float_rn(int x) { return float(x); }
inline float __uint2float_rn(unsigned x) { return float(x); }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mul24(int a, int b) { return a * b; }
inline unsigned __umul24(unsigned a, unsigned b) { return a * b; }
inline int __mulhi(int a, int b) { return int64_t{a} * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) >> (by & 31); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) { return (uint64_t{high} << 32 | low) << (by & 31) >> 32; }
inline unsigned __brev(unsigned x) {
  unsigned result = 0;
  for (int bit = 0; bit < 32; ++bit) result |= (x >> bit & 1) << (31 - bit);
  return result;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= ((uint64_t{high} << 32 | low) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}
inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += int8_t(a >> shift) * int8_t(b >> shift);
  return sum;
}

#define KW_LOAD(NAME) template <class T> T NAME(const T* from) { return *from; }
#define KW_STORE(NAME) template <class T> void NAME(T* to, typename kw_cpu::Same<T>::Type value) { *to = value; }
KW_LOAD(__ldg) KW_LOAD(__ldca) KW_LOAD(__ldcg) KW_LOAD(__ldcs) KW_LOAD(__ldcv) KW_LOAD(__ldlu)
KW_STORE(__stwb) KW_STORE(__stcg) KW_STORE(__stcs) KW_STORE(__stwt)
#undef KW_LOAD
#undef KW_STORE

#define KW_ATOMIC(NAME, RESULT)                                                        \
  template <class T> T atomic##NAME(T* at, typename kw_cpu::Same<T>::Type value) {     \
    const T old = *at;                                                                 \
    *at = RESULT;                                                                      \
    return old;                                                                        \
  }                                                                                    \
  template <class T, class V> T atomic##NAME##_block(T* at, V value) { return atomic##NAME(at, value); }
KW_ATOMIC(Add, old + value) KW_ATOMIC(Sub, old - value) KW_ATOMIC(Exch, value)
KW_ATOMIC(Min, value < old ? value : old) KW_ATOMIC(Max, value > old ? value : old)
KW_ATOMIC(And, old & value) KW_ATOMIC(Or, old | value) KW_ATOMIC(Xor, old ^ value)
KW_ATOMIC(Inc, old >= value ? 0 : old + 1) KW_ATOMIC(Dec, old == 0 || old > value ? value : old - 1)
#undef KW_ATOMIC
template <class T> T atomicCAS(T* at, typename kw_cpu::Same<T>::Type expected, typename kw_cpu::Same<T>::Type value) {
  const T old = *at;
  if (old == expected) *at = value;
  return old;
}

inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __nanosleep(unsigned) {}
inline void __trap() { kw_cpu::fault("it executed a trap"); }
inline long long clock64() {
  static long long ticks;
  return ticks += 64;
}
