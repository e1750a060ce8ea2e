// The device's mathematical functions that C lacks. Approximate ones are computed in full
// precision.
#pragma once

inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }
inline double min(float a, double b) { return fmin(a, b); }
inline double max(float a, double b) { return fmax(a, b); }
inline double min(double a, float b) { return fmin(a, b); }
inline double max(double a, float b) { return fmax(a, b); }

// glibc declares these names for itself and does not export them.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __powf kw_fast_powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
// Newer C libraries have some of these, and older ones do not.
#define rsqrt kw_rsqrt
#define rsqrtf kw_rsqrtf
#define sinpi kw_sinpi
#define sinpif kw_sinpif
#define cospi kw_cospi
#define cospif kw_cospif

#define KW_FUNCTION(NAME, RESULT)                                     \
  inline double NAME(double x) { return RESULT; }                     \
  inline float NAME(float x) { return NAME(double(x)); }              \
  inline float NAME##f(float x) { return NAME(x); }                   \
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>> \
  double NAME(T x) {                                                  \
    return NAME(double(x));                                           \
  }
KW_FUNCTION(kw_rsqrt, 1 / sqrt(x))
KW_FUNCTION(rcbrt, 1 / cbrt(x))
KW_FUNCTION(kw_sinpi, x == rint(x) && x - x == 0 ? 0 * x : sinl(acosl(-1) * remainder(x, 2)))
KW_FUNCTION(kw_cospi, sinl(acosl(-1) * (0.5L - fabs(remainder(x, 2)))))
KW_FUNCTION(erfcinv, kw_cpu::inverse_erfc(x))
KW_FUNCTION(erfinv, fabs(x) < 1e-4 ? (x + M_PI / 12 * x * x * x) / M_2_SQRTPI
                                   : copysign(erfcinv(1 - fabs(x)), x))
KW_FUNCTION(erfcx, kw_cpu::scaled_erfc(x))
KW_FUNCTION(normcdf, erfc(-x* M_SQRT1_2) / 2)
KW_FUNCTION(normcdfinv, -M_SQRT2* erfcinv(2 * x))
KW_FUNCTION(cyl_bessel_i0, kw_cpu::bessel_i(0, x))
KW_FUNCTION(cyl_bessel_i1, kw_cpu::bessel_i(1, x))
#undef KW_FUNCTION

#define KW_NORMS(T, F)                                                                       \
  inline T norm3d##F(T a, T b, T c) { return hypot(hypot(double(a), b), c); }                \
  inline T norm4d##F(T a, T b, T c, T d) {                                                   \
    return hypot(hypot(double(a), b), hypot(double(c), d));                                  \
  }                                                                                          \
  inline T rhypot##F(T a, T b) { return 1 / hypot(double(a), b); }                           \
  inline T rnorm3d##F(T a, T b, T c) { return 1 / norm3d(a, b, c); }                         \
  inline T rnorm4d##F(T a, T b, T c, T d) { return 1 / norm4d(a, b, c, d); }                 \
  inline T norm##F(int count, const T* values) {                                             \
    double length = 0;                                                                       \
    for (int i = 0; i < count; ++i) length = hypot(length, values[i]);                       \
    return length;                                                                           \
  }                                                                                          \
  inline T rnorm##F(int count, const T* values) { return 1 / norm##F(count, values); }       \
  inline void sincospi##F(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
  inline T fdivide##F(T a, T b) { return a / b; }
KW_NORMS(double, )
KW_NORMS(float, f)
#undef KW_NORMS

inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }
inline void sincospi(float x, float* sine, float* cosine) { sincospif(x, sine, cosine); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __frsqrt_rn(float x) { return rsqrtf(x); }
inline float __saturatef(float x) { return x > 0 ? fminf(x, 1) : 0; }
inline float kw_fast_powf(float x, float y) { return exp2f(y * log2f(x)); }
