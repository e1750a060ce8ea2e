// A 16-bit floating-point type, its pair, and their intrinsics. cuda_fp16.h and cuda_bf16.h include
// this once each, with KW_T, KW_T2, KW_NAME, KW_FORMAT and KW_CONVERTS set.
//
// Arithmetic goes through double, which holds a product of such numbers exactly, and is rounded
// once.

#define KW_JOIN_NOW(A, B, C) A##B##C
#define KW_JOIN(A, B, C) KW_JOIN_NOW(A, B, C)
#define KW_RAW KW_JOIN(KW_T, _raw, )
#define KW_RAW2 KW_JOIN(KW_T2, _raw, )
// The name __float2half is KW_NAMED(__float2, ), and __half2float is KW_NAMED(__, 2float).
#define KW_NAMED(BEFORE, AFTER) KW_JOIN(BEFORE, KW_NAME, AFTER)

struct alignas(2) KW_RAW {
  unsigned short x;
};
struct alignas(4) KW_RAW2 {
  unsigned short x, y;
};

struct alignas(2) KW_T {
  unsigned short __x;
  KW_T() = default;
  KW_THIN constexpr KW_T(const KW_RAW& raw) : __x(raw.x) {}
  KW_THIN operator KW_RAW() const volatile { return {__x}; }
  KW_THIN operator KW_RAW() const { return {__x}; }
  KW_THIN volatile KW_T& operator=(const volatile KW_RAW& raw) volatile {
    return __x = raw.x, *this;
  }
  KW_THIN KW_T& operator=(const KW_RAW& raw) { return __x = raw.x, *this; }
#if KW_CONVERTS
#define KW_FROM(V, BITS)               \
  KW_THIN KW_T(V value) : __x(BITS) {} \
  KW_THIN KW_T& operator=(V value) { return __x = BITS, *this; }
#define KW_TO(V) \
  KW_THIN operator V() const { return kw_cpu::to_integer<V>(float(*this), kw_cpu::TOWARD_ZERO); }
#define KW_EXACT(V) KW_FROM(V, kw_cpu::narrow<KW_FORMAT>(value))
#define KW_WIDE(V) KW_FROM(V, kw_cpu::encode(value, KW_FORMAT, kw_cpu::NEAREST)) KW_TO(V)
  KW_EXACT(float)
  KW_EXACT(double)
  KW_EXACT(short)
  KW_EXACT(unsigned short)
  KW_EXACT(int)
  KW_EXACT(unsigned)
  KW_WIDE(long)
  KW_WIDE(unsigned long)
  KW_WIDE(long long)
  KW_WIDE(unsigned long long)
  KW_TO(char)
  KW_TO(signed char)
  KW_TO(unsigned char)
  KW_TO(short)
  KW_TO(unsigned short)
  KW_TO(int)
  KW_TO(unsigned)
  KW_THIN operator float() const { return kw_cpu::widen<KW_FORMAT>(__x); }
  KW_THIN operator bool() const { return __x & 0x7fff; }
  // Between the two 16-bit types, and from those of 8 bits.
  template <class V, class = typename V::KwNarrow>
  KW_THIN explicit KW_T(V value) : KW_T(float(value)) {}
#undef KW_FROM
#undef KW_TO
#undef KW_EXACT
#undef KW_WIDE
#endif
  using KwNarrow = void;
};

struct alignas(4) KW_T2 {
  KW_T x, y;
  KW_T2() = default;
  KW_THIN constexpr KW_T2(const KW_T& x, const KW_T& y) : x(x), y(y) {}
  KW_THIN KW_T2(const KW_RAW2& raw) : x(KW_RAW{raw.x}), y(KW_RAW{raw.y}) {}
  KW_THIN operator KW_RAW2() const { return {x.__x, y.__x}; }
};

// Bits, and conversions.

inline unsigned short KW_NAMED(__, _as_ushort)
(KW_T a) { return a.__x; }
inline short KW_NAMED(__, _as_short)
(KW_T a) { return a.__x; }
inline KW_T KW_NAMED(__ushort_as_, )
(unsigned short bits) { return KW_RAW{bits}; }
inline KW_T KW_NAMED(__short_as_, )
(short bits) { return KW_RAW{(unsigned short)bits}; }
inline float KW_NAMED(__, 2float)
(KW_T a) { return kw_cpu::widen<KW_FORMAT>(a.__x); }
inline KW_T KW_NAMED(__double2, )
(double x) { return KW_RAW{(unsigned short)kw_cpu::narrow<KW_FORMAT>(x)}; }
#define KW_UP(A) double(KW_NAMED(__, 2float)(A))
#define KW_DOWN(X)      \
  KW_NAMED(__double2, ) \
  (X)
inline KW_T KW_NAMED(__float2, )
(float x) { return KW_DOWN(x); }

#define KW_ROUNDING_FROM(SUFFIX, ROUNDING, NAME, V)                        \
  inline KW_T KW_NAMED(__##NAME##2, _##SUFFIX)                             \
  (V x) {                                                                  \
    if (ROUNDING == kw_cpu::NEAREST && sizeof x < 8) return KW_DOWN(x);    \
    return KW_RAW{(unsigned short)kw_cpu::encode(x, KW_FORMAT, ROUNDING)}; \
  }
#define KW_ROUNDING_TO(SUFFIX, ROUNDING, NAME, V) \
  inline V KW_NAMED(__, 2##NAME##_##SUFFIX)       \
  (KW_T a) { return kw_cpu::to_integer<V>(float(KW_UP(a)), ROUNDING); }
#define KW_INTEGER(NAME, V)                   \
  KW_EACH_ROUNDING(KW_ROUNDING_FROM, NAME, V) \
  KW_EACH_ROUNDING(KW_ROUNDING_TO, NAME, V)
KW_EACH_ROUNDING(KW_ROUNDING_FROM, float, float)
KW_INTEGER(short, short)
KW_INTEGER(ushort, unsigned short)
KW_INTEGER(int, int)
KW_INTEGER(uint, unsigned)
KW_INTEGER(ll, long long)
KW_INTEGER(ull, unsigned long long)
KW_ROUNDING_TO(rz, kw_cpu::TOWARD_ZERO, char, signed char)
KW_ROUNDING_TO(rz, kw_cpu::TOWARD_ZERO, uchar, unsigned char)

// Pairs.

inline KW_T2 KW_NAMED(make_, 2)
(KW_T x, KW_T y) { return {x, y}; }
inline KW_T2 KW_NAMED(__halves2, 2)
(KW_T x, KW_T y) { return {x, y}; }
inline KW_T2 KW_JOIN(KW_NAMED(__, 2), KW_NAME, 2)(KW_T a) { return {a, a}; }
inline KW_T2 KW_NAMED(__floats2, 2_rn)
(float x, float y) {
  return {
    KW_DOWN(x)
    , KW_DOWN(y)
  };
}
inline KW_T2 KW_NAMED(__float2, 2_rn)
(float x) {
  return {
    KW_DOWN(x)
    , KW_DOWN(x)
  };
}
inline KW_T2 KW_NAMED(__float22, 2_rn)
(float2 a) {
  return {
    KW_DOWN(a.x)
    , KW_DOWN(a.y)
  };
}
inline float2 KW_NAMED(__, 22float2)
(KW_T2 a) { return make_float2(KW_UP(a.x), KW_UP(a.y)); }
inline float __low2float(KW_T2 a) { return KW_UP(a.x); }
inline float __high2float(KW_T2 a) { return KW_UP(a.y); }
inline KW_T KW_NAMED(__low2, )
(KW_T2 a) { return a.x; }
inline KW_T KW_NAMED(__high2, )
(KW_T2 a) { return a.y; }
inline KW_T2 KW_NAMED(__low2, 2)
(KW_T2 a) { return {a.x, a.x}; }
inline KW_T2 KW_NAMED(__high2, 2)
(KW_T2 a) { return {a.y, a.y}; }
inline KW_T2 KW_NAMED(__lows2, 2)
(KW_T2 a, KW_T2 b) { return {a.x, b.x}; }
inline KW_T2 KW_NAMED(__highs2, 2)
(KW_T2 a, KW_T2 b) { return {a.y, b.y}; }
inline KW_T2 __lowhigh2highlow(KW_T2 a) { return {a.y, a.x}; }

// Arithmetic. Each RESULT is a double, made from the doubles x, y and z.

#define KW_UNARY(ONE, TWO, RESULT) \
  inline KW_T ONE(KW_T a) {        \
    const double x = KW_UP(a);     \
    return KW_DOWN(RESULT);        \
  }                                \
  inline KW_T2 TWO(KW_T2 a) { return {ONE(a.x), ONE(a.y)}; }
#define KW_BINARY(ONE, TWO, RESULT)          \
  inline KW_T ONE(KW_T a, KW_T b) {          \
    const double x = KW_UP(a), y = KW_UP(b); \
    return KW_DOWN(RESULT);                  \
  }                                          \
  inline KW_T2 TWO(KW_T2 a, KW_T2 b) { return {ONE(a.x, b.x), ONE(a.y, b.y)}; }
#define KW_FMA(SUFFIX, RESULT)                                             \
  inline KW_T __hfma##SUFFIX(KW_T a, KW_T b, KW_T c) {                     \
    const double x = KW_UP(a) * KW_UP(b) + KW_UP(c);                       \
    return KW_DOWN(RESULT);                                                \
  }                                                                        \
  inline KW_T2 __hfma2##SUFFIX(KW_T2 a, KW_T2 b, KW_T2 c) {                \
    return {__hfma##SUFFIX(a.x, b.x, c.x), __hfma##SUFFIX(a.y, b.y, c.y)}; \
  }
#define KW_SATURATED(X) ((X) > 0 ? fmin(X, 1) : 0)
#define KW_ARITHMETIC(NAME, OP)                      \
  KW_BINARY(__h##NAME, __h##NAME##2, x OP y)         \
  KW_BINARY(__h##NAME##_rn, __h##NAME##2_rn, x OP y) \
  KW_BINARY(__h##NAME##_sat, __h##NAME##2_sat, KW_SATURATED(x OP y))
#define KW_FUNCTION(NAME, RESULT) KW_UNARY(h##NAME, h2##NAME, RESULT)
KW_ARITHMETIC(add, +)
KW_ARITHMETIC(sub, -)
KW_ARITHMETIC(mul, *)
KW_BINARY(__hdiv, __h2div, x / y)
KW_FMA(, x)
KW_FMA(_sat, KW_SATURATED(x))
KW_FMA(_relu, x <= 0 ? 0 : x)
KW_BINARY(__hmax, __hmax2, kw_cpu::greater_of(x, y))
KW_BINARY(__hmax_nan, __hmax2_nan, isunordered(x, y) ? NAN : kw_cpu::greater_of(x, y))
KW_BINARY(__hmin, __hmin2, kw_cpu::lesser_of(x, y))
KW_BINARY(__hmin_nan, __hmin2_nan, isunordered(x, y) ? NAN : kw_cpu::lesser_of(x, y))
KW_UNARY(__habs, __habs2, fabs(x))
KW_UNARY(__hneg, __hneg2, -x)
KW_FUNCTION(ceil, ceil(x))
KW_FUNCTION(floor, floor(x))
KW_FUNCTION(rint, rint(x))
KW_FUNCTION(trunc, trunc(x))
KW_FUNCTION(exp, exp(x))
KW_FUNCTION(exp2, exp2(x))
KW_FUNCTION(exp10, pow(10, x))
KW_FUNCTION(log, log(x))
KW_FUNCTION(log2, log2(x))
KW_FUNCTION(log10, log10(x))
KW_FUNCTION(sin, sin(x))
KW_FUNCTION(cos, cos(x))
KW_FUNCTION(tanh, tanh(x))
KW_FUNCTION(tanh_approx, tanh(x))
KW_FUNCTION(sqrt, sqrt(x))
KW_FUNCTION(rsqrt, 1 / sqrt(x))
KW_FUNCTION(rcp, 1 / x)
inline KW_T2 __hcmadd(KW_T2 a, KW_T2 b, KW_T2 c) {
  return {__hfma(__hneg(a.y), b.y, __hfma(a.x, b.x, c.x)), __hfma(a.y, b.x, __hfma(a.x, b.y, c.y))};
}

// Comparisons. Those that end in u are true where either side is NaN.

#define KW_PREDICATE(NAME, RESULT)                                            \
  inline bool __h##NAME(KW_T a, KW_T b) {                                     \
    const double x = KW_UP(a), y = KW_UP(b);                                  \
    return RESULT;                                                            \
  }                                                                           \
  inline bool __hb##NAME##2(KW_T2 a, KW_T2 b) {                               \
    return __h##NAME(a.x, b.x) && __h##NAME(a.y, b.y);                        \
  }                                                                           \
  inline KW_T2 __h##NAME##2(KW_T2 a, KW_T2 b) {                               \
    return {                                                                  \
      KW_DOWN(__h##NAME(a.x, b.x))                                            \
      , KW_DOWN(__h##NAME(a.y, b.y))                                          \
    };                                                                        \
  }                                                                           \
  inline unsigned __h##NAME##2_mask(KW_T2 a, KW_T2 b) {                       \
    return 0xffffu * __h##NAME(a.x, b.x) | 0xffff0000u * __h##NAME(a.y, b.y); \
  }
#define KW_COMPARE(NAME, OP)                       \
  KW_PREDICATE(NAME, !isunordered(x, y) && x OP y) \
  KW_PREDICATE(NAME##u, isunordered(x, y) || x OP y)
KW_COMPARE(eq, ==)
KW_COMPARE(ne, !=)
KW_COMPARE(lt, <)
KW_COMPARE(le, <=)
KW_COMPARE(gt, >)
KW_COMPARE(ge, >=)
inline bool __hisnan(KW_T a) { return isnan(KW_UP(a)); }
inline KW_T2 __hisnan2(KW_T2 a) { return __hneu2(a, a); }
inline int __hisinf(KW_T a) { return (KW_UP(a) == INFINITY) - (KW_UP(a) == -INFINITY); }

// Operators, which a program may turn off to define its own.

#define KW_OPERATOR(V, OP, FUNCTION)                                       \
  KW_THIN V operator OP(const V& a, const V& b) { return FUNCTION(a, b); } \
  KW_THIN V& operator OP## = (V & a, const V& b) { return a = FUNCTION(a, b); }
#define KW_RELATION(V, OP, FUNCTION) \
  KW_THIN bool operator OP(const V& a, const V& b) { return FUNCTION(a, b); }
#define KW_OPERATORS(V, TWO, DIVIDE, BOTH, ONE)                         \
  KW_OPERATOR(V, +, __hadd##TWO)                                        \
  KW_OPERATOR(V, -, __hsub##TWO)                                        \
  KW_OPERATOR(V, *, __hmul##TWO)                                        \
  KW_OPERATOR(V, /, DIVIDE)                                             \
  KW_RELATION(V, ==, BOTH##eq##TWO)                                     \
  KW_RELATION(V, !=, BOTH##neu##TWO)                                    \
  KW_RELATION(V, <, BOTH##lt##TWO)                                      \
  KW_RELATION(V, <=, BOTH##le##TWO)                                     \
  KW_RELATION(V, >, BOTH##gt##TWO)                                      \
  KW_RELATION(V, >=, BOTH##ge##TWO)                                     \
  KW_THIN V operator+(const V& a) { return a; }                         \
  KW_THIN V operator-(const V& a) { return __hneg##TWO(a); }            \
  KW_THIN V& operator++(V& a) { return a += ONE; }                      \
  KW_THIN V& operator--(V& a) { return a -= ONE; }                      \
  KW_THIN V operator++(V& a, int) { return std::exchange(a, a + ONE); } \
  KW_THIN V operator--(V& a, int) { return std::exchange(a, a - ONE); }
#if KW_HAS_OPERATORS
KW_OPERATORS(KW_T, , __hdiv, __h, KW_DOWN(1))
#endif
#if KW_HAS_PAIR_OPERATORS
KW_OPERATORS(KW_T2, 2, __h2div, __hb, KW_NAMED(__float2, 2_rn)(1))
#endif

KW_SHUFFLES_OF(KW_T)
KW_SHUFFLES_OF(KW_T2)

#define KW_ATOMIC_ADD(V, ADD)                                                                     \
  KW_THIN V atomicAdd(V* to, V value) {                                                           \
    using namespace kw_cpu;                                                                       \
    return atomically(                                                                            \
        to, [](u64 old, u64 a, u64) { return to_word(ADD(from_word<V>(old), from_word<V>(a))); }, \
        RELAXED, value);                                                                          \
  }
KW_ATOMIC_ADD(KW_T, __hadd)
KW_ATOMIC_ADD(KW_T2, __hadd2)

#undef KW_JOIN_NOW
#undef KW_JOIN
#undef KW_RAW
#undef KW_RAW2
#undef KW_NAMED
#undef KW_UP
#undef KW_DOWN
#undef KW_ROUNDING_FROM
#undef KW_ROUNDING_TO
#undef KW_INTEGER
#undef KW_UNARY
#undef KW_BINARY
#undef KW_FMA
#undef KW_SATURATED
#undef KW_ARITHMETIC
#undef KW_FUNCTION
#undef KW_PREDICATE
#undef KW_COMPARE
#undef KW_OPERATOR
#undef KW_RELATION
#undef KW_OPERATORS
#undef KW_ATOMIC_ADD
#undef KW_T
#undef KW_T2
#undef KW_NAME
#undef KW_FORMAT
#undef KW_CONVERTS
#undef KW_HAS_OPERATORS
#undef KW_HAS_PAIR_OPERATORS
