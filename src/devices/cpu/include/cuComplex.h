// Complex numbers as pairs.
#pragma once

#define KW_COMPLEX(C, T, F)                                                               \
  using C = T##2;                                                                         \
  inline C make_##C(T real, T imaginary) { return {real, imaginary}; }                    \
  inline T cuCreal##F(C a) { return a.x; }                                                \
  inline T cuCimag##F(C a) { return a.y; }                                                \
  inline T cuCabs##F(C a) { return hypot(a.x, a.y); }                                     \
  inline C cuConj##F(C a) { return {a.x, -a.y}; }                                         \
  inline C cuCadd##F(C a, C b) { return {a.x + b.x, a.y + b.y}; }                         \
  inline C cuCsub##F(C a, C b) { return {a.x - b.x, a.y - b.y}; }                         \
  inline C cuCmul##F(C a, C b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  inline C cuCfma##F(C a, C b, C c) { return cuCadd##F(cuCmul##F(a, b), c); }             \
  inline C cuCdiv##F(C a, C b) {                                                          \
    const T size = cuCabs##F(b);                                                          \
    return cuCmul##F({a.x / size, a.y / size}, {b.x / size, -b.y / size});                \
  }
KW_COMPLEX(cuFloatComplex, float, f)
KW_COMPLEX(cuDoubleComplex, double, )
#undef KW_COMPLEX
using cuComplex = cuFloatComplex;
inline cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
