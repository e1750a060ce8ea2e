// The limits of torch.h's types. KW_STD is the namespace that has numeric_limits.
#pragma once

#define KW_LIMIT(T, NAME, BITS) \
  static constexpr KW_BOTH      \
  T NAME() { return T(BITS, T::from_bits()); }
#define KW_LIMITS(T, DIGITS, INFINITE, EPSILON)                                        \
  template <>                                                                          \
  struct KW_STD::numeric_limits<T> {                                                   \
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, \
                          has_infinity = true;                                         \
    static constexpr int digits = DIGITS;                                              \
    KW_LIMIT(T, min, 1 << (DIGITS - 1))                                                \
    KW_LIMIT(T, max, INFINITE - 1)                                                     \
    KW_LIMIT(T, lowest, 0x8000 + INFINITE - 1)                                         \
    KW_LIMIT(T, epsilon, EPSILON)                                                      \
    KW_LIMIT(T, infinity, INFINITE)                                                    \
    KW_LIMIT(T, quiet_NaN, INFINITE + (1 << (DIGITS - 2)))                             \
  };
KW_LIMITS(c10::Half, 11, 0x7c00, 0x1400)
KW_LIMITS(c10::BFloat16, 8, 0x7f80, 0x3c00)
#undef KW_LIMIT
#undef KW_LIMITS

namespace at {

template <class T, class Known = std::numeric_limits<T>>
struct numeric_limits {
  static KW_BOTH
  T lowest() { return Known::lowest(); }
  static KW_BOTH
  T max() { return Known::max(); }
  static KW_BOTH
  T lower_bound() { return Known::has_infinity ? T(-Known::infinity()) : lowest(); }
  static KW_BOTH
  T upper_bound() { return Known::has_infinity ? Known::infinity() : max(); }
};

}  // namespace at
