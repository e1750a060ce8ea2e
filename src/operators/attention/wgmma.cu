// FlashAttention on Hopper: persistent and warp-specialised, with TMA and wgmma.
//   Tile          BLOCK_M queries x BLOCK_N keys; 64 queries for each consumer warpgroup
//   Launch        one block an SM, which takes tiles from a counter, the longest first
//   Memory        rings of Q_STAGES Q tiles, and of two K and two V tiles. Weights stay in
//                 registers.
//   Overlap       a consumer issues the next block's Q Kᵀ and the last block's P V together, and
//                 takes the softmax while the second runs. This carries on from one tile into the
//                 next. With PING_PONG the consumers issue in turns, so one's softmax hides under
//                 another's products.
//   Accumulation  f32, from f16 or bf16
//   Runs on       sm_90a
#include <kw/wgmma.cuh>

#include "softmax.cuh"

constexpr int CONSUMERS = BLOCK_M / 64, THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS,
              PANELS = DIM / 64, KV_STAGES = 2;
constexpr int Q_PANEL_BYTES = BLOCK_M * PANEL_ROW_BYTES, Q_BYTES = PANELS * Q_PANEL_BYTES;
constexpr int KV_PANEL_BYTES = BLOCK_N * PANEL_ROW_BYTES, KV_BYTES = PANELS * KV_PANEL_BYTES;
// Shared memory, in order. wgmma.ts sizes it.
constexpr int K_AT = Q_STAGES * Q_BYTES, V_AT = K_AT + KV_STAGES * KV_BYTES,
              STAGING_AT = V_AT + KV_STAGES * KV_BYTES;
constexpr int BARRIERS_AT = STAGING_AT + 4 * CONSUMERS * WARP_STAGING_BYTES,
              TILES_AT = BARRIERS_AT + 128;
// Named barriers: one for each consumer's turn, and one for its own four warps.
constexpr int TURN_BARRIER = 1, OWN_BARRIER = TURN_BARRIER + CONSUMERS;

struct Maps {
  TensorMap q, k, v, o;
};

// Heads go in sections whose K and V fit L2 together. Within one, the last queries go first.
struct Schedule {
  u32* counter;  // zero before and after the launch
  u32 tiles, per_head, section_heads;
};

// The producer hands each to the consumers beside its Q. `first` is negative after the last.
struct Tile {
  int first, head, batch, length;

  KW_INLINE int last_block(const Problem& p) const {
    return u32(greater(p.visible(first + BLOCK_M - 1, length) - 1, 0)) / BLOCK_N * BLOCK_N;
  }
};

struct Rings {
  SharedAddress shared;
  Ring<Q_STAGES> q;
  Ring<KV_STAGES> k, v;

  KW_INLINE explicit Rings(SharedAddress shared)
      : shared(shared), q{shared + BARRIERS_AT}, k{q.barriers + 32}, v{k.barriers + 32} {}

  KW_INLINE void put(const Tile& tile) const {
    asm volatile("st.shared.v4.s32 [%0], {%1, %2, %3, %4};" ::"r"(shared + TILES_AT + 16 * q.stage),
                 "r"(tile.first), "r"(tile.head), "r"(tile.batch), "r"(tile.length)
                 : "memory");
  }
  KW_INLINE Tile take() const {
    Tile tile;
    q.wait_until_full();
    asm volatile("ld.shared.v4.s32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(tile.first), "=r"(tile.head), "=r"(tile.batch), "=r"(tile.length)
                 : "r"(shared + TILES_AT + 16 * q.stage)
                 : "memory");
    return {uniform(tile.first), uniform(tile.head), uniform(tile.batch), uniform(tile.length)};
  }
};

template <int COUNT>
KW_INLINE void load(Ring<COUNT>& ring, SharedAddress tiles, int panel_bytes, const TensorMap& map,
                    int row, int head, int batch) {
  ring.full().expect(PANELS * panel_bytes);
#pragma unroll
  for (int panel = 0; panel < PANELS; ++panel)
    tma_load(tiles + (ring.stage * PANELS + panel) * panel_bytes, map, ring.full(), 64 * panel, row,
             head, batch);
  ring.advance();
}

// One thread loads Q and K, and takes the tiles. Another follows it with V, so neither holds the
// other up.
KW_INLINE void produce_scores(Rings& rings, const Problem& p, const Maps& maps,
                              const Schedule& schedule) {
  for (u32 index = blockIdx.x; index < schedule.tiles;) {
    const u32 before =
                  index / (schedule.section_heads * schedule.per_head) * schedule.section_heads,
              within = index - before * schedule.per_head;
    const u32 width = lesser(schedule.section_heads, u32(p.batch * p.heads) - before),
              flat_head = before + within % width;
    const int batch = flat_head / p.heads;
    const Tile tile{int(schedule.per_head - 1 - within / width) * BLOCK_M,
                    int(flat_head) - batch * p.heads, batch, p.keys_in(batch)};
    rings.q.wait_until_empty();
    rings.put(tile);
    load(rings.q, rings.shared, Q_PANEL_BYTES, maps.q, tile.first, tile.head, batch);
#pragma unroll 1
    for (int start = tile.last_block(p), kv_head = u32(tile.head) / p.group; start >= 0;
         start -= BLOCK_N) {
      // Late, so that a block claims its next tile only when it is nearly free. Every tile draws
      // once, which wraps the counter.
      if (start == 0) index = gridDim.x + atomicInc(schedule.counter, schedule.tiles - 1);
      rings.k.wait_until_empty();
      load(rings.k, rings.shared + K_AT, KV_PANEL_BYTES, maps.k, start, kv_head, batch);
    }
  }
  rings.q.wait_until_empty();
  rings.put({-1});
  rings.q.full().arrive();
}

// For a whole warp, of which one lane loads.
KW_INLINE void produce_values(Rings& rings, const Problem& p, const Maps& maps) {
  for (Tile tile = rings.take(); tile.first >= 0; tile = rings.take()) {
    if (elect_one()) rings.q.empty().arrive();
    rings.q.advance();
#pragma unroll 1
    for (int start = tile.last_block(p), kv_head = u32(tile.head) / p.group; start >= 0;
         start -= BLOCK_N) {
      rings.v.wait_until_empty();
      Ring<KV_STAGES> own = rings.v;
      if (elect_one())
        load(own, rings.shared + V_AT, KV_PANEL_BYTES, maps.v, start, kv_head, tile.batch);
      rings.v.advance();
    }
  }
}

struct Consumer {
  Rings& rings;
  const Problem& p;
  const int warp;  // among the consumers' warps
  // Initialised only because CUDA 12.8 serialises wgmma on undefined registers.
  float output[DIM / 2] = {}, scores[BLOCK_N / 2] = {};
  u32 weights[BLOCK_N / 4];
  Softmax softmax;

  KW_INLINE Consumer(Rings& rings, const Problem& p, int warp) : rings(rings), p(p), warp(warp) {}

  KW_INLINE int index() const { return warp / 4; }

  template <int COUNT>
  static KW_INLINE void release(Ring<COUNT>& ring) {
    if (threadIdx.x % 32 == 0) ring.empty().arrive();
    ring.advance();
  }

  KW_INLINE void await_turn() const {
    if (PING_PONG) named_sync(TURN_BARRIER + index(), 2 * WARPGROUP_THREADS);
  }
  KW_INLINE void pass_turn() const {
    if (PING_PONG)
      named_arrive(TURN_BARRIER + (index() + 1 == CONSUMERS ? 0 : index() + 1),
                   2 * WARPGROUP_THREADS);
  }

  KW_INLINE void issue_scores() {
    const u64 q =
        k_major_descriptor(rings.shared + rings.q.stage * Q_BYTES + index() * 64 * PANEL_ROW_BYTES);
    const u64 k = k_major_descriptor(rings.shared + K_AT + rings.k.stage * KV_BYTES);
    wgmma_fence(scores);
#pragma unroll
    for (int step = 0; step < DIM / 16; ++step) {
      wgmma<Element, BLOCK_N>(scores, advanced(q, step / 4 * Q_PANEL_BYTES / 16 + step % 4 * 2),
                              advanced(k, step / 4 * KV_PANEL_BYTES / 16 + step % 4 * 2), step > 0);
    }
    wgmma_commit();
  }

  KW_INLINE void issue_output(bool accumulate) {
    const u64 v =
        mn_major_descriptor(rings.shared + V_AT + rings.v.stage * KV_BYTES, KV_PANEL_BYTES);
    rings.v.wait_until_full();
    wgmma_fence(output, weights);
#pragma unroll
    for (int step = 0; step < BLOCK_N / 16; ++step)
      wgmma_from_registers<Element, DIM, true>(output, weights + 4 * step, advanced(v, 128 * step),
                                               accumulate || step > 0);
    wgmma_commit();
  }

  // TMA zeroes what lies beyond the tensor, but not beyond a shorter sequence, and 0 x NaN is NaN.
  KW_INLINE void clear_padding(int valid) const {
    if (!HAS_LENGTHS || valid >= BLOCK_N) return;
    rings.v.wait_until_full();
    for (int at = valid * PANEL_ROW_BYTES + threadIdx.x % WARPGROUP_THREADS * 16;
         at < KV_PANEL_BYTES; at += WARPGROUP_THREADS * 16) {
      for (int panel = 0; panel < PANELS; ++panel) {
        asm volatile("st.shared.v4.u32 [%0], {0, 0, 0, 0};" ::"r"(rings.shared + V_AT +
                                                                  rings.v.stage * KV_BYTES +
                                                                  panel * KV_PANEL_BYTES + at)
                     : "memory");
      }
    }
    fence_async_shared();
    named_sync(OWN_BARRIER + index(), WARPGROUP_THREADS);
  }

  // Frees what the scores have read, and turns them into weights. Returns whether the output needs
  // rescaling.
  KW_INLINE bool weigh(const Tile& tile, int start, bool may_mask) {
    release(rings.k);
    if (start == 0) release(rings.q);
    if (may_mask) {
      const int query = tile.first + 16 * warp + threadIdx.x % 32 / 4;
      mask(scores, p.visible(query, tile.length) - start,
           p.visible(query + 8, tile.length) - start);
    }
    const bool moved = softmax.weigh(scores, p.scale * LOG2E);
    pin(scores);
    return moved;
  }

  // Issues the scores of the block at `start` and the output of the block before, and waits for the
  // first.
  KW_INLINE void issue_both(bool accumulate) {
    rings.k.wait_until_full();
    await_turn();
    issue_scores();
    issue_output(accumulate);
    pass_turn();
    wgmma_wait<1>(scores);
  }

  // Only once the output's product has ended may its weights be replaced.
  KW_INLINE void finish_both() {
    // This passes at once. Its loop keeps ptxas from hoisting the wait above the softmax.
    rings.v.wait_until_full();
    wgmma_wait<0>(output, weights);
    release(rings.v);
    pack_weights(weights, scores);
  }

  KW_INLINE void step(const Tile& tile, int start, bool accumulate, bool may_mask) {
    issue_both(accumulate);
    const bool moved = weigh(tile, start, may_mask);
    finish_both();
    if (moved) softmax.rescale(output);
  }

  template <class S>
  KW_INLINE void store(S& staging, const TensorMap& map, const Tile& tile,
                       const Softmax::Totals& totals) {
    const int first = tile.first + 16 * warp, lane = threadIdx.x % 32;
    if (first >= p.seq) return;
#pragma unroll
    for (int panel = 0; panel < PANELS; ++panel) {
      float values[32];
#pragma unroll
      for (int i = 0; i < 32; ++i) values[i] = output[32 * panel + i] * totals.inverse[i / 2 % 2];
      staging.store(values, map, 64 * panel, first, tile.head, tile.batch);
    }
    if (HAS_LSE && lane % 4 < 2)
      p.store_lse(tile.batch, tile.head, first + lane / 4 + lane % 2 * 8,
                  lane % 2 ? totals.lse[1] : totals.lse[0]);
  }

  KW_INLINE void run(const TensorMap& o) {
    Staging<Element, 64, WARP_STAGING_BYTES> staging{rings.shared + STAGING_AT +
                                                     warp * WARP_STAGING_BYTES};
    if (index() == CONSUMERS - 1) pass_turn();
    Tile tile = rings.take();
    int start = tile.last_block(p);
    rings.k.wait_until_full();
    issue_scores();
    wgmma_wait<0>(scores);
    softmax.reset();
    weigh(tile, start, true);
    pack_weights(weights, scores);

    for (;;) {
      // Keys go from the diagonal backwards, so the blocks that need a mask come first.
      clear_padding(tile.length - start);
      bool accumulate = false;
      if constexpr (CAUSAL) {
#pragma unroll 1
        for (const int unmasked = p.visible(tile.first, tile.length); start > unmasked;
             accumulate = true)
          step(tile, start -= BLOCK_N, accumulate, true);
      }
#pragma unroll 1
      for (; start > 0; accumulate = true) step(tile, start -= BLOCK_N, accumulate, false);

      const Tile next = rings.take();
      if (next.first < 0) {
        issue_output(accumulate);
        wgmma_wait<0>(output, weights);
        store(staging, o, tile, softmax.totals(p.scale * LOG2E));
        return staging.drain();
      }
      start = next.last_block(p);
      issue_both(accumulate);
      const Softmax::Totals totals = softmax.totals(p.scale * LOG2E);
      softmax.reset();
      weigh(next, start, true);
      finish_both();
      store(staging, o, tile, totals);
      tile = next;
    }
  }
};

__global__ void __launch_bounds__(THREADS, 1)
    attention_wgmma(const __grid_constant__ Problem p, const __grid_constant__ Schedule schedule,
                    const __grid_constant__ Maps maps) {
  Rings rings(aligned_dynamic_shared());
  const int warp = warp_index();
  if (warp == 0 && elect_one()) {
    prefetch(maps.q), prefetch(maps.k), prefetch(maps.v), prefetch(maps.o);
    rings.q.init(4 * CONSUMERS + 1), rings.k.init(4 * CONSUMERS), rings.v.init(4 * CONSUMERS);
    Barrier::publish_inits();
  }
  __syncthreads();
  wait_for_previous_launch();
  let_next_launch_start();

  if (warp < 4) {
    release_registers<CONSUMERS == 2 ? 24 : 32>();
    if (warp == 1)
      produce_values(rings, p, maps);
    else if (warp == 0 && elect_one())
      produce_scores(rings, p, maps, schedule);
  } else {
    claim_registers<CONSUMERS == 2 ? 240 : 160>();
    Consumer(rings, p, warp - 4).run(maps.o);
  }
}
