// Arithmetic that the host's C library lacks: narrow formats, directed rounding, special functions.
#include <fenv.h>
#include <math.h>
#include <time.h>

#include "state.h"

namespace kw_cpu {
namespace {

struct Fields {
  int exponent, fraction;
};
// In the order of Format.
constexpr Fields FIELDS[] = {{5, 10}, {8, 7},   {4, 3}, {5, 2}, {8, 10},
                             {8, 23}, {11, 52}, {2, 1}, {2, 3}, {3, 2}};

// These have neither infinity nor NaN.
bool is_all_finite(Format format) { return format >= Format::E2M1; }

long double round_magnitude(long double steps, Rounding rounding, bool negative) {
  if (rounding == NEAREST) return rintl(steps);
  if (rounding == NEAREST_AWAY) return roundl(steps);
  return rounding == (negative ? DOWN : UP) ? ceill(steps) : floorl(steps);
}

template <class T>
T compute(Arithmetic operation, Rounding rounding, volatile T a, volatile T b, volatile T c) {
  constexpr int MODES[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  fesetround(MODES[rounding]);
  volatile T result = operation == Arithmetic::ADD        ? a + b
                      : operation == Arithmetic::MULTIPLY ? a * b
                      : operation == Arithmetic::DIVIDE   ? a / b
                      : operation == Arithmetic::SQRT     ? std::sqrt(T(a))
                                                          : std::fma(T(a), T(b), T(c));
  fesetround(FE_TONEAREST);
  return result;
}

}  // namespace

u64 encode(long double value, Format format, Rounding rounding, bool saturates) {
  const auto [exponent_bits, fraction_bits] = FIELDS[int(format)];
  const int bias = (1 << (exponent_bits - 1)) - 1, padding = format == Format::TF32 ? 13 : 0;
  const u64 sign_bit = u64(1) << (exponent_bits + fraction_bits);
  if (value != value) return (sign_bit - 1) << padding;
  // e4m3 has no infinity, and only all ones is NaN.
  const u64 beyond = is_all_finite(format)    ? sign_bit
                     : format == Format::E4M3 ? sign_bit - 1
                                              : sign_bit - (u64(1) << fraction_bits);
  const bool negative = signbit(value);
  const int exponent = value == 0 ? 1 - bias : std::max(ilogbl(value), 1 - bias);
  u64 magnitude = beyond;
  if (exponent <= bias + 1) {
    const u64 steps =
        round_magnitude(ldexpl(fabsl(value), fraction_bits - exponent), rounding, negative);
    magnitude = std::min((u64(exponent + bias - 1) << fraction_bits) + steps, beyond);
  }
  const bool inward = rounding == TOWARD_ZERO || rounding == (negative ? UP : DOWN);
  if (magnitude == beyond && (saturates || (inward && !isinf(value)))) --magnitude;
  return ((negative ? sign_bit : 0) | magnitude) << padding;
}

double decode(u64 bits, Format format) {
  const auto [exponent_bits, fraction_bits] = FIELDS[int(format)];
  if (format == Format::TF32) bits >>= 13;
  const int top = (1 << exponent_bits) - 1, exponent = bits >> fraction_bits & top;
  const u64 one = u64(1) << fraction_bits, fraction = bits & (one - 1);
  double value = ldexp(double(fraction + (exponent ? one : 0)),
                       std::max(exponent, 1) - top / 2 - fraction_bits);
  if (exponent == top && !is_all_finite(format)) {
    if (format != Format::E4M3) value = fraction ? NAN : INFINITY;
    if (fraction == one - 1) value = NAN;
  }
  return bits >> (exponent_bits + fraction_bits) & 1 ? -value : value;
}

float rounded(Arithmetic operation, Rounding rounding, float a, float b, float c) {
  return compute<float>(operation, rounding, a, b, c);
}
double rounded(Arithmetic operation, Rounding rounding, double a, double b, double c) {
  return compute<double>(operation, rounding, a, b, c);
}

// Newton's method on log erfc, which is concave, so that it converges from any start.
double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  if (y > 1) return -inverse_erfc(2 - y);
  long double x = sqrtl(-logl(y));
  for (int step = 0; step < 12; ++step)
    x += logl(erfcl(x) / y) * erfcl(x) * expl(x * x) / M_2_SQRTPI;
  return x;
}

double scaled_erfc(double x) {
  if (!(x > 100)) return expl(static_cast<long double>(x) * x) * erfcl(x);
  const double t = 0.5 / (x * x);
  return M_2_SQRTPI / 2 / x * (1 - t * (1 - 3 * t * (1 - 5 * t)));
}

// The power series, whose terms are all of one sign.
double bessel_i(int order, double x) {
  long double term = order ? x / 2 : 1, sum = term;
  for (int k = 1; k < 2000 && fabsl(term) > 1e-20L * fabsl(sum); ++k)
    sum += term *= 0.25L * x * x / k / (k + order);
  return x != x ? x : sum;
}

u64 clock_ticks() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

}  // namespace kw_cpu
