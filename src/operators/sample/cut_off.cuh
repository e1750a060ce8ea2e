// A large top-k's cut-off, by a radix select.
#pragma once
#include "row.cuh"

constexpr int DIGIT_BITS = 11, BINS = 1 << DIGIT_BITS;
static_assert(BINS == 2 * THREADS);

// The sum of `value` over the threads after this one.
KW_INLINE u32 sum_above(u32 value) {
  __shared__ u32 of_warps[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  u32 from_here = value;
#pragma unroll
  for (int gap = 1; gap < 32; gap *= 2) {
    const u32 other = __shfl_down_sync(~0u, from_here, gap);
    if (lane + gap < 32) from_here += other;
  }
  if (lane == 0) of_warps[warp] = from_here;
  __syncthreads();
  return from_here - value + warp_sum(lane > warp ? of_warps[lane] : 0);
}

// The rank of the k-th token.
KW_INLINE u64 cut_off(const Row& row) {
  __shared__ u32 counts[BINS], found_digit, found_need;
  // 16-bit logits leave a rank's middle bits the same for all of one sign, and a small vocabulary
  // the top of its index.
  constexpr int VALUE_BITS = is_same<ELEMENT, bf16> ? 16 : is_same<ELEMENT, f16> ? 19 : 32;
  const int index_bits = 32 - __clz(row.p.vocab);
  auto squeezed = [&](u64 rank) {
    return rank >> (64 - VALUE_BITS) << index_bits | (u32(rank) & ((1u << index_bits) - 1));
  };

  u64 prefix = 0;
  u32 need = row.p.top_k;
  float floor = -infinity(), ceiling = infinity();
  for (int left = VALUE_BITS + index_bits; left > 0;) {
    const int bits = lesser(left, DIGIT_BITS), first_bin = 2 * threadIdx.x;
    left -= bits;
    counts[first_bin] = counts[first_bin + 1] = 0;
    if (threadIdx.x == 0) found_digit = 0, found_need = 1;
    __syncthreads();
    row.for_each(floor, ceiling, [&](u64 rank) {
      const u64 key = squeezed(rank) >> left;
      if (key >> bits == prefix) atomicAdd(&counts[key & ((1 << bits) - 1)], 1);
    });
    __syncthreads();
    const u32 lower = counts[first_bin], upper = counts[first_bin + 1],
              above = sum_above(lower + upper);
    if (above < need && need <= above + upper + lower) {
      const bool in_upper = need <= above + upper;
      found_digit = first_bin + in_upper, found_need = need - above - (in_upper ? 0 : upper);
    }
    __syncthreads();
    prefix = prefix << bits | found_digit, need = found_need;
    // The next read need only look at logits that begin with the prefix.
    floor = fmaxf(floor, floor_of(prefix << left >> index_bits << (64 - VALUE_BITS)));
    ceiling = fminf(
        ceiling,
        value_of(((((((prefix + 1) << left) - 1) >> index_bits) + 1) << (64 - VALUE_BITS)) - 1));
    __syncthreads();
  }
  const u64 value = prefix >> index_bits << (64 - VALUE_BITS),
            unused = (1ull << (64 - VALUE_BITS)) - (1ull << 32);
  return value | (value >> 63 ? 0 : unused) | u32(~0ull << index_bits) |
         (u32(prefix) & ((1u << index_bits) - 1));
}
