// Floating-point types of at most 8 bits, alone and packed by two and four.
#pragma once

namespace kw_cpu {

// A Codec has `encode(double)`, `decode(bits)` and the BITS that a packed value takes.
template <class Codec, class Storage>
struct alignas(sizeof(Storage)) Packed {
  Storage __x;

  Packed() = default;
  template <class... V>
  KW_THIN Packed(Codec, V... values) : __x(0) {
    int shift = -Codec::BITS;
    ((__x |= Storage(Codec::encode(double(values))) << (shift += Codec::BITS)), ...);
  }
  KW_THIN float kw_at(int i) const {
    return Codec::decode(__x >> i * Codec::BITS & ((1 << Codec::BITS) - 1));
  }
};

template <class Codec>
struct TinyOne : Packed<Codec, u8> {
  using KwNarrow = void;
  TinyOne() = default;
  template <class V, class = std::enable_if_t<std::is_arithmetic_v<V>>>
  KW_THIN explicit TinyOne(V value) : Packed<Codec, u8>(Codec(), value) {}
  KW_THIN explicit TinyOne(__half value) : TinyOne(__half2float(value)) {}
  KW_THIN explicit TinyOne(__nv_bfloat16 value) : TinyOne(__bfloat162float(value)) {}
  template <class V, class = std::enable_if_t<std::is_arithmetic_v<V>>>
  KW_THIN explicit operator V() const {
    if constexpr (std::is_floating_point_v<V> || std::is_same_v<V, bool>)
      return this->kw_at(0);
    else
      return to_integer<V>(this->kw_at(0), TOWARD_ZERO);
  }
};

template <class V>
KW_THIN double real_of(V value) {
  if constexpr (std::is_arithmetic_v<V>)
    return value;
  else
    return decode(value.__x, std::is_same_v<V, __half> ? Format::F16 : Format::BF16);
}

template <class Codec, class Storage>
struct TinyTwo : Packed<Codec, Storage> {
  TinyTwo() = default;
  template <class V, class = decltype(V::y)>
  KW_THIN explicit TinyTwo(V a) : Packed<Codec, Storage>(Codec(), real_of(a.x), real_of(a.y)) {}
  KW_THIN explicit operator float2() const { return {this->kw_at(0), this->kw_at(1)}; }
  KW_THIN explicit operator __half2() const { return __float22half2_rn(float2(*this)); }
  KW_THIN explicit operator __nv_bfloat162() const { return __float22bfloat162_rn(float2(*this)); }
};

template <class Codec, class Storage>
struct TinyFour : Packed<Codec, Storage> {
  TinyFour() = default;
  template <class V>
  KW_THIN TinyFour(V low, V high)
      : Packed<Codec, Storage>(Codec(), real_of(low.x), real_of(low.y), real_of(high.x),
                               real_of(high.y)) {}
  template <class V, class = decltype(V::w)>
  KW_THIN explicit TinyFour(V a) : Packed<Codec, Storage>(Codec(), a.x, a.y, a.z, a.w) {}
  KW_THIN explicit operator float4() const {
    return {this->kw_at(0), this->kw_at(1), this->kw_at(2), this->kw_at(3)};
  }
};

// What the types' constructors do: round to the nearest, and saturate.
template <Format FORMAT, int WIDTH>
struct Saturating {
  static constexpr int BITS = WIDTH;
  static u8 encode(double value) { return kw_cpu::encode(value, FORMAT, NEAREST, true); }
  static float decode(u8 bits) { return kw_cpu::decode(bits, FORMAT); }
};

constexpr Rounding rounding_of(cudaRoundMode mode) {
  return mode == cudaRoundPosInf ? UP : mode == cudaRoundMinInf ? DOWN : Rounding(mode);
}

}  // namespace kw_cpu

#define KW_TINY_TYPES(FAMILY, NAME, ...)                                                         \
  struct __nv_##FAMILY##_##NAME : kw_cpu::TinyOne<__VA_ARGS__> {                                 \
    using TinyOne::TinyOne;                                                                      \
  };                                                                                             \
  struct __nv_##FAMILY##x2_##NAME : kw_cpu::TinyTwo<__VA_ARGS__, __nv_##FAMILY##x2_storage_t> {  \
    using TinyTwo::TinyTwo;                                                                      \
  };                                                                                             \
  struct __nv_##FAMILY##x4_##NAME : kw_cpu::TinyFour<__VA_ARGS__, __nv_##FAMILY##x4_storage_t> { \
    using TinyFour::TinyFour;                                                                    \
  };

// From __nv_cvt_double_to_FAMILY, the conversions of the other types and of pairs.
#define KW_TINY_FROM(NAME, PAIR_NAME, ONE, TWO, WIDEN, FAMILY, A, B)                   \
  inline kw_cpu::u8 __nv_cvt_##NAME##_to_##FAMILY(ONE x, A a, B b) {                   \
    return __nv_cvt_double_to_##FAMILY(WIDEN(x), a, b);                                \
  }                                                                                    \
  inline auto __nv_cvt_##PAIR_NAME##_to_##FAMILY##x2(TWO x, A a, B b) {                \
    return __nv_cvt_double2_to_##FAMILY##x2({WIDEN(ONE{x.x}), WIDEN(ONE{x.y})}, a, b); \
  }
#define KW_TINY_CONVERSIONS(FAMILY, BF16_PAIR_NAME, BITS, A, B)                                   \
  inline std::conditional_t<BITS == 4, kw_cpu::u8, kw_cpu::u16> __nv_cvt_double2_to_##FAMILY##x2( \
      double2 x, A a, B b) {                                                                      \
    return __nv_cvt_double_to_##FAMILY(x.x, a, b) | __nv_cvt_double_to_##FAMILY(x.y, a, b)        \
                                                        << BITS;                                  \
  }                                                                                               \
  KW_TINY_FROM(float, float2, float, float2, double, FAMILY, A, B)                                \
  KW_TINY_FROM(halfraw, halfraw2, __half_raw, __half2_raw, __half2float, FAMILY, A, B)            \
  KW_TINY_FROM(bfloat16raw, BF16_PAIR_NAME, __nv_bfloat16_raw, __nv_bfloat162_raw,                \
               __bfloat162float, FAMILY, A, B)

#define KW_TINY_TO_HALF(FAMILY, BITS)                                                           \
  inline __half_raw __nv_cvt_##FAMILY##_to_halfraw(kw_cpu::u8 bits,                             \
                                                   __nv_##FAMILY##_interpretation_t kind) {     \
    return {__double2half(kw_cpu::decode(bits, kw_cpu::format_of(kind))).__x};                  \
  }                                                                                             \
  inline __half2_raw __nv_cvt_##FAMILY##x2_to_halfraw2(__nv_##FAMILY##x2_storage_t bits,        \
                                                       __nv_##FAMILY##_interpretation_t kind) { \
    return {__nv_cvt_##FAMILY##_to_halfraw(bits, kind).x,                                       \
            __nv_cvt_##FAMILY##_to_halfraw(bits >> BITS, kind).x};                              \
  }
