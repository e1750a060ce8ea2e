// GEMM on tensor cores through mma.sync, fed by cp.async.
//   Tile          BLOCK_M x BLOCK_N x 128 bytes of k; WARP_M x WARP_N a warp
//   Launch        one block a tile
//   Memory        a ring of STAGES swizzled panels; ldmatrix fragments, double-buffered in registers
//   Accumulation  f32, from f16, bf16, tf32 or (sm_89 up) e4m3
//   Runs on       sm_80 and later, and the cpu device. Rows start on 16 bytes (see repack.cu).
#include "problem.cuh"

constexpr int WARP_M = lesser(64, BLOCK_M / 2), WARP_N = lesser(64, BLOCK_N / 2);
constexpr int THREADS = 32 * (BLOCK_M / WARP_M) * (BLOCK_N / WARP_N);
constexpr int CHUNK = 16 / sizeof(In), BLOCK_K = 8 * CHUNK, K_STEPS = 4;
constexpr int A_BYTES = BLOCK_M * PANEL_ROW_BYTES, STAGE_BYTES = A_BYTES + BLOCK_N * PANEL_ROW_BYTES;
constexpr int BAND = 8;
static_assert(sizeof(In) == 2 || !(A_MN || B_MN), "tf32 and fp8 operands must be K-major");

// One operand's tiles. K-major, a tile is one panel of EXTENT rows. MN-major, it is a panel of
// BLOCK_K rows for each 64 of the extent.
template <int EXTENT, bool MN> struct Tiles {
  static constexpr int CHUNKS = MN ? EXTENT / 8 : 8, ROWS = THREADS / CHUNKS, COPIES = EXTENT * 8 / THREADS;

  const In* from;
  i64 ld;
  int within_edge;  // K-major: rows that exist from this thread's first. MN-major: bytes of its chunk.

  static KW_INLINE int offset(int row, int chunk) { return chunk / 8 * BLOCK_K * PANEL_ROW_BYTES + panel_offset(row, chunk % 8); }

  KW_INLINE Tiles(const Operand& operand, int batch, int first, int extent) : ld(operand.ld) {
    const int row = threadIdx.x / CHUNKS, column = threadIdx.x % CHUNKS * CHUNK;
    from = operand.data + batch * operand.stride + (MN ? row * ld + first + column : (i64(first) + row) * ld + column);
    within_edge = MN ? lesser(greater(extent - first - column, 0), CHUNK) * int(sizeof(In)) : extent - first - row;
  }

  // Starts one of K_STEPS parts of a tile's copies. `depth` values of k are left; the rest read as zero.
  KW_INLINE void copy_part(SharedAddress tile, int part, int depth) {
    const int row = threadIdx.x / CHUNKS, chunk = threadIdx.x % CHUNKS;
    const int bytes = MN ? within_edge : lesser(greater(depth - chunk * CHUNK, 0), CHUNK) * int(sizeof(In));
#pragma unroll
    for (int i = part * COPIES / K_STEPS; i < (part + 1) * COPIES / K_STEPS; ++i) {
      const bool inside = i * ROWS < (MN ? depth - row : within_edge);
      copy_async(tile + offset(row + i * ROWS, chunk), from + i * ROWS * ld, inside ? bytes : 0);
    }
    if (part == K_STEPS - 1) from += MN ? BLOCK_K * ld : BLOCK_K;
  }

  // 16 of the extent by one k-step: matrices 0 and 1 are its halves at low k, 2 and 3 at high k.
  static KW_INLINE void load_fragment(u32 (&to)[4], SharedAddress tile, int first, int step) {
    const int lane = threadIdx.x % 32;
    if constexpr (MN) load_matrices<true>(to, tile + offset(16 * step + lane / 16 * 8 + lane % 8, first / 8 + lane / 8 % 2));
    else load_matrices<false>(to, tile + offset(first + lane % 16, 2 * step + lane / 16));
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
    for (int i = 0; i < WARP_M / 16; ++i) TilesA::load_fragment(a[i], stage, row + 16 * i, step);
#pragma unroll
    for (int j = 0; j < WARP_N / 16; ++j) TilesB::load_fragment(b[j], stage + A_BYTES, column + 16 * j, step);
  }

  KW_INLINE void multiply(float (&sums)[WARP_M / 16][WARP_N / 2]) const {
#pragma unroll
    for (int i = 0; i < WARP_M / 16; ++i) {
#pragma unroll
      for (int turn = 0; turn < WARP_N / 8; ++turn) {
        const int j = i % 2 ? WARP_N / 8 - 1 - turn : turn;
        mma<In>(sums[i] + 4 * j, a[i], b[j / 2][j % 2], b[j / 2][j % 2 + 2]);
      }
    }
  }
};

__global__ void __launch_bounds__(THREADS) gemm_mma(Size size, Operand a, Operand b, Output output) {
  extern __shared__ __align__(128) u8 shared[];
  const SharedAddress ring = shared_address(shared);
  const TileIndex tile = tile_at(blockIdx.x, tiles_in(size.m, BLOCK_M), tiles_in(size.n, BLOCK_N), BAND);
  const int warp = threadIdx.x / 32;
  const int row = warp / (BLOCK_N / WARP_N) * WARP_M, column = warp % (BLOCK_N / WARP_N) * WARP_N;
  TilesA a_tiles(a, tile.batch, tile.m * BLOCK_M, size.m);
  TilesB b_tiles(b, tile.batch, tile.n * BLOCK_N, size.n);
  wait_for_previous_launch();

  int uncopied = size.k;
  auto copy_part = [&](int stage, int part) {
    a_tiles.copy_part(ring + stage * STAGE_BYTES, part, uncopied);
    b_tiles.copy_part(ring + stage * STAGE_BYTES + A_BYTES, part, uncopied);
    if (part == K_STEPS - 1) commit_copies(), uncopied -= BLOCK_K;
  };
#pragma unroll
  for (int i = 0; i < (STAGES - 1) * K_STEPS; ++i) copy_part(i / K_STEPS, i % K_STEPS);
  wait_for_copies<STAGES - 2>();
  __syncthreads();

  float sums[WARP_M / 16][WARP_N / 2] = {};
  Fragments fragments[2];
  fragments[0].load(ring, row, column, 0);
  for (int left = tiles_in(size.k, BLOCK_K), reading = 0, writing = STAGES - 1; left > 0; --left) {
#pragma unroll
    for (int step = 0; step < K_STEPS; ++step) {
      copy_part(writing, step);
      if (step == K_STEPS - 1) {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        writing = reading;
        reading = reading == STAGES - 1 ? 0 : reading + 1;
      }
      fragments[(step + 1) % 2].load(ring + reading * STAGE_BYTES, row, column, (step + 1) % K_STEPS);
      fragments[step % 2].multiply(sums);
    }
  }
  wait_for_copies<0>();

  const Epilogue epilogue(output, size, tile.batch);
#pragma unroll
  for (int i = 0; i < WARP_M / 16; ++i) {
    epilogue.store_fragments<WARP_N / 8>(sums[i], tile.m * BLOCK_M + row + 16 * i, tile.n * BLOCK_N + column);
  }
}
