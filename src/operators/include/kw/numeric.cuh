// Number types and small helpers that every kernel shares. They need no toolkit header, so NVRTC
// alone compiles them, and each has a plain body for the cpu device.
#pragma once

#define KW_INLINE __device__ __forceinline__

namespace kw {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;
using f32 = float;

struct f16 {
  u16 bits;
};
struct bf16 {
  u16 bits;
};
struct e4m3 {
  u8 bits;
};

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class T>
__host__ __device__ constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}
template <class T>
__host__ __device__ constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
__host__ __device__ constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

constexpr float LOG2E = 1.4426950408889634f, LN2 = 0.6931471805599453f;
constexpr float LOWEST_FLOAT = -0x1.fffffep127f;
KW_INLINE float infinity() { return __uint_as_float(0x7f800000); }
KW_INLINE float not_a_number() { return __uint_as_float(0x7fffffff); }

// Conversion of a float with EXPONENT and FRACTION bits, without hardware support. A SATURATING
// format has no infinity, and only all-ones is NaN.
template <int EXPONENT, int FRACTION, bool SATURATING = false>
struct SoftFloat {
  static constexpr int BIAS = (1 << (EXPONENT - 1)) - 1, SIGN = 1 << (EXPONENT + FRACTION);
  static constexpr u32 LARGEST = SATURATING ? SIGN - 2 : SIGN - (1 << FRACTION);

  static KW_INLINE float power(int exponent) { return __uint_as_float(u32(127 + exponent) << 23); }

  static KW_INLINE float decode(u32 bits) {
    const u32 magnitude = bits & (SIGN - 1);
    if (magnitude > LARGEST) return not_a_number();
    float value = __uint_as_float((magnitude << (23 - FRACTION)) + (u32(127 - BIAS) << 23));
    if (magnitude < 1 << FRACTION) value = float(magnitude) * power(1 - BIAS - FRACTION);
    if (!SATURATING && magnitude == LARGEST) value = infinity();
    return bits & SIGN ? -value : value;
  }

  static KW_INLINE u32 encode(float value) {
    if (value != value) return SIGN - 1;
    const u32 bits = __float_as_uint(value), sign = bits >> 31 ? SIGN : 0;
    const int exponent = greater(int(bits >> 23 & 255) - 127, 1 - BIAS);
    if (exponent > BIAS + 1) return sign | LARGEST;
    const u32 steps = u32(rintf(fabsf(value) * power(FRACTION - exponent)));
    return sign | lesser((u32(exponent + BIAS - 1) << FRACTION) + steps, LARGEST);
  }
};

KW_INLINE float to_float(float x) { return x; }
KW_INLINE float to_float(bf16 x) { return __uint_as_float(u32(x.bits) << 16); }
KW_INLINE float to_float(e4m3 x) { return SoftFloat<4, 3, true>::decode(x.bits); }
KW_INLINE float to_float(f16 x) {
#ifdef KW_CPU
  return SoftFloat<5, 10>::decode(x.bits);
#else
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x.bits));
  return value;
#endif
}

KW_INLINE u16 f16_bits(float x) {
#ifdef KW_CPU
  return SoftFloat<5, 10>::encode(x);
#else
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#endif
}

// Two floats rounded to a 16-bit type, `low` in the low half. For u16 they must be in its range.
template <class T>
KW_INLINE u32 pack2(float low, float high) {
  if (is_same<T, u16>)
    return __byte_perm(__float_as_uint(low + 0x1p23f), __float_as_uint(high + 0x1p23f), 0x5410);
#if defined(KW_CPU) || __CUDA_ARCH__ < 800
  auto one = [](float x) -> u32 {
    if (is_same<T, f16>) return f16_bits(x);
    const u32 bits = __float_as_uint(x);
    return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  };
  return one(low) | one(high) << 16;
#else
  u32 packed;
  if constexpr (is_same<T, f16>)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  else
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  return packed;
#endif
}

template <class T>
KW_INLINE float2 unpack2(u32 packed) {
  if constexpr (is_same<T, bf16>)
    return {__uint_as_float(packed << 16), __uint_as_float(packed & 0xffff0000)};
  else
    return {to_float(T{u16(packed)}), to_float(T{u16(packed >> 16)})};
}

template <class T>
KW_INLINE T from_float(float x) {
  if constexpr (is_same<T, float>)
    return x;
  else if constexpr (is_same<T, e4m3>)
    return {u8(SoftFloat<4, 3, true>::encode(x))};
  else
    return {u16(pack2<T>(x, 0))};
}

// 2^x to about 22 bits, with results under 2^-126 flushed to zero.
KW_INLINE float fast_exp2(float x) {
#ifdef KW_CPU
  return exp2f(x);
#else
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
#endif
}

// Combines a value over groups of WIDTH neighbouring lanes. Every lane gets the same bits.
template <int WIDTH = 32, class T, class F>
KW_INLINE T warp_reduce(T value, F combine) {
#pragma unroll
  for (int bit = 1; bit < WIDTH; bit *= 2) value = combine(value, __shfl_xor_sync(~0u, value, bit));
  return value;
}
template <int WIDTH = 32, class T>
KW_INLINE T warp_sum(T value) {
  return warp_reduce<WIDTH>(value, [](T a, T b) { return a + b; });
}
template <int WIDTH = 32>
KW_INLINE float warp_max(float value) {
  return warp_reduce<WIDTH>(value, [](float a, float b) { return fmaxf(a, b); });
}

// A 64-bit hash (the finaliser of SplitMix64), for counter-based random numbers.
KW_INLINE u64 mix64(u64 x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
  x = (x ^ x >> 27) * 0x94d049bb133111ebull;
  return x ^ x >> 31;
}

// Programmatic dependent launch: see `overlap` in a plan's launches. No-ops before sm_90.
KW_INLINE void wait_for_previous_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
KW_INLINE void let_next_launch_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace kw
