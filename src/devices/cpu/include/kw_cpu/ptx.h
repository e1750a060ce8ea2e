// What inline PTX becomes (see ptx/). Every register is a 64-bit word.
#pragma once

namespace kw_cpu::ptx {

template <class T>
inline u64 word(T value) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T> || std::is_pointer_v<T> ||
                std::is_null_pointer_v<T>)
    return u64(value);
  else
    return to_word(value);
}

template <class T>
KW_THIN void assign(T& to, u64 value) {
  using Plain = std::remove_volatile_t<T>;
  if constexpr (std::is_integral_v<Plain> || std::is_pointer_v<Plain>)
    to = Plain(value);
  else
    to = from_word<Plain>(value);
}

// A 32-bit address, or a whole pointer, as kw::SharedAddress is here.
inline char* shared(u64 address) {
  return space_of((char*)address) == Space::SHARED ? (char*)address : shared_pointer(address);
}

template <Format FORMAT>
inline double real(u64 bits) {
  return FORMAT == Format::F64   ? from_word<double>(bits)
         : FORMAT == Format::F32 ? from_word<float>(bits)
                                 : widen<FORMAT>(bits & 0xffff);
}

template <Format FORMAT>
inline u64 bits(double value, Rounding rounding = NEAREST, bool saturates = false) {
  if (rounding != NEAREST || saturates) return encode(value, FORMAT, rounding, saturates);
  if (FORMAT == Format::F64) return to_word(value);
  if (FORMAT == Format::F32) return to_word(float(value));
  return FORMAT <= Format::BF16 ? narrow<FORMAT>(value) : encode(value, FORMAT, NEAREST);
}

inline double flushed(double x, double least) { return fabs(x) < least ? copysign(0, x) : x; }
inline double unit(double x) { return x > 0 ? fmin(x, 1) : 0; }
inline double rectified(double x) { return x <= 0 ? 0 : x; }

template <class T>
inline T clamped(__int128 value) {
  const __int128 high = ~u64(0) >> (64 - 8 * sizeof(T) + std::is_signed_v<T>),
                 low = std::is_signed_v<T> ? -high - 1 : 0;
  return value > high ? high : value < low ? low : value;
}

// One access for a whole vector, as on a GPU.
template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT) Vector {
  T parts[COUNT];
};

inline u32 lop3(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int row = 0; row < 8; ++row)
    result |= table >> row & 1 ? (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c) : 0;
  return result;
}

// A selector's fourth bit asks for the byte's sign in all eight places.
inline u32 prmt(u32 a, u32 b, u32 selector) {
  u32 result = __byte_perm(a, b, selector);
  for (int i = 0; i < 4; ++i) {
    if (selector >> 4 * i & 8)
      result = result >> 8 * i & 128 ? result | 255u << 8 * i : result & ~(255u << 8 * i);
  }
  return result;
}

template <class T>
inline T shift_left(T a, u32 by) {
  return by >= 8 * sizeof a ? 0 : u64(a) << by;
}
template <class T>
inline T shift_right(T a, u32 by) {
  return by >= 8 * sizeof a ? -(a < 0) : a >> by;
}

template <class T>
inline T extract(T a, u32 from, u32 length) {
  if (!(length &= 255)) return 0;
  const int unused = 8 * sizeof a - min(length, u32(8 * sizeof a));
  return shift_left(shift_right(a, from & 255), unused) >> unused;
}

template <class T>
inline T insert(T field, T into, u32 from, u32 length) {
  const T mask = shift_left<T>(~shift_left<T>(~T(0), length & 255), from & 255);
  return (into & ~mask) | (shift_left(field, from & 255) & mask);
}

template <class T>
inline u32 top_bit(T a) {
  return 63 - __clzll(u64(a < 0 ? ~a : a));
}

// `bounds` holds the clamp in its low bits, and the mask of the segment's fixed bits from bit 8.
KW_THIN u64 shfl(char mode, u32 value, u32 b, u32 bounds, u32 mask, u64& in_range) {
  const int own = lane(), fixed = bounds >> 8 & 31, limit = (own & fixed) | (bounds & 31 & ~fixed),
            by = b & 31;
  const int source = mode == 'u'   ? own - by
                     : mode == 'd' ? own + by
                     : mode == 'b' ? own ^ by
                                   : (own & fixed) | (by & ~fixed);
  in_range = mode == 'u' ? source >= limit : source <= limit;
  return shuffled(mask, value, in_range ? source : own);
}

KW_THIN u32 transposed(u32 pair) {
  const Lanes lanes(~0u, pair);
  const int from = lane() % 4 * 8 + lane() / 8, shift = lane() / 4 % 2 * 16;
  return (lanes.values[from] >> shift & 0xffff) | (lanes.values[from + 4] >> shift & 0xffff) << 16;
}

template <Format FORMAT, int COUNT>
u64 adding_reals(u64 old, u64 a, u64) {
  u64 sum = 0;
  for (int i = 0; i < COUNT; ++i)
    sum |= bits<FORMAT>(real<FORMAT>(old >> 16 * i) + real<FORMAT>(a >> 16 * i)) << 16 * i;
  return sum;
}

}  // namespace kw_cpu::ptx
