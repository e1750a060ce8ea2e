// The 4-bit product on Hopper, for many rows of x. The weights are wgmma's A, from registers.
//   Tile          ROWS weight rows x TOKENS rows of x x 128 of k, by four chains of products. With
//                 two ROW_TILES each has 64 rows; with one, pairs take the steps in turns. Two
//                 CONSUMERS unpack for one chain while their other multiplies. Four have a chain
//                 each, which hides more latency where the registers allow.
//   Launch        `arrange_x`; persistent blocks over the tiles and SPLIT_K parts of k; then, if
//                 there are several, `merge_splits`. Weights load while x is still being arranged.
//   Memory        a TMA ring of STAGES. With STAGED, results leave through TMA too.
//   Accumulation  f32, in a fixed order
//   Runs on       sm_90a, and the cpu device with its tier
#include "chain.cuh"

constexpr int ROWS = 128 * ROW_TILES, THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;
constexpr int CHAINS = 4 / CONSUMERS, STRIPS = lesser(CHAINS, ROW_TILES);  // of each warp
constexpr int TURN = 2 / ROW_TILES;  // the steps of k that give every chain one
constexpr bool EXCHANGES = CHAINS == 1 && TURN == 2;
constexpr u32 BAND = 8;  // tiles of x that are in flight together, and fit L2
// Shared memory, in order. wgmma.ts sizes it. A stage has a piece of x, codes and scales.
constexpr int CODES_AT = ceil_div(PIECE_BYTES, 128) * 128, SCALES_AT = CODES_AT + 64 * ROWS,
              WEIGHT_BYTES = (64 + 4 * GROUPS) * ROWS;
constexpr int STAGE_BYTES = ceil_div(CODES_AT + WEIGHT_BYTES, 1024) * 1024;
constexpr int STAGING_AT = STAGES * STAGE_BYTES,
              EXCHANGE_AT = STAGING_AT + 4 * CONSUMERS * WARP_STAGING_BYTES,
              BARRIERS_AT = EXCHANGE_AT + (EXCHANGES ? 4 * ROWS * TOKENS : 0);

struct Maps {
  TensorMap codes, scales, y;
};

struct Work {
  int x_tile, first_row, split, begin, end;
};

template <class Visit>
KW_INLINE void for_each_work(const Problem& p, const Pieces& pieces, Visit visit) {
  const u32 parts = ceil_div(u32(p.n), u32(ROWS)) * SPLIT_K, turns = pieces.steps / TURN;
#pragma unroll 1
  for (u32 unit = blockIdx.x; unit < parts * pieces.tiles; unit += gridDim.x) {
    const u32 first = unit / (BAND * parts) * BAND, within = unit - first * parts;
    const u32 height = lesser(BAND, pieces.tiles - first), part = within / height;
    const u32 split = part % SPLIT_K;
    visit(Work{int(first + within % height), int(part / SPLIT_K * ROWS), int(split),
               int(turns * split / SPLIT_K * TURN), int(turns * (split + 1) / SPLIT_K * TURN)});
  }
}

KW_INLINE void release(Barrier empty) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) empty.arrive();
}

struct Consumer {
  const SharedAddress shared;
  const int warp, lane = threadIdx.x % 32;  // `warp` counts the consumers' warps
  Chain chains[CHAINS];

  KW_INLINE int strip(int chain) const {
    return ROW_TILES * (warp % 8) + (chain + warp / 8) % ROW_TILES;
  }

  KW_INLINE void prepare(int which, int at, int group) {
    const uint4* codes = shared_at<uint4>(at + CODES_AT) + 64 * strip(which) + lane;
    const uint4 low = codes[0], high = codes[32];
    const u32 words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
    const uint2 scales =
        shared_at<uint2>(at + SCALES_AT)[8 * (strip(which) * GROUPS + group) + lane / 4];
    const Scaling rows[2] = {Scaling(scales.x), Scaling(scales.y)};
    chains[which].rescale(rows, shared_at<float4>(at + X_SUMS_AT + 4 * group * TOKENS) + lane % 4);
    chains[which].unpack(rows, words + group * GROUP / 16);
  }

  // A chain is prepared in the same pass of the loop as the wait that frees it. Otherwise the
  // compiler adds a wait for both. A stage is released when its last product has ended.
  KW_INLINE void multiply_by_two(Ring<STAGES>& ring, const Work& work) {
    ring.wait_until_full();
    prepare(0, ring.stage * STAGE_BYTES, 0);
    Barrier last{};
    int step = work.begin;
#pragma unroll 1
    do {
      Ring<STAGES> taken[2] = {ring, ring};
      if (TURN == 2) ring.advance(), taken[1] = ring;
      ring.advance();
#pragma unroll
      for (int i = 0; i < 2 * GROUPS; ++i) {
        const int at = taken[i % 2].stage * STAGE_BYTES;
        if (i == 1 && TURN == 2) taken[1].wait_until_full();
        if (i > 0) prepare(i % 2, at, i / 2);
        chains[i % 2].issue(shared + at, i / 2);
        wgmma_wait<1>(chains[(i + 1) % CHAINS].sums);
        if (i == 0 && step > work.begin) release(last);
      }
      if (TURN == 2) release(taken[0].empty());
      last = taken[1].empty(), step += TURN;
      if (step < work.end) ring.wait_until_full(), prepare(0, ring.stage * STAGE_BYTES, 0);
    } while (step < work.end);
    wgmma_wait<0>(chains[0].sums, chains[CHAINS - 1].sums);
    release(last);
  }

  KW_INLINE void multiply_by_one(Ring<STAGES>& ring, const Work& work) {
    Chain& chain = chains[0];
#pragma unroll 1
    for (int step = work.begin; step < work.end; step += TURN) {
      ring.wait_until_full();
#pragma unroll
      for (int group = 0; group < GROUPS; ++group) {
        prepare(0, ring.stage * STAGE_BYTES, group);
        chain.issue(shared + ring.stage * STAGE_BYTES, group);
        wgmma_wait<0>(chain.sums);
      }
      release(ring.empty());
      if ((ring.stage += TURN) >= STAGES) ring.stage -= STAGES, ring.phase ^= 1;
    }
  }

  // Hands the odd steps' sums to the warp that has the even ones', and says whether this is that.
  KW_INLINE bool exchange() {
    float* const own = shared_at<float>(EXCHANGE_AT) + warp % 8 * 16 * TOKENS + lane;
    named_sync(1 + warp % 8, 64);
#pragma unroll
    for (int i = 0; i < TOKENS / 2; ++i) {
      if (warp >= 8) own[32 * i] = chains[0].result(i);
    }
    named_sync(1 + warp % 8, 64);
    return warp < 8;
  }

  KW_INLINE float result(int tile, int i) const {
    if (EXCHANGES)
      return chains[0].result(i) +
             shared_at<float>(EXCHANGE_AT)[warp * 16 * TOKENS + lane + 32 * i];
    return TURN == 1 ? chains[tile].result(i) : chains[0].result(i) + chains[CHAINS - 1].result(i);
  }

  template <class T>
  KW_INLINE void store(T* y, const Problem& p, const Work& work) const {
    const int first_token = work.x_tile * TOKENS + lane % 4 * 2;
#pragma unroll
    for (int half = 0; half < 2 * STRIPS; ++half) {
      const int row = work.first_row + 16 * strip(half / 2) + half % 2 * 8 + lane / 4;
      if (row >= p.n) continue;
      T* const own = y + i64(first_token) * p.n + row;
#pragma unroll
      for (int i = 0; i < TOKENS / 4; ++i) {
        const int token = i / 2 * 8 + i % 2;
        if (token < p.m - first_token)
          own[i64(token) * p.n] = from_float<T>(result(half / 2, i / 2 * 4 + half % 2 * 2 + i % 2));
      }
    }
  }

  // In boxes of 16 tokens by the warp's rows.
  template <class Out>
  KW_INLINE void store(Out& out, const TensorMap& y, const Work& work) const {
#pragma unroll
    for (int box = 0; box < TOKENS / 16; ++box) {
      u32 pairs[4 * STRIPS];
#pragma unroll
      for (int i = 0; i < 4 * STRIPS; ++i) {
        const int first = 8 * box + i % 2 * 4 + i / 2 % 2 * 2;
        pairs[i] = pack2<Element>(result(i / 4, first), result(i / 4, first + 1));
      }
      out.store(pairs, y, work.first_row + 16 * strip(0), work.x_tile * TOKENS + 16 * box, 0);
    }
  }
};

// `partials` is [SPLIT_K, m, n], or null.
__global__ void __launch_bounds__(THREADS, 1)
    matvec_wgmma(const __grid_constant__ Problem p, const __grid_constant__ Pieces pieces,
                 float* partials, Element* y, const __grid_constant__ Maps maps) {
  const SharedAddress shared = aligned_dynamic_shared();
  Ring<STAGES> ring{shared + BARRIERS_AT};
  const int warp = warp_index();
  if (warp == 0 && elect_one()) {
    prefetch(maps.codes), prefetch(maps.scales);
    ring.init(EXCHANGES ? 8 : 4 * CONSUMERS, 2), Barrier::publish_inits();
  }
  __syncthreads();
  let_next_launch_start();

  if (warp < 4) {
    release_registers<24>();
    if (warp > 1 || !elect_one()) return;
    if (warp == 1) wait_for_previous_launch();
    for_each_work(p, pieces, [&](const Work& work) {
#pragma unroll 1
      for (int step = work.begin; step < work.end; ++step, ring.advance()) {
        const SharedAddress stage = shared + ring.stage * STAGE_BYTES;
        ring.wait_until_empty();
        ring.full().expect(warp == 0 ? WEIGHT_BYTES : PIECE_BYTES);
        if (warp == 0) {
          tma_load(stage + CODES_AT, maps.codes, ring.full(), 0, step, work.first_row / 16);
          tma_load(stage + SCALES_AT, maps.scales, ring.full(), 0, step, work.first_row / 16);
        } else {
          bulk_load(stage, pieces.at(work.x_tile, step), PIECE_BYTES, ring.full());
        }
      }
    });
  } else {
    claim_registers<CONSUMERS == 2 ? 240 : 112>();
    if (EXCHANGES && warp >= 12) ring.advance();
    Staging<Element, 16 * STRIPS, WARP_STAGING_BYTES, false, true> staging{
        shared + STAGING_AT + (warp - 4) * WARP_STAGING_BYTES};
    if (STAGED && warp == 4 && elect_one()) prefetch(maps.y);
    for_each_work(p, pieces, [&](const Work& work) {
      Consumer consumer{shared, warp - 4};
      if constexpr (CHAINS == 2)
        consumer.multiply_by_two(ring, work);
      else
        consumer.multiply_by_one(ring, work);
      if (EXCHANGES && !consumer.exchange()) return;
      if constexpr (SPLIT_K > 1)
        consumer.store(partials + i64(work.split) * p.m * p.n, p, work);
      else if constexpr (STAGED)
        consumer.store(staging, maps.y, work);
      else
        consumer.store(y, p, work);
    });
    if (STAGED) staging.drain();
  }
}

__global__ void __launch_bounds__(256) merge_splits(Problem p, const float* partials, Element* y) {
  const i64 index = i64(blockIdx.x) * 256 + threadIdx.x, count = i64(p.m) * p.n;
  wait_for_previous_launch();
  if (index >= count) return;
  float sum = 0;
#pragma unroll
  for (int split = 0; split < SPLIT_K; ++split) sum += partials[split * count + index];
  y[index] = from_float<Element>(sum);
}
