// Hides an epilogue that needs all of a tile's sums. The consumers take the tensor cores in turn
// for their last few k-blocks. Each then finishes its rows while another multiplies.
#pragma once
#include <kw/tile_pipeline.cuh>

namespace kw {

// A main loop's additions (see PlainLoop) around those of `inner`, for one tile.
template <int STAGE_COUNT, class Inner>
struct Staggered {
  static constexpr int BARRIERS = 4, THREADS = 2 * WARPGROUP_THREADS, NEVER = -1;
  static constexpr int MOST_AHEAD = STAGE_COUNT - 1;  // a consumer holds a stage while it waits

  Inner& inner;
  int consumer, block = 0, waits_at = NEVER, signals_at = NEVER;

  // The first `busy` consumers take part, each for `ahead` k-blocks.
  KW_INLINE Staggered(Inner& inner, int consumer, const TileWork& work, int ahead = MOST_AHEAD,
                      int busy = 2)
      : inner(inner), consumer(consumer) {
    // Over a short k, one could come to a barrier twice before the next came once.
    if (!ahead || work.k_end - work.k_begin <= STAGE_COUNT) return;
    if (consumer > 0) waits_at = work.k_end - lesser(ahead, MOST_AHEAD);
    if (consumer + 1 < busy) signals_at = work.k_end - 1;
  }

  KW_INLINE void prepare(SharedAddress stage, int next) {
    block = next;
    if (block == waits_at) named_sync(BARRIERS + consumer, THREADS);
    inner.prepare(stage, block);
  }

  KW_INLINE void meanwhile() {
    if (block == signals_at) named_arrive(BARRIERS + consumer + 1, THREADS);
    inner.meanwhile();
  }
};

}  // namespace kw
