// One run of wgmmas over 64 weight rows, a group at a time, with no weight ever rounded.
// A scale is split into a power of two, which goes into the operand exactly, and the rest, its
// `unit`. The sums are kept in the latest group's unit, so one set of registers serves all groups.
#pragma once
#include <kw/wgmma.cuh>

#include "pieces.cuh"

KW_INLINE u32 fma_pairs(u32 a, u32 b, u32 c) {
  if constexpr (is_same<Element, bf16>)
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  else
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// A row's weights in one group: (code - 8) x power x unit + middle.
struct Scaling {
  u32 power, shift;  // pairs of Element that turn OFFSET + code into (code - 8) x power
  float unit, inverse, middle;

  KW_INLINE explicit Scaling(u32 scale_and_bias) {
    constexpr bool WIDE = is_same<Element, bf16>;
    constexpr u32 MINUS_CENTRE = 0x80008000 | OFFSET_BITS | 0x00080008;
    const auto [scale, bias] = unpack2<Element>(scale_and_bias);
    // The ratio of two f16 scales always fits a float, so their power need only say which are zero.
    power = WIDE ? __byte_perm(scale_and_bias & 0x7f80, 0, 0x1010) : scale != 0 ? 0x3c003c00 : 0;
    unit = WIDE         ? __uint_as_float((__float_as_uint(scale) & 0x807f0000) | 0x3f800000)
           : scale != 0 ? scale
                        : 1;
    shift = fma_pairs(power, MINUS_CENTRE, 0);
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(unit));
    middle = fmaf(8, scale, bias);
  }
};

struct Chain {
  float sums[TOKENS / 2] = {}, units[2] = {1, 1};
  u32 operand[GROUP / 4] = {};

  // The last product must have ended. `x_sums` is this lane's first.
  KW_INLINE void rescale(const Scaling (&rows)[2], const float4* x_sums) {
    const float ratios[2] = {units[0] * rows[0].inverse, units[1] * rows[1].inverse};
    const float middles[2] = {rows[0].middle * rows[0].inverse, rows[1].middle * rows[1].inverse};
    units[0] = rows[0].unit, units[1] = rows[1].unit;
#pragma unroll
    for (int first = 0; first < TOKENS / 2; first += 8) {
      const float4 four = x_sums[first / 2];
      const float x[4] = {four.x, four.y, four.z, four.w};
#pragma unroll
      for (int i = 0; i < 8; ++i)
        sums[first + i] =
            fmaf(middles[i / 2 % 2], x[i / 4 * 2 + i % 2], ratios[i / 2 % 2] * sums[first + i]);
    }
  }

  KW_INLINE void unpack(const Scaling (&rows)[2], const u32* words) {
#pragma unroll
    for (int i = 0; i < GROUP / 4; ++i)
      operand[i] =
          fma_pairs(as_floats(words[i / 4] >> i % 4 * 4), rows[i % 2].power, rows[i % 2].shift);
    pin(sums), pin(operand);
  }

  KW_INLINE void issue(SharedAddress piece, int group) {
    const u64 b = k_major_descriptor(piece);
    wgmma_fence(sums, operand);
#pragma unroll
    for (int i = 0; i < GROUP / 16; ++i) {
      const int step = group * GROUP / 16 + i;
      wgmma_from_registers<Element, TOKENS>(
          sums, operand + 4 * i, advanced(b, step / 4 * PANEL_BYTES / 16 + step % 4 * 2), true);
    }
    wgmma_commit();
  }

  KW_INLINE float result(int i) const { return sums[i] * units[i / 2 % 2]; }
};
