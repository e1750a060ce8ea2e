// Attention's products for one warpgroup, on wgmma. A tile of ROWS x DIM lies in shared memory as
// one swizzled panel for each 64 of the head size. Tensor maps run along dim, row, head and batch.
#pragma once
#include <kw/wgmma.cuh>

#include "general.cuh"
#include "softmax.cuh"

constexpr int PANELS = DIM / 64;

// Heads go in sections that fit L2 together. Within one, the longest tiles of all go first.
struct Sections {
  u32 per_head, section_heads;

  struct Place {
    u32 flat_head, rank;
  };
  KW_INLINE Place locate(u32 index, u32 all_heads) const {
    const u32 before = index / (section_heads * per_head) * section_heads,
              within = index - before * per_head, width = lesser(section_heads, all_heads - before);
    return {before + within % width, within / width};
  }
};

// Loads a box to the same rows of each of a tile's panels.
template <int ROWS>
KW_INLINE void load_panels(SharedAddress to, const TensorMap& map, Barrier full, int row, int head,
                           int batch) {
#pragma unroll
  for (int panel = 0; panel < PANELS; ++panel)
    tma_load(to + panel * ROWS * PANEL_ROW_BYTES, map, full, 64 * panel, row, head, batch);
}

// TMA zeroes what lies beyond the tensor, but not beyond a shorter sequence, and 0 x NaN is NaN.
// The warpgroup must meet afterwards.
template <int ROWS>
KW_INLINE void clear_rows(SharedAddress tile, int valid) {
  for (int at = valid * PANEL_ROW_BYTES + threadIdx.x % WARPGROUP_THREADS * 16;
       at < ROWS * PANEL_ROW_BYTES; at += WARPGROUP_THREADS * 16) {
    for (int panel = 0; panel < PANELS; ++panel) {
      asm volatile(
          "st.shared.v4.u32 [%0], {0, 0, 0, 0};" ::"r"(tile + panel * ROWS * PANEL_ROW_BYTES + at)
          : "memory");
    }
  }
  fence_async_shared();
}

// Lets the producer refill a stage, once every warp has.
template <int COUNT>
KW_INLINE void release(Ring<COUNT>& ring) {
  if (threadIdx.x % 32 == 0) ring.empty().arrive();
  ring.advance();
}

// products = 64 rows of a tile of OWN_ROWS, times the transpose of a tile of ROWS.
template <int OWN_ROWS, int ROWS>
KW_INLINE void issue_products(float (&products)[ROWS / 2], SharedAddress own, SharedAddress other) {
  const u64 a = k_major_descriptor(own), b = k_major_descriptor(other);
  wgmma_fence(products);
#pragma unroll
  for (int step = 0; step < DIM / 16; ++step) {
    wgmma<Element, ROWS>(products, advanced(a, step / 4 * OWN_ROWS * 8 + step % 4 * 2),
                         advanced(b, step / 4 * ROWS * 8 + step % 4 * 2), step > 0);
  }
  wgmma_commit();
}

// sums += weights, times a tile of ROWS.
template <int ROWS>
KW_INLINE void issue_sums(float (&sums)[DIM / 2], u32 (&weights)[ROWS / 4], SharedAddress tile,
                          bool accumulate = true) {
  const u64 b = mn_major_descriptor(tile, ROWS * PANEL_ROW_BYTES);
  wgmma_fence(sums, weights);
#pragma unroll
  for (int step = 0; step < ROWS / 16; ++step)
    wgmma_from_registers<Element, DIM, true>(sums, weights + 4 * step, advanced(b, 128 * step),
                                             accumulate || step > 0);
  wgmma_commit();
}

// With a cap, products become tanh(scale x product / cap), to about 2e-7. tanh.approx is off by
// 5e-4, which the cap would magnify.
template <int COUNT>
KW_INLINE void bend(float (&products)[COUNT], const General& p) {
  const float factor = __fdividef(2 * LOG2E * p.scale, p.cap);
#pragma unroll
  for (int i = 0; i < (CAPPED ? COUNT : 0); ++i)
    products[i] = 1 - __fdividef(2, 1 + fast_exp2(products[i] * factor));
}
// What takes a bent product to a base-2 exponent.
KW_INLINE float scale_log2(const General& p) { return (CAPPED ? p.cap : p.scale) * LOG2E; }

// Where a warp's 16 rows of results go.
struct Strip {
  const TensorMap& map;
  Element* tensor;
  const Strides& strides;
  const Sequence& sequence;
  int head, first, end;

  // TMA clips a box to the tensor, but not to a packed sequence.
  template <class S>
  KW_INLINE void store(S& staging, const float (&sums)[DIM / 2], const float (&factors)[2]) const {
    if (PACKED && first + 16 > end) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int row = first + threadIdx.x % 32 / 4 + 8 * half;
        if (row < end)
          store_row(tensor + strides.offset(0, head, sequence.start + row), sums, half,
                    factors[half]);
      }
      return;
    }
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel) {
      float values[32];
#pragma unroll
      for (int i = 0; i < 32; ++i) values[i] = sums[32 * panel + i] * factors[i / 2 % 2];
      staging.store(values, map, 64 * panel, sequence.start + first, head,
                    PACKED ? 0 : sequence.index);
    }
  }
};
