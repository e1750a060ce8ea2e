// What cuda_fp16.h and cuda_bf16.h share: a 16-bit float type, its pair, and their intrinsics.
#pragma once
#include <kw/numeric.cuh>

// Arithmetic goes through float, which rounds correctly for operands this narrow.
#define KW_OPERATOR(T, T2, OP)                                                                 \
  inline T operator OP(T a, T b) { return T(float(a) OP float(b)); }                           \
  inline T2 operator OP(T2 a, T2 b) { return {a.x OP b.x, a.y OP b.y}; }                       \
  inline T& operator OP##=(T& a, T b) { return a = a OP b; }                                   \
  inline T2& operator OP##=(T2& a, T2 b) { return a = a OP b; }
#define KW_BINARY(T, T2, NAME, RESULT)          \
  inline T NAME(T a, T b) { return RESULT; }    \
  inline T2 NAME##2(T2 a, T2 b) { return {NAME(a.x, b.x), NAME(a.y, b.y)}; }
#define KW_COMPARE(T, NAME, OP)                                          \
  inline bool operator OP(T a, T b) { return float(a) OP float(b); }     \
  inline bool NAME(T a, T b) { return a OP b; }
#define KW_UNARY(T, T2, NAME, RESULT)                               \
  inline T h##NAME(T value) { const float x = value; return RESULT; } \
  inline T2 h2##NAME(T2 a) { return {h##NAME(a.x), h##NAME(a.y)}; }

#define KW_SMALL_FLOAT(T, T2, NAME, STORAGE)                                                   \
  struct T {                                                                                   \
    STORAGE stored;                                                                            \
    T() = default;                                                                             \
    template <class V, class = decltype(float(V()))> T(V value) : stored(kw::from_float<STORAGE>(float(value))) {} \
    operator float() const { return kw::to_float(stored); }                                    \
  };                                                                                           \
  struct alignas(4) T2 { T x, y; };                                                            \
  KW_OPERATOR(T, T2, +) KW_OPERATOR(T, T2, -) KW_OPERATOR(T, T2, *) KW_OPERATOR(T, T2, /)      \
  KW_COMPARE(T, __heq, ==) KW_COMPARE(T, __hne, !=) KW_COMPARE(T, __hlt, <)                    \
  KW_COMPARE(T, __hle, <=) KW_COMPARE(T, __hgt, >) KW_COMPARE(T, __hge, >=)                    \
  KW_BINARY(T, T2, __hadd, a + b) KW_BINARY(T, T2, __hsub, a - b) KW_BINARY(T, T2, __hmul, a * b) \
  KW_BINARY(T, T2, __hmax, fmaxf(a, b)) KW_BINARY(T, T2, __hmin, fminf(a, b))                  \
  KW_UNARY(T, T2, exp, expf(x)) KW_UNARY(T, T2, exp2, exp2f(x)) KW_UNARY(T, T2, log, logf(x))  \
  KW_UNARY(T, T2, sqrt, sqrtf(x)) KW_UNARY(T, T2, rsqrt, 1 / sqrtf(x)) KW_UNARY(T, T2, rcp, 1 / x) \
  inline T operator-(T a) { return -float(a); }                                                \
  inline T __hneg(T a) { return -a; }                                                          \
  inline T __habs(T a) { return fabsf(a); }                                                    \
  inline T __hdiv(T a, T b) { return a / b; }                                                  \
  inline bool __hisnan(T a) { return a != a; }                                                 \
  inline T __hfma(T a, T b, T c) { return fmaf(a, b, c); }                                     \
  inline T2 __hfma2(T2 a, T2 b, T2 c) { return {__hfma(a.x, b.x, c.x), __hfma(a.y, b.y, c.y)}; } \
  inline float __##NAME##2float(T a) { return a; }                                             \
  inline T __float2##NAME(float a) { return a; }                                               \
  inline T __float2##NAME##_rn(float a) { return a; }                                          \
  inline T __double2##NAME(double a) { return a; }                                             \
  inline T __int2##NAME##_rn(int a) { return a; }                                              \
  inline float2 __##NAME##22float2(T2 a) { return {a.x, a.y}; }                                \
  inline T2 __float22##NAME##2_rn(float2 a) { return {a.x, a.y}; }                             \
  inline T2 __floats2##NAME##2_rn(float x, float y) { return {x, y}; }                         \
  inline T2 __float2##NAME##2_rn(float a) { return {a, a}; }                                   \
  inline T2 __##NAME##2##NAME##2(T a) { return {a, a}; }                                       \
  inline T2 __halves2##NAME##2(T x, T y) { return {x, y}; }                                    \
  inline T2 make_##NAME##2(T x, T y) { return {x, y}; }                                        \
  inline T __low2##NAME(T2 a) { return a.x; }                                                  \
  inline T __high2##NAME(T2 a) { return a.y; }                                                 \
  inline float __low2float(T2 a) { return a.x; }                                               \
  inline float __high2float(T2 a) { return a.y; }                                              \
  inline unsigned short __##NAME##_as_ushort(T a) { return a.stored.bits; }                    \
  inline T __ushort_as_##NAME(unsigned short bits) { return kw_cpu::bits_as<T>(bits); }
