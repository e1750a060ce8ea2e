// Keeps the blocks of a persistent product in step. Over many waves they drift apart, and then each
// reads from DRAM what its neighbours read before. So no block starts on a tile until all are
// within SLACK k-blocks of finishing the last. It is only advice: a block that waits long gives it
// up.
#pragma once
#include <kw/tile_pipeline.cuh>

namespace kw {

// For one producer thread of each block. With no counts it does nothing. See `pacing` in
// tile-pipeline.ts.
struct Pace {
  static constexpr int SLACK = 8, MOST_TRIES = 256;

  u32* counts;  // of arrivals, and of blocks that have left; zero before and after the launch
  u32 due = 0;
  bool patient = true;

  KW_INLINE u32 arrivals() const {
    u32 seen;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counts) : "memory");
    return seen;
  }

  // Loads a tile by `load`, which takes a TileWork.
  template <class Load>
  KW_INLINE void load_tile(TileWork work, Load load) {
    if (!counts) return load(work);
    for (int tries = 0; patient && due && arrivals() < due;) patient = ++tries < MOST_TRIES;
    const int late = lesser(SLACK, work.k_end - work.k_begin);
    TileWork rest = work;
    if (work.backwards)
      work.k_begin = rest.k_end = work.k_begin + late;
    else
      work.k_end = rest.k_begin = work.k_end - late;
    load(work);
    atomicAdd(counts, 1), due += gridDim.x;
    load(rest);
  }

  KW_INLINE void leave() const {
    if (!counts) return;
    __threadfence();
    if (atomicInc(counts + 1, gridDim.x - 1) == gridDim.x - 1) atomicExch(counts, 0);
  }
};

}  // namespace kw
