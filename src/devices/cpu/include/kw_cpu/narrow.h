// 16-bit floating point as bits. The common conversions are inline; the rest is in the library.
#pragma once

namespace kw_cpu {

template <Format FORMAT>
inline float widen(unsigned bits) {
  if (FORMAT == Format::BF16) return __uint_as_float(bits << 16);
  if (FORMAT != Format::F16 || (bits & 0x7c00) == 0x7c00) return decode(bits, FORMAT);
  // The exponent's bias is corrected by a multiplication, which normalises subnormals too.
  return __uint_as_float((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112f;
}

template <Format FORMAT>
inline unsigned narrow(double value) {
  constexpr int FRACTION = FORMAT == Format::F16 ? 10 : 7, BIAS = FORMAT == Format::F16 ? 15 : 127,
                DROPPED = 52 - FRACTION;
  const u64 bits = bits_as<u64>(value), magnitude = bits << 1 >> 1;
  const int exponent = int(magnitude >> 52) - 1023;
  if (magnitude == 0) return bits >> 48;
  if (exponent <= -BIAS || exponent > BIAS) return encode(value, FORMAT, NEAREST);
  const u64 rounded =
      (magnitude + (u64(1) << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1)) >> DROPPED;
  return (bits >> 48 & 0x8000) | (rounded - (u64(1023 - BIAS) << FRACTION));
}

// Of two zeros the negative is the lesser, and NaN loses.
inline double lesser_of(double a, double b) { return a == b ? (signbit(a) ? a : b) : fmin(a, b); }
inline double greater_of(double a, double b) { return a == b ? (signbit(a) ? b : a) : fmax(a, b); }

}  // namespace kw_cpu
