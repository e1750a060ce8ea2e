// The main loop of a Hopper matrix product: two producer threads, one for each operand, feed a ring
// of swizzled panels by TMA, and consumer warpgroups multiply them with wgmma. Kernels add a
// schedule and an epilogue.
#pragma once
#include <kw/wgmma.cuh>

namespace kw {

// A block's part of a product: a tile's corner, and its k-blocks.
struct TileWork {
  int row, column, batch, k_begin, k_end;
  bool backwards = false;  // loads the last k-block first
};

// What a kernel may add to the main loop, by a type with these members.
struct PlainLoop {
  // Before a stage is multiplied.
  KW_INLINE void prepare(SharedAddress stage, int block) const {}
  // While the tensor cores work on one.
  KW_INLINE void meanwhile() const {}
};

// What fp8 sums are multiplied by: `next()` gives each k-block's factors in turn.
struct NoScales {
  KW_INLINE NoScales next() const { return {}; }
  KW_INLINE float of(int row_tile, int sum) const { return 1; }
};

// An operand's tensor maps. TMA fills rows beyond a matrix far more slowly than it loads real ones,
// so a K-major operand's last rows have a map of their own, with a box that ends where they do. The
// rest of such a tile holds stale values, whose products are never stored.
struct OperandMaps {
  TensorMap whole, edge;
};

// TILE_M x TILE_N x 128 bytes of k. A cluster of BLOCKS_M blocks down shares B, and one of BLOCKS_N
// across shares A: each block loads its part and multicasts it. tile-pipeline.ts makes the maps.
template <class T, int TILE_M, int TILE_N, int STAGE_COUNT, int BLOCKS_M, int BLOCKS_N,
          bool A_MN_MAJOR, bool B_MN_MAJOR>
struct TilePipeline {
  static constexpr int CONSUMERS = TILE_M == 256 ? 2 : TILE_M / 64;
  static constexpr int ROW_TILES = TILE_M / 64 / CONSUMERS;  // of 64 rows, for each consumer
  static constexpr int THREADS = (CONSUMERS + 1) * WARPGROUP_THREADS;
  static constexpr int BLOCKS = BLOCKS_M * BLOCKS_N, BLOCK_K = PANEL_ROW_BYTES / sizeof(T),
                       K_STEPS = 4;
  static constexpr int PANEL_BYTES = 64 * PANEL_ROW_BYTES, A_BYTES = TILE_M * PANEL_ROW_BYTES;
  static constexpr int B_BYTES =
      B_MN_MAJOR ? ceil_div(TILE_N, 64) * PANEL_BYTES : TILE_N * PANEL_ROW_BYTES;
  static constexpr int STAGE_BYTES = A_BYTES + B_BYTES, BYTES = STAGE_COUNT * STAGE_BYTES;
  static_assert(BLOCKS <= 2 && TILE_N % (8 * BLOCKS_M) == 0);

  // Initialise them, though they are overwritten: CUDA 12.8 serialises wgmma on undefined
  // registers.
  using Sums = float[ROW_TILES][TILE_N / 2];

  SharedAddress stages;
  Ring<STAGE_COUNT> ring;

  // Every thread calls this first. Warps 0 and 1 then produce; warp 0 need not wait for the others.
  KW_INLINE void start(int warp) const {
    if (warp == 0 && elect_one()) ring.init(4 * CONSUMERS * BLOCKS, 2), Barrier::publish_inits();
    __syncwarp();
    if constexpr (BLOCKS > 1)
      cluster_meet();
    else if (warp == 0)
      named_arrive(1, THREADS);
    else
      named_sync(1, THREADS);
  }

  // The producers call this last. A block must stay until its neighbour's last signals have reached
  // it.
  KW_INLINE void finish() {
    if constexpr (BLOCKS > 1) {
      for (int i = 0; i < STAGE_COUNT; ++i, ring.advance()) ring.wait_until_empty();
    }
  }

  static KW_INLINE void become_producer() {
    if constexpr (CONSUMERS > 1) release_registers<CONSUMERS == 2 ? 40 : 32>();
  }
  static KW_INLINE void become_consumer() {
    if constexpr (CONSUMERS > 1) claim_registers<CONSUMERS == 2 ? 232 : 160>();
  }

  // This block's part of one operand's tile.
  template <int EXTENT, bool MN, int SHARERS>
  struct Loader {
    static constexpr int ROWS = (MN ? BLOCK_K : EXTENT) / SHARERS;
    const TensorMap* map;  // null where the part lies wholly outside the matrix
    int first, skipped, tile_bytes;
    int k_origin = 0;
    bool read_once;  // no other block loads this part

    KW_INLINE Loader(const OperandMaps& maps, int corner, int extent, bool read_once = false)
        : skipped(blockIdx.x % SHARERS * ROWS), read_once(SHARERS == 1 && read_once) {
      first = MN ? corner : corner + skipped;
      map = MN || extent - first >= ROWS ? &maps.whole : first < extent ? &maps.edge : nullptr;
      tile_bytes = MN ? ceil_div(EXTENT, 64) * PANEL_BYTES
                      : lesser(greater(extent - corner, 0), EXTENT) * PANEL_ROW_BYTES;
    }

    KW_INLINE void load_box(SharedAddress to, Barrier full, int x, int y, int batch) const {
      if (read_once)
        tma_load_once(to, *map, full, x, y, batch);
      else
        tma_load<SHARERS>(to, *map, full, x, y, batch);
    }

    KW_INLINE void load(SharedAddress tile, Barrier full, int k, int batch) const {
      const SharedAddress to = tile + skipped * PANEL_ROW_BYTES;
      if constexpr (MN) {
#pragma unroll
        for (int panel = 0; panel < ceil_div(EXTENT, 64); ++panel)
          load_box(to + panel * PANEL_BYTES, full, first + 64 * panel, k + skipped, batch);
      } else if (map) {
        load_box(to, full, k, first, batch);
      }
    }
  };
  using LoaderA = Loader<TILE_M, A_MN_MAJOR, BLOCKS_N>;
  using LoaderB = Loader<TILE_N, B_MN_MAJOR, BLOCKS_M>;

  template <class L>
  KW_INLINE void load_tiles(const L& loader, int place, const TileWork& work) {
    const int step = work.backwards ? -BLOCK_K : BLOCK_K;
    int k = loader.k_origin + (work.backwards ? work.k_end - 1 : work.k_begin) * BLOCK_K;
#pragma unroll 1
    for (int left = work.k_end - work.k_begin; left > 0; --left, k += step, ring.advance()) {
      ring.wait_until_empty();
      ring.full().expect(loader.tile_bytes);
      loader.load(stages + ring.stage * STAGE_BYTES + place, ring.full(), k, work.batch);
    }
  }

  // For one thread of warp 0, which loads B's n rows, and one of warp 1, which loads A's m.
  KW_INLINE void produce(int warp, const OperandMaps& a, const OperandMaps& b, int m, int n,
                         const TileWork& work, bool read_once = false) {
    if (warp == 0)
      load_tiles(LoaderB(b, work.column, n, read_once), A_BYTES, work);
    else
      load_tiles(LoaderA(a, work.row, m, read_once), 0, work);
  }

  static KW_INLINE void release(Barrier empty) {
    const int lane = threadIdx.x % 32;
    if constexpr (BLOCKS == 1) {
      if (lane == 0) empty.arrive();
    } else if (lane < BLOCKS) {
      empty.arrive_at(lane);
    }
  }

  // Issues the current stage's product for one tile of 64 rows.
  KW_INLINE void multiply(float (&sums)[TILE_N / 2], int row_tile, bool accumulate) const {
    const SharedAddress a_at = stages + ring.stage * STAGE_BYTES + row_tile * PANEL_BYTES;
    const SharedAddress b_at = stages + ring.stage * STAGE_BYTES + A_BYTES;
    const u64 a = A_MN_MAJOR ? mn_major_descriptor(a_at, PANEL_BYTES) : k_major_descriptor(a_at);
    const u64 b = B_MN_MAJOR ? mn_major_descriptor(b_at, PANEL_BYTES) : k_major_descriptor(b_at);
#pragma unroll
    for (int step = 0; step < K_STEPS; ++step) {
      wgmma<T, TILE_N, A_MN_MAJOR, B_MN_MAJOR>(sums, advanced(a, step * (A_MN_MAJOR ? 128 : 2)),
                                               advanced(b, step * (B_MN_MAJOR ? 128 : 2)),
                                               accumulate || step > 0);
    }
  }

  // For a whole consumer warpgroup: its rows of the tile.
  template <class Loop = PlainLoop>
  KW_INLINE void consume(Sums& sums, int consumer, const TileWork& work, Loop&& loop = {}) {
    if constexpr (is_same<T, e4m3>) return consume_promoting(sums, consumer, work, NoScales{});
    // One stage's wgmmas stay in flight while the next are issued, so a stage is released a turn
    // late.
    Barrier previous{};
    pin(sums);
#pragma unroll 1
    for (int block = work.k_begin; block < work.k_end; ++block, ring.advance()) {
      ring.wait_until_full();
      loop.prepare(stages + ring.stage * STAGE_BYTES, block);
      wgmma_fence();
#pragma unroll
      for (int i = 0; i < ROW_TILES; ++i)
        multiply(sums[i], consumer * ROW_TILES + i, block > work.k_begin);
      wgmma_commit();
      wgmma_wait<1>();
      if (block > work.k_begin) release(previous);
      previous = ring.empty();
      loop.meanwhile();
    }
    wgmma_wait<0>(sums);
    if (work.k_end > work.k_begin) release(previous);
  }

  // For a consumer that has no rows in the tile.
  KW_INLINE void pass(const TileWork& work) {
    for (int block = work.k_begin; block < work.k_end; ++block, ring.advance()) {
      ring.wait_until_full();
      __syncwarp();
      release(ring.empty());
    }
  }

  // fp8 wgmma accumulates with too few bits for a long sum, so each k-block's is added in f32.
  template <class Scales>
  KW_INLINE void consume_promoting(Sums& sums, int consumer, const TileWork& work, Scales scales) {
    float partial[TILE_N / 2] = {};
#pragma unroll
    for (int i = 0; i < ROW_TILES * TILE_N / 2; ++i) sums[i / (TILE_N / 2)][i % (TILE_N / 2)] = 0;
    // The next stage is waited for under the products, since nothing else hides that.
    if (work.k_end > work.k_begin) ring.wait_until_full();
    for (int block = work.k_begin; block < work.k_end; ++block) {
      decltype(scales.next()) factors;
      const Barrier empty = ring.empty();
#pragma unroll
      for (int i = 0; i < ROW_TILES; ++i) {
        wgmma_fence(partial);
        multiply(partial, consumer * ROW_TILES + i, false);
        wgmma_commit();
        if (i == ROW_TILES - 1) {
          ring.advance();
          if (block + 1 < work.k_end) ring.wait_until_full();
        }
        if (i == 0) factors = scales.next();
        wgmma_wait<0>(partial);
        if (i == ROW_TILES - 1) release(empty);
#pragma unroll
        for (int j = 0; j < TILE_N / 2; ++j) sums[i][j] += partial[j] * factors.of(i, j);
      }
    }
  }
};

}  // namespace kw
