// Hands a persistent kernel's tiles to its clusters as they come free. In a fixed order, blocks
// drift apart over hundreds of tiles, and those that share an operand no longer meet in L2.
#pragma once
#include <kw/hopper.cuh>

namespace kw {

// Each cluster of BLOCKS starts on the tile of its own number, and there are at least as many
// tiles.
template <int BLOCKS>
struct TileQueue {
  SharedAddress place;  // of two barriers and a tile's number
  u32* counter;         // zero before and after the launch
  u32 tiles;

  KW_INLINE Barrier full() const { return {place}; }
  KW_INLINE Barrier empty() const { return {place + Barrier::BYTES}; }
  KW_INLINE SharedAddress slot() const { return place + 2 * Barrier::BYTES; }

  // `readers` is how many warps of a block call `for_each`.
  KW_INLINE void init(int readers) const { full().init(1), empty().init(readers * BLOCKS); }

  KW_INLINE void release() const {
    if constexpr (BLOCKS == 1)
      empty().arrive();
    else
      empty().arrive_at(0);
  }

  KW_INLINE void send(u32 tile) const {
    if constexpr (BLOCKS == 1) {
      asm volatile("st.shared.u32 [%0], %1;" ::"r"(slot()), "r"(tile) : "memory");
      full().arrive();
    } else {
#pragma unroll
      for (int rank = 0; rank < BLOCKS; ++rank) {
        asm volatile(
            "{ .reg .b32 to, barrier;\n"
            "mapa.shared::cluster.u32 to, %0, %2; mapa.shared::cluster.u32 barrier, %1, %2;\n"
            "mbarrier.arrive.expect_tx.shared::cluster.b64 _, [barrier], 4;\n"
            "st.async.shared::cluster.mbarrier::complete_tx::bytes.u32 [to], %3, [barrier]; }" ::
                "r"(slot()),
            "r"(full().address), "r"(rank), "r"(tile)
            : "memory");
      }
    }
  }

  // For a whole warp, or for one thread. One of those is the `dealer`, and draws the next tile as
  // it ends one. Every tile draws once, which wraps the counter back to zero.
  template <bool WHOLE_WARP, class Visit>
  KW_INLINE void for_each(bool dealer, Visit visit) const {
    dealer &= blockIdx.x % BLOCKS == 0;
    u32 phase = 0;
    for (u32 tile = blockIdx.x / BLOCKS; tile < tiles; phase ^= 1) {
      visit(tile);
      if (dealer) {
        const u32 next = gridDim.x / BLOCKS + atomicInc(counter, tiles - 1);
        empty().wait(phase ^ 1);
        send(next);
      }
      full().wait(phase);
      asm volatile("ld.shared.u32 %0, [%1];" : "=r"(tile) : "r"(slot()) : "memory");
      if constexpr (WHOLE_WARP) tile = uniform(tile), __syncwarp();
      if (!WHOLE_WARP || threadIdx.x % 32 == 0) release();
    }
    // The block must stay until its neighbour's last signals have reached it.
    if (dealer) empty().wait(phase ^ 1);
  }
};

}  // namespace kw
