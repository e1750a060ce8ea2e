// The main loop of a matrix product on mma.sync: see mma.cu. Kernels add an epilogue.
#pragma once
#include "problem.cuh"

constexpr int WARP_M = lesser(64, BLOCK_M / 2), WARP_N = lesser(64, BLOCK_N / 2);
constexpr int THREADS = 32 * (BLOCK_M / WARP_M) * (BLOCK_N / WARP_N);
constexpr int CHUNK = 16 / sizeof(In), BLOCK_K = 8 * CHUNK, K_STEPS = 4;
constexpr int A_BYTES = BLOCK_M * PANEL_ROW_BYTES,
              STAGE_BYTES = A_BYTES + BLOCK_N * PANEL_ROW_BYTES;
constexpr int BAND = 8;
static_assert(sizeof(In) == 2 || !(A_MN || B_MN), "tf32 and fp8 operands must be K-major");

// A value that every thread has, kept in each one's registers: from a uniform register it would
// cost a move at every use. Blocks have one dimension, which the compiler does not know.
KW_INLINE u32 per_thread(u32 value) { return value + threadIdx.y; }

// One operand's tiles. K-major, a tile is one panel of EXTENT rows. MN-major, it is a panel of
// BLOCK_K rows for each 64 of the extent.
template <int EXTENT, bool MN>
struct Tiles {
  static constexpr int CHUNKS = MN ? EXTENT / 8 : 8, ROWS = THREADS / CHUNKS,
                       COPIES = EXTENT * 8 / THREADS;

  // One running pointer, since one for each copy would spill. A copy's address is one multiply-add.
  const In* from;
  u32 pitch;        // in chunks
  int within_edge;  // K-major: rows that exist from this thread's first. MN-major: bytes of its
                    // chunk.

  static KW_INLINE int offset(int row, int chunk) {
    return chunk / 8 * BLOCK_K * PANEL_ROW_BYTES + panel_offset(row, chunk % 8);
  }

  KW_INLINE Tiles(const Operand& operand, int batch, int first, int extent) {
    const i64 ld = operand.ld;
    pitch = per_thread(u32(ld / CHUNK));
    const int row = threadIdx.x / CHUNKS, column = threadIdx.x % CHUNKS * CHUNK;
    from = operand.data + batch * operand.stride +
           (MN ? row * ld + first + column : (i64(first) + row) * ld + column);
    within_edge = MN ? lesser(greater(extent - first - column, 0), CHUNK) * int(sizeof(In))
                     : extent - first - row;
  }

  // Starts one of K_STEPS parts of a tile's copies. `depth` values of k are left; the rest read as
  // zero. Unless `bounded`, the caller knows that the whole tile exists, which spares most of the
  // instructions.
  KW_INLINE void copy_part(bool bounded, SharedAddress tile, int part, int depth) {
    const int row = threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    const int bytes =
        MN ? within_edge : lesser(greater(depth - chunk * CHUNK, 0), CHUNK) * int(sizeof(In));
    const int rows_left = MN ? depth - row : depth > 0 ? within_edge : 0;
#pragma unroll
    for (int i = part * COPIES / K_STEPS; i < (part + 1) * COPIES / K_STEPS; ++i) {
      const bool inside = i * ROWS < rows_left;
      const SharedAddress to =
          tile + offset(row + i * ROWS % 8, chunk) + i * ROWS / 8 * 8 * PANEL_ROW_BYTES;
      const In* own = from + u64(pitch) * (i * ROWS * CHUNK);
      if (bounded)
        copy_async(to, own, inside ? bytes : 0);
      else
        copy_async(to, own);
    }
    if (part == K_STEPS - 1) from += MN ? u64(pitch) * (BLOCK_K * CHUNK) : BLOCK_K;
  }

  // 16 of the extent by one k-step. The four matrices come in the order in which mma takes A's
  // registers, or two B's: any other costs a move for each.
  template <bool IS_B>
  static KW_INLINE void load_fragment(u32 (&to)[4], SharedAddress tile, u32 corner, int index,
                                      int step) {
    const int lane = threadIdx.x % 32, matrix = lane / 8;
    const int far = IS_B ? matrix / 2 : matrix % 2, deep = IS_B ? matrix % 2 : matrix / 2;
    if constexpr (MN) {
      const u32 first = corner + 16 * index;
      const int own = offset(8 * deep + lane % 8, far) ^ first % 64 * 2;
      load_matrices<true>(to, as_base(tile + own + first / 64 * BLOCK_K * PANEL_ROW_BYTES) +
                                  16 * step * PANEL_ROW_BYTES);
    } else {
      const int own = offset(8 * far + lane % 8, deep) ^ 32 * step;
      load_matrices<false>(
          to, as_base(tile + own + corner * PANEL_ROW_BYTES) + 16 * index * PANEL_ROW_BYTES);
    }
    if constexpr (is_same<In, tf32>) {
      // The tensor core truncates; adding half a unit first makes that a rounding.
#pragma unroll
      for (u32& word : to) word += (word & 0x7f800000) == 0x7f800000 ? 0 : 0x1000;
    }
  }
};

using TilesA = Tiles<BLOCK_M, A_MN>;
using TilesB = Tiles<BLOCK_N, B_MN>;

struct Fragments {
  u32 a[WARP_M / 16][4], b[WARP_N / 16][4];

  KW_INLINE void load(SharedAddress stage, int row, int column, int step) {
#pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) TilesA::load_fragment<false>(a[i], stage, row, i, step);
#pragma unroll
    for (int j = 0; j < WARP_N / 16; ++j)
      TilesB::load_fragment<true>(b[j], stage + A_BYTES, column, j, step);
  }

  KW_INLINE void multiply(float (&sums)[WARP_M / 16][WARP_N / 2]) const {
#pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
#pragma unroll
      for (int turn = 0; turn < WARP_N / 8; ++turn) {
        const int j = i % 2 ? WARP_N / 8 - 1 - turn : turn;
        mma<In>(sums[i] + 4 * j, a[i], b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
};

using Sums = float[WARP_M / 16][WARP_N / 2];

// Where this warp's part of a tile starts.
KW_INLINE int warp_row() { return threadIdx.x / 32 / (BLOCK_N / WARP_N) * WARP_M; }
KW_INLINE int warp_column() { return threadIdx.x / 32 % (BLOCK_N / WARP_N) * WARP_N; }

KW_INLINE TileIndex tile_of(const Size& size, u32 index) {
  return tile_at(index, tiles_in(size.m, BLOCK_M), tiles_in(size.n, BLOCK_N), BAND);
}

// One tile's product. Making it starts the first copies, so other work can hide their latency. It
// uses STAGES x STAGE_BYTES of dynamic shared memory.
struct TileProduct {
  TilesA a_tiles;
  TilesB b_tiles;
  int uncopied, reading = A_MN ? 0 : per_thread(0), writing = STAGES - 1;
  bool is_whole;

  static KW_INLINE SharedAddress stage_at(int stage) {
    extern __shared__ __align__(128) u8 shared[];
    return shared_address(shared) + stage * STAGE_BYTES;
  }

  KW_INLINE TileProduct(const Size& size, const Operand& a, const Operand& b, const TileIndex& tile)
      : a_tiles(a, tile.batch, tile.m * BLOCK_M, size.m),
        b_tiles(b, tile.batch, tile.n * BLOCK_N, size.n),
        uncopied(size.k),
        is_whole(size.m - tile.m * BLOCK_M >= BLOCK_M && size.n - tile.n * BLOCK_N >= BLOCK_N) {
#pragma unroll
    for (int i = 0; i < (STAGES - 1) * K_STEPS; ++i) copy_part(true, i / K_STEPS, i % K_STEPS);
  }

  KW_INLINE void copy_part(bool bounded, int stage, int part) {
    a_tiles.copy_part(bounded, stage_at(stage), part, uncopied);
    b_tiles.copy_part(bounded, stage_at(stage) + A_BYTES, part, uncopied);
    if (part == K_STEPS - 1) commit_copies(), uncopied -= BLOCK_K;
  }

  KW_INLINE void next_stage() {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    writing = reading;
    reading = reading == STAGES - 1 ? 0 : reading + 1;
  }

  // Without bounds, there are registers to load each fragment a step ahead.
  KW_INLINE void add_whole_blocks(Sums& sums) {
    Fragments fragments[2];
    fragments[0].load(stage_at(0), warp_row(), warp_column(), 0);
    while (uncopied >= BLOCK_K) {
#pragma unroll
      for (int step = 0; step < K_STEPS; ++step) {
        if (step == K_STEPS - 1) copy_part(false, writing, step), next_stage();
        fragments[(step + 1) % 2].load(stage_at(reading), warp_row(), warp_column(),
                                       (step + 1) % K_STEPS);
        if (step < K_STEPS - 1) copy_part(false, writing, step);
        fragments[step % 2].multiply(sums);
      }
    }
  }

  KW_INLINE void add_block(Sums& sums) {
#pragma unroll
    for (int step = 0; step < K_STEPS; ++step) {
      Fragments fragments;
      fragments.load(stage_at(reading), warp_row(), warp_column(), step);
      copy_part(true, writing, step);
      fragments.multiply(sums);
    }
    next_stage();
  }

  // `scales` are a BlockScales, where the operands are block-scaled.
  template <class Scales = int>
  KW_INLINE void add_to(Sums& sums, Scales scales = {}) {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    if (sizeof(In) == 2 && is_whole) add_whole_blocks(sums);
    while (uncopied > (1 - STAGES) * BLOCK_K) {
      if constexpr (is_same<Scales, int>) {
        add_block(sums);
      } else {
        const auto factors = scales.next();
        Sums partial = {};
        add_block(partial);
#pragma unroll
        for (int i = 0; i < WARP_M / 16; ++i) {
#pragma unroll
          for (int j = 0; j < WARP_N / 2; ++j) sums[i][j] += partial[i][j] * factors.of(i, j);
        }
      }
    }
    wait_for_copies<0>();
  }
};

// Finishes this warp's part of the tile at (top, left).
KW_INLINE void store_tile(const Sums& sums, const Epilogue& epilogue, int top, int left) {
#pragma unroll
  for (int i = 0; i < WARP_M / 16; ++i)
    epilogue.store_fragments<WARP_N / 8>(sums[i], top + warp_row() + 16 * i, left + warp_column());
}
