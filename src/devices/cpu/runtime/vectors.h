// CUDA's vector types, with their alignments.
#pragma once

#define KW_VECTORS(NAME, T, ALIGN4)                                                  \
  struct NAME##1 { T x; };                                                           \
  struct alignas(2 * sizeof(T)) NAME##2 { T x, y; };                                 \
  struct alignas(ALIGN4) NAME##4 { T x, y, z, w; };                                  \
  inline NAME##2 make_##NAME##2(T x, T y) { return {x, y}; }                         \
  inline NAME##4 make_##NAME##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define KW_ALL_VECTORS(NAME, T, ALIGN4) \
  KW_VECTORS(NAME, T, ALIGN4)           \
  struct NAME##3 { T x, y, z; };        \
  inline NAME##3 make_##NAME##3(T x, T y, T z) { return {x, y, z}; }

KW_ALL_VECTORS(char, signed char, 4)
KW_ALL_VECTORS(uchar, unsigned char, 4)
KW_ALL_VECTORS(short, short, 8)
KW_ALL_VECTORS(ushort, unsigned short, 8)
KW_ALL_VECTORS(int, int, 16)
KW_ALL_VECTORS(float, float, 16)
KW_ALL_VECTORS(double, double, 16)
KW_ALL_VECTORS(longlong, long long, 16)
KW_ALL_VECTORS(ulonglong, unsigned long long, 16)
KW_VECTORS(uint, unsigned, 16)
inline uint3 make_uint3(unsigned x, unsigned y, unsigned z) { return {x, y, z}; }

#undef KW_VECTORS
#undef KW_ALL_VECTORS
