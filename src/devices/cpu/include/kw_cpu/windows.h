// What CUDA source takes from the C library of Linux, and MinGW's lacks or spells otherwise.
#pragma once

#define _assert(text, file, line) kw_assertion_failed(text, file, line, __PRETTY_FUNCTION__)
#define _wassert(text, file, line) kw_cpu::wide_assertion_failed(text, __FILE__, line, __func__)

namespace kw_cpu {
[[noreturn]] KW_THIN void wide_assertion_failed(const wchar_t* text, const char* file,
                                                unsigned line, const char* function) {
  char narrow[512];
  snprintf(narrow, sizeof narrow, "%ls", text);
  assertion_failed(narrow, file, line, function);
}
}  // namespace kw_cpu

typedef unsigned short ushort;
typedef unsigned uint;
typedef unsigned long ulong;

extern "C" double j0(double), j1(double), jn(int, double), y0(double), y1(double), yn(int, double);
inline double exp10(double x) { return pow(10.0, x); }
inline float exp10f(float x) { return exp10(x); }
inline float j0f(float x) { return j0(x); }
inline float j1f(float x) { return j1(x); }
inline float jnf(int n, float x) { return jn(n, x); }
inline float y0f(float x) { return y0(x); }
inline float y1f(float x) { return y1(x); }
inline float ynf(int n, float x) { return yn(n, x); }
