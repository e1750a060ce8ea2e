// Hides an epilogue that needs all of a tile's sums. Of two consumers, the first takes the tensor
// cores for its last few k-blocks. Each then finishes its rows while the other multiplies.
#pragma once
#include <kw/tile_pipeline.cuh>

namespace kw {

// A main loop's additions (see PlainLoop) around those of `inner`, for one tile.
template <int STAGE_COUNT, class Inner>
struct Staggered {
  static constexpr int BARRIER = 4, THREADS = 2 * WARPGROUP_THREADS;
  static constexpr int AHEAD = STAGE_COUNT - 1;  // the second holds a stage while it waits

  Inner& inner;
  int consumer, block = 0;
  // Over a short k the first consumer could come to the barrier twice before the second came once.
  int end;

  KW_INLINE Staggered(Inner& inner, int consumer, const TileWork& work)
      : inner(inner),
        consumer(consumer),
        end(work.k_end - work.k_begin > STAGE_COUNT ? work.k_end : -1) {}

  KW_INLINE void prepare(SharedAddress stage, int next) {
    block = next;
    if (consumer == 1 && block == end - AHEAD) named_sync(BARRIER, THREADS);
    inner.prepare(stage, block);
  }

  KW_INLINE void meanwhile() {
    if (consumer == 0 && block == end - 1) named_arrive(BARRIER, THREADS);
    inner.meanwhile();
  }
};

}  // namespace kw
