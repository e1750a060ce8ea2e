// FlashAttention on Hopper: persistent and warp-specialised, with TMA and wgmma.
//   Tile          BLOCK_M queries x BLOCK_N keys; 64 queries for each consumer warpgroup
//   Launch        one block an SM, which takes tiles from a counter, the longest first
//   Memory        rings of Q_STAGES Q tiles, and of two K and two V tiles. Weights stay in
//                 registers.
//   Overlap       a consumer issues the next block's Q Kᵀ and the last block's P V together, and
//                 takes the softmax while the second runs. This carries on from one tile into the
//                 next. With PING_PONG the consumers issue in turns, so one's softmax hides under
//                 another's products.
//   Options       all of general.cuh's but a mask. A window leaves out the blocks before it.
//   Accumulation  f32, from f16 or bf16
//   Runs on       sm_90a, and the cpu device with its tier
#include "wgmma_loads.cuh"

constexpr int THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;
constexpr int PRODUCER_REGISTERS = CONSUMERS == 2 ? 24 : 32,
              CONSUMER_REGISTERS = CONSUMERS == 2 ? 240 : 160;
// Named barriers: one for each consumer's turn, and one for its own four warps.
constexpr int TURN_BARRIER = 1, OWN_BARRIER = TURN_BARRIER + CONSUMERS;

using Outputs = OutputsOf<Element, float>;

struct Consumer {
  Rings& rings;
  const General& p;
  const int warp;  // among the consumers' warps
  // Initialised only because CUDA 12.8 serialises wgmma on undefined registers.
  float output[DIM / 2] = {}, scores[BLOCK_N / 2] = {};
  u32 weights[BLOCK_N / 4];
  Softmax softmax;

  KW_INLINE Consumer(Rings& rings, const General& p, int warp) : rings(rings), p(p), warp(warp) {}

  KW_INLINE int index() const { return warp / 4; }

  KW_INLINE void await_turn() const {
    if (PING_PONG) named_sync(TURN_BARRIER + index(), 2 * WARPGROUP_THREADS);
  }
  KW_INLINE void pass_turn() const {
    if (PING_PONG)
      named_arrive(TURN_BARRIER + (index() + 1 == CONSUMERS ? 0 : index() + 1),
                   2 * WARPGROUP_THREADS);
  }

  KW_INLINE SharedAddress values() const { return rings.shared + V_AT + rings.v.stage * KV_BYTES; }

  // Without `uniform`, each wgmma would wait for its descriptor to be copied.
  KW_INLINE SharedAddress queries() const {
    return rings.shared + uniform(rings.q.stage * Q_BYTES + index() * 64 * PANEL_ROW_BYTES);
  }

  KW_INLINE void issue_scores(SharedAddress q) {
    issue_products<BLOCK_M, BLOCK_N>(scores, q, rings.shared + K_AT + rings.k.stage * KV_BYTES);
  }

  KW_INLINE void issue_output(bool accumulate) {
    const SharedAddress v = values();
    rings.v.wait_until_full();
    issue_sums<BLOCK_N>(output, weights, v, accumulate);
  }

  KW_INLINE void clear_padding(int valid) const {
    if (!PADDED || valid >= BLOCK_N) return;
    rings.v.wait_until_full();
    clear_rows<BLOCK_N>(values(), valid);
    named_sync(OWN_BARRIER + index(), WARPGROUP_THREADS);
  }

  // Frees what the scores have read, and turns them into weights. Returns whether the output needs
  // rescaling.
  KW_INLINE bool weigh(const Work& tile, int start, bool may_mask) {
    release(rings.k);
    if (start == tile.first_block(p)) release(rings.q);
    bend(scores, p);
    if (may_mask) {
      const int row = 16 * warp + threadIdx.x % 32 / 4;
      const Span upper = tile.seen_by(p, row), lower = tile.seen_by(p, row + 8);
      mask(scores, upper.end - start, lower.end - start);
      if (WINDOWED) mask_before(scores, upper.begin - start, lower.begin - start);
    }
    const bool moved = (may_mask || !softmax.stays(scores, scale_log2(p))) &&
                       softmax.follow(scores, scale_log2(p));
    softmax.exponentiate(scores, scale_log2(p));
    pin(scores);
    return moved;
  }

  // Issues the scores of the block at `start` and the output of the block before, and waits for the
  // first.
  KW_INLINE void issue_both(bool accumulate) {
    const SharedAddress q = queries();
    rings.k.wait_until_full();
    await_turn();
    issue_scores(q);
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

  KW_INLINE void step(const Work& tile, int start, bool accumulate, bool may_mask) {
    issue_both(accumulate);
    const bool moved = weigh(tile, start, may_mask);
    finish_both();
    if (moved) softmax.rescale(output);
  }

  template <class S>
  KW_INLINE void store(S& staging, const TensorMap& map, const Outputs& out, const Work& tile,
                       Softmax::Totals totals) {
    const Sequence s = tile.sequence(p);
    const int first = tile.first + 16 * warp, lane = threadIdx.x % 32;
    if (first >= s.queries) return;
#pragma unroll
    for (int half = 0; half < (HAS_SINKS ? 2 : 0); ++half)
      totals.inverse[half] *= p.add_sink(totals.lse[half], tile.head);
    Strip{map, out.o, p.queries, s, tile.head, first, s.queries}.store(staging, output,
                                                                       totals.inverse);
    const int query = first + lane / 4 + lane % 2 * 8;
    if (HAS_LSE && lane % 4 < 2 && query < s.queries)
      out.lse[p.row_at(s, tile.head, query)] = lane % 2 ? totals.lse[1] : totals.lse[0];
  }

  KW_INLINE void run(const TensorMap& o, const Outputs& out) {
    Staging<Element, 64, WARP_STAGING_BYTES> staging{rings.shared + STAGING_AT +
                                                     warp * WARP_STAGING_BYTES};
    if (index() == CONSUMERS - 1) pass_turn();
    Work tile = rings.take();
    if (PACKED && tile.first < 0) return;
    int start = tile.last_block(p);
    rings.k.wait_until_full();
    issue_scores(queries());
    wgmma_wait<0>(scores);
    softmax.reset();
    weigh(tile, start, true);
    pack_weights(weights, scores);

    for (;;) {
      // Keys go from the diagonal backwards, so the blocks that need a mask come first.
      clear_padding(tile.length - start);
      const int lowest = tile.first_block(p);
      bool accumulate = false;
      const auto step_down_to = [&](int end, bool may_mask) {
#pragma unroll 1
        for (; start > end; accumulate = true) step(tile, start -= BLOCK_N, accumulate, may_mask);
      };
      if (CAUSAL) step_down_to(greater(tile.seen_by(p, 0).end, lowest), true);
      step_down_to(WINDOWED ? tile.seen_by(p, BLOCK_M - 1).begin + BLOCK_N - 1 : 0, false);
      if (WINDOWED) step_down_to(lowest, true);

      const Work next = rings.take();
      if (next.first < 0) {
        issue_output(accumulate);
        wgmma_wait<0>(output, weights);
        store(staging, o, out, tile, softmax.totals(scale_log2(p)));
        return staging.drain();
      }
      start = next.last_block(p);
      issue_both(accumulate);
      const Softmax::Totals totals = softmax.totals(scale_log2(p));
      softmax.reset();
      weigh(next, start, true);
      finish_both();
      store(staging, o, out, tile, totals);
      tile = next;
    }
  }
};

__global__ void __launch_bounds__(THREADS, 1)
    attention_wgmma(const __grid_constant__ General p, const __grid_constant__ Schedule schedule,
                    const __grid_constant__ Maps maps, const __grid_constant__ Outputs out) {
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
    release_registers<PRODUCER_REGISTERS>();
    if (warp == 1)
      produce_values(rings, p, maps);
    else if (warp == 0 && elect_one())
      produce_scores(rings, p, maps, schedule);
  } else {
    claim_registers<CONSUMER_REGISTERS>();
    Consumer(rings, p, warp - 4).run(maps.o, out);
  }
}
