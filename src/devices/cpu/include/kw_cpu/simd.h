// Arithmetic on the bytes or halves of a word, and the three-way minima and maxima (DPX).
#pragma once

namespace kw_cpu {

template <class T, class F>
unsigned by_parts(unsigned a, unsigned b, unsigned c, F part) {
  unsigned result = 0;
  for (unsigned at = 0; at < 32; at += 8 * sizeof(T))
    result |= unsigned(Word<sizeof(T)>(part(T(a >> at), T(b >> at), T(c >> at)))) << at;
  return result;
}

template <class T>
i64 saturated(i64 value) {
  constexpr i64 high =
      std::is_signed_v<T> ? (i64(1) << (8 * sizeof(T) - 1)) - 1 : (i64(1) << 8 * sizeof(T)) - 1;
  return max(min(value, high), std::is_signed_v<T> ? -high - 1 : 0);
}

}  // namespace kw_cpu

#define KW_PARTS(PART, RESULT, ...) \
  using T = PART;                   \
  return kw_cpu::by_parts<T>(       \
      __VA_ARGS__, [](long long a, long long b, long long c) -> long long { return RESULT; });
#define KW_BINARY(NAME, SIGN, RESULT)                                                       \
  inline unsigned NAME##2(unsigned x, unsigned y) { KW_PARTS(SIGN short, RESULT, x, y, 0) } \
  inline unsigned NAME##4(unsigned x, unsigned y) { KW_PARTS(SIGN char, RESULT, x, y, 0) }
#define KW_UNARY(NAME, RESULT)                                             \
  inline unsigned NAME##2(unsigned x) { KW_PARTS(short, RESULT, x, 0, 0) } \
  inline unsigned NAME##4(unsigned x) { KW_PARTS(signed char, RESULT, x, 0, 0) }
#define KW_BOTH(NAME, TAIL, RESULT)        \
  KW_BINARY(NAME##s##TAIL, signed, RESULT) \
  KW_BINARY(NAME##u##TAIL, unsigned, RESULT)
#define KW_COMPARE(NAME, OP)         \
  KW_BOTH(__vcmp##NAME, , -(a OP b)) \
  KW_BOTH(__vset##NAME, , a OP b)
KW_UNARY(__vabs, llabs(a))
KW_UNARY(__vabsss, kw_cpu::saturated<T>(llabs(a)))
KW_UNARY(__vneg, -a)
KW_UNARY(__vnegss, kw_cpu::saturated<T>(-a))
KW_BINARY(__vadd, unsigned, a + b)
KW_BINARY(__vsub, unsigned, a - b)
KW_BOTH(__vadd, s, kw_cpu::saturated<T>(a + b))
KW_BOTH(__vsub, s, kw_cpu::saturated<T>(a - b))
KW_BOTH(__vavg, , (a + b + (a + b >= 0)) >> 1)
KW_BINARY(__vhaddu, unsigned, (a + b) >> 1)
KW_BOTH(__vabsdiff, , llabs(a - b))
KW_BOTH(__vmax, , max(a, b))
KW_BOTH(__vmin, , min(a, b))
KW_BINARY(__vcmpeq, unsigned, -(a == b))
KW_BINARY(__vcmpne, unsigned, -(a != b))
KW_BINARY(__vseteq, unsigned, a == b)
KW_BINARY(__vsetne, unsigned, a != b)
KW_COMPARE(ge, >=)
KW_COMPARE(gt, >)
KW_COMPARE(le, <=)
KW_COMPARE(lt, <)

#define KW_SUM_OF_DIFFERENCES(SIGN)                            \
  inline unsigned __vsad##SIGN##2(unsigned a, unsigned b) {    \
    return __dp2a_lo(__vabsdiff##SIGN##2(a, b), 0x0101u, 0u);  \
  }                                                            \
  inline unsigned __vsad##SIGN##4(unsigned a, unsigned b) {    \
    return __dp4a(__vabsdiff##SIGN##4(a, b), 0x01010101u, 0u); \
  }
KW_SUM_OF_DIFFERENCES(s)
KW_SUM_OF_DIFFERENCES(u)

#define KW_THREE_WAY(PICK, SUFFIX, R, PART, FLOOR)                    \
  inline R __vi##PICK##3_##SUFFIX(R x, R y, R z) {                    \
    KW_PARTS(PART, max(PICK(PICK(a, b), c), FLOOR), x, y, z)          \
  }                                                                   \
  inline R __viadd##PICK##_##SUFFIX(R x, R y, R z) {                  \
    KW_PARTS(PART, max(PICK((long long)T(a + b), c), FLOOR), x, y, z) \
  }
#define KW_DPX(PICK, OP, SIGN, WHOLE, HALF)                                                   \
  KW_THREE_WAY(PICK, SIGN##32, WHOLE, WHOLE, LLONG_MIN)                                       \
  KW_THREE_WAY(PICK, SIGN##16x2, unsigned, HALF, LLONG_MIN)                                   \
  inline WHOLE __vib##PICK##_##SIGN##32(WHOLE a, WHOLE b, bool* first) {                      \
    return (*first = a OP b) ? a : b;                                                         \
  }                                                                                           \
  inline unsigned __vib##PICK##_##SIGN##16x2(unsigned a, unsigned b, bool* high, bool* low) { \
    *high = HALF(a >> 16) OP HALF(b >> 16);                                                   \
    *low = HALF(a) OP HALF(b);                                                                \
    return __v##PICK##SIGN##2(a, b);                                                          \
  }
#define KW_ALL_DPX(PICK, OP)                                                                 \
  KW_DPX(PICK, OP, s, int, short)                                                            \
  KW_DPX(PICK, OP, u, unsigned, kw_cpu::u16)                                                 \
  KW_THREE_WAY(PICK, s32_relu, int, int, 0ll)                                                \
  KW_THREE_WAY(PICK, s16x2_relu, unsigned, short, 0ll)                                       \
  inline int __vi##PICK##_s32_relu(int a, int b) { return __vi##PICK##3_s32_relu(a, b, b); } \
  inline unsigned __vi##PICK##_s16x2_relu(unsigned a, unsigned b) {                          \
    return __vi##PICK##3_s16x2_relu(a, b, b);                                                \
  }
KW_ALL_DPX(max, >=)
KW_ALL_DPX(min, <=)

#undef KW_PARTS
#undef KW_BINARY
#undef KW_UNARY
#undef KW_BOTH
#undef KW_COMPARE
#undef KW_SUM_OF_DIFFERENCES
#undef KW_THREE_WAY
#undef KW_DPX
#undef KW_ALL_DPX
