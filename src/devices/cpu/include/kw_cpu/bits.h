// Integer intrinsics, and the overloads of min and max.
#pragma once

#define KW_MIN_MAX(R, A, B)                              \
  inline R min(A a, B b) { return (R)b < (R)a ? b : a; } \
  inline R max(A a, B b) { return (R)a < (R)b ? b : a; }
#define KW_INTEGER_MIN_MAX(T)                    \
  KW_MIN_MAX(T, T, T)                            \
  KW_MIN_MAX(unsigned T, unsigned T, unsigned T) \
  KW_MIN_MAX(unsigned T, T, unsigned T)          \
  KW_MIN_MAX(unsigned T, unsigned T, T)
#define KW_NAMED_MIN_MAX(PREFIX, T)                    \
  inline T PREFIX##min(T a, T b) { return min(a, b); } \
  inline T PREFIX##max(T a, T b) { return max(a, b); }
KW_INTEGER_MIN_MAX(int)
KW_INTEGER_MIN_MAX(long)
KW_INTEGER_MIN_MAX(long long)
KW_NAMED_MIN_MAX(u, unsigned)
KW_NAMED_MIN_MAX(ll, long long)
KW_NAMED_MIN_MAX(ull, unsigned long long)
#undef KW_MIN_MAX
#undef KW_INTEGER_MIN_MAX
#undef KW_NAMED_MIN_MAX

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __brevll(unsigned long long x) {
  unsigned long long reversed = 0;
  for (int bit = 0; bit < 64; ++bit) reversed |= (x >> bit & 1) << (63 - bit);
  return reversed;
}
inline unsigned __brev(unsigned x) { return __brevll(x) >> 32; }
inline unsigned short __nv_bswap16(unsigned short x) { return __builtin_bswap16(x); }
inline unsigned __nv_bswap32(unsigned x) { return __builtin_bswap32(x); }
inline unsigned long long __nv_bswap64(unsigned long long x) { return __builtin_bswap64(x); }

// The place of the |offset|-th set bit, counting up or down from `base`.
inline unsigned __fns(unsigned mask, unsigned base, int offset) {
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  const int step = offset > 0 ? 1 : -1;
  for (unsigned bit = base; bit < 32; bit += step) {
    if (mask >> bit & 1 && (offset -= step) == 0) return bit;
  }
  return ~0u;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i)
    result |= unsigned(bytes >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
  return ((unsigned long long)high << 32 | low) << min(by, 32u) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
  return ((unsigned long long)high << 32 | low) >> min(by, 32u);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
  return __funnelshift_lc(low, high, by & 31);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
  return __funnelshift_rc(low, high, by & 31);
}

inline int __mul24(int a, int b) {
  return unsigned(int(unsigned(a) << 8) >> 8) * unsigned(int(unsigned(b) << 8) >> 8);
}
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return (long long)a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return (__int128)a * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return (unsigned __int128)a * b >> 64;
}
inline int __hadd(int a, int b) { return ((long long)a + b) >> 1; }
inline int __rhadd(int a, int b) { return ((long long)a + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return ((long long)a + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return ((long long)a + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + llabs((long long)a - b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) {
  return sum + llabs((long long)a - b);
}

namespace kw_cpu {

// Adds the products of a's elements with as many bytes of b, from byte `first` on.
template <class A, class B>
unsigned dot_product(unsigned a, unsigned b, unsigned sum, int first = 0) {
  for (size_t i = 0; i < 4 / sizeof(A); ++i)
    sum += unsigned(A(a >> 8 * sizeof(A) * i)) * unsigned(B(b >> 8 * (first + i)));
  return sum;
}

}  // namespace kw_cpu

#define KW_DOT(NAME, A, VECTOR, FIRST)                                          \
  inline int NAME(int a, int b, int c) {                                        \
    return kw_cpu::dot_product<signed A, signed char>(a, b, c, FIRST);          \
  }                                                                             \
  inline unsigned NAME(unsigned a, unsigned b, unsigned c) {                    \
    return kw_cpu::dot_product<unsigned A, unsigned char>(a, b, c, FIRST);      \
  }                                                                             \
  inline int NAME(VECTOR a, char4 b, int c) {                                   \
    return NAME(kw_cpu::bits_as<int>(a), kw_cpu::bits_as<int>(b), c);           \
  }                                                                             \
  inline unsigned NAME(u##VECTOR a, uchar4 b, unsigned c) {                     \
    return NAME(kw_cpu::bits_as<unsigned>(a), kw_cpu::bits_as<unsigned>(b), c); \
  }
KW_DOT(__dp4a, char, char4, 0)
KW_DOT(__dp2a_lo, short, short2, 0)
KW_DOT(__dp2a_hi, short, short2, 2)
#undef KW_DOT
