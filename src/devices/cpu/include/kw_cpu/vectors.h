// CUDA's vector types, with their alignments.
#pragma once

#define KW_VECTOR4(NAME, T, ALIGNMENT) \
  struct alignas(ALIGNMENT) NAME {     \
    T x, y, z, w;                      \
  };                                   \
  constexpr NAME make_##NAME(T x, T y, T z, T w) { return {x, y, z, w}; }
#define KW_VECTORS_BUT_3(NAME, T)                               \
  struct NAME##1 { T x; };                                      \
  struct alignas(2 * sizeof(T)) NAME##2 { T x, y; };            \
  KW_VECTOR4(NAME##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)    \
  constexpr NAME##1 make_##NAME##1(T x) { return {x}; }         \
  constexpr NAME##2 make_##NAME##2(T x, T y) { return {x, y}; } \
  constexpr NAME##3 make_##NAME##3(T x, T y, T z) { return {x, y, z}; }
#define KW_VECTORS(NAME, T)      \
  struct NAME##3 { T x, y, z; }; \
  KW_VECTORS_BUT_3(NAME, T)
#define KW_WIDE_VECTORS(NAME, T) \
  KW_VECTORS(NAME, T)            \
  KW_VECTOR4(NAME##4_16a, T, 16) \
  KW_VECTOR4(NAME##4_32a, T, 32)

KW_VECTORS(char, signed char)
KW_VECTORS(uchar, unsigned char)
KW_VECTORS(short, short)
KW_VECTORS(ushort, unsigned short)
KW_VECTORS(int, int)
KW_VECTORS_BUT_3(uint, unsigned)
KW_VECTORS(float, float)
KW_WIDE_VECTORS(long, long)
KW_WIDE_VECTORS(ulong, unsigned long)
KW_WIDE_VECTORS(longlong, long long)
KW_WIDE_VECTORS(ulonglong, unsigned long long)
KW_WIDE_VECTORS(double, double)

#undef KW_VECTOR4
#undef KW_VECTORS_BUT_3
#undef KW_VECTORS
#undef KW_WIDE_VECTORS
