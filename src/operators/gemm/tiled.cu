// GEMM in plain f32, tiled through shared memory and registers.
//   Tile          BLOCK_M x BLOCK_N x BLOCK_K a block; THREAD_M x THREAD_N a thread, in 4 x 4
//                 pieces
//   Launch        one block a tile; a warp's lanes are 4 x 8
//   Memory        16-byte global loads into registers, then k-major shared tiles, double-buffered.
//                 The next tile and the next fragments load while the current ones multiply.
//   Accumulation  f32 fma; never tf32. Narrower inputs are widened, for GPUs before sm_80.
//   Runs on       any GPU, and the cpu device. Rows start on 16 bytes (see repack.cu).
#include "problem.cuh"

constexpr int WARP_M = 4 * THREAD_M, WARP_N = 8 * THREAD_N;
constexpr int THREADS = BLOCK_M / THREAD_M * (BLOCK_N / THREAD_N);
constexpr int BLOCKS_PER_SM = greater(1, (THREAD_M * THREAD_N > 64 ? 256 : 512) / THREADS);
constexpr int BAND = 8;
static_assert(BLOCK_M % WARP_M == 0 && BLOCK_N % WARP_N == 0 && BLOCK_K % 8 == 0);

KW_INLINE float4 load_four(const float* from) { return *reinterpret_cast<const float4*>(from); }
template <class T>
KW_INLINE float4 load_four(const T* from) {
  struct alignas(4 * sizeof(T)) Four {
    T at[4];
  } const four = *reinterpret_cast<const Four*>(from);
  return {to_float(four.at[0]), to_float(four.at[1]), to_float(four.at[2]), to_float(four.at[3])};
}

// Carries one operand's EXTENT x BLOCK_K tiles from global to shared memory.
template <int EXTENT, bool MN>
struct Loader {
  // The padding spreads the transposing stores over the banks.
  using Tile = float[BLOCK_K][EXTENT + 4];
  static constexpr int PER_LINE = (MN ? EXTENT : BLOCK_K) / 4, LINES = THREADS / PER_LINE;
  static constexpr int LOADS = EXTENT * BLOCK_K / 4 / THREADS;
  static_assert(LOADS >= 1 && THREADS % PER_LINE == 0);

  const In* from[LOADS];
  float4 held[LOADS];
  i64 step;

  static KW_INLINE int along(int load) {
    return MN ? threadIdx.x % PER_LINE * 4 : threadIdx.x / PER_LINE + load * LINES;
  }
  static KW_INLINE int depth(int load) {
    return MN ? threadIdx.x / PER_LINE + load * LINES : threadIdx.x % PER_LINE * 4;
  }

  // Places beyond the edge read the last valid ones again. Their products are never stored.
  KW_INLINE Loader(const Operand& operand, int batch, int first, int extent)
      : step(MN ? BLOCK_K * operand.ld : BLOCK_K) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const i64 at = lesser(i64(first) + along(i), i64(MN ? (extent - 1) & ~3 : extent - 1));
      from[i] = operand.data + batch * operand.stride +
                (MN ? depth(i) * operand.ld + at : at * operand.ld + depth(i));
    }
  }

  KW_INLINE void load_whole() {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) held[i] = load_four(from[i]), from[i] += step;
  }

  // A tile of which only `valid` values of k exist.
  KW_INLINE void load_partial(int valid) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      auto value = [&](int j) {
        return depth(i) + (MN ? 0 : j) < valid ? to_float(from[i][j]) : 0.0f;
      };
      held[i] = {value(0), value(1), value(2), value(3)};
    }
  }

  KW_INLINE void skip(int tiles) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) from[i] += tiles * step;
  }

  KW_INLINE void store(Tile& tile) const {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      const int k = depth(i), at = along(i);
      if constexpr (MN)
        *reinterpret_cast<float4*>(&tile[k][at]) = held[i];
      else
        tile[k][at] = held[i].x, tile[k + 1][at] = held[i].y, tile[k + 2][at] = held[i].z,
        tile[k + 3][at] = held[i].w;
    }
  }
};

using LoaderA = Loader<BLOCK_M, A_MN>;
using LoaderB = Loader<BLOCK_N, B_MN>;
struct alignas(16) Stage {
  LoaderA::Tile a;
  LoaderB::Tile b;
};

// COUNT values in groups of four, GAP apart, so that a warp's reads are contiguous.
template <int GAP, int COUNT>
KW_INLINE void load_fragment(float (&to)[COUNT], const float* from) {
#pragma unroll
  for (int i = 0; i < COUNT; i += 4) {
    const float4 four = *reinterpret_cast<const float4*>(from + i / 4 * GAP);
    to[i] = four.x, to[i + 1] = four.y, to[i + 2] = four.z, to[i + 3] = four.w;
  }
}

// Rows alternate in direction, so that each fma shares an operand with the one before it.
KW_INLINE void add_outer_product(float (&sums)[THREAD_M][THREAD_N], const float (&a)[THREAD_M],
                                 const float (&b)[THREAD_N]) {
#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
#pragma unroll
    for (int turn = 0; turn < THREAD_N; ++turn) {
      const int j = i % 2 ? THREAD_N - 1 - turn : turn;
      sums[i][j] += a[i] * b[j];
    }
  }
}

__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    gemm_tiled(Size size, Operand a, Operand b, Output output) {
  extern __shared__ Stage stages[];

  const TileIndex tile =
      tile_at(blockIdx.x, tiles_in(size.m, BLOCK_M), tiles_in(size.n, BLOCK_N), BAND);
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int row = warp / (BLOCK_N / WARP_N) * WARP_M + (lane / 16 * 2 + lane % 2) * 4;
  const int column = warp % (BLOCK_N / WARP_N) * WARP_N + lane / 2 % 8 * 4;
  LoaderA a_loader(a, tile.batch, tile.m * BLOCK_M, size.m);
  LoaderB b_loader(b, tile.batch, tile.n * BLOCK_N, size.n);
  wait_for_previous_launch();

  // The last tile of k, which may be partial, goes first: the loop then needs no bounds.
  const int whole_tiles = (size.k - 1) / BLOCK_K, rest = size.k - whole_tiles * BLOCK_K;
  a_loader.skip(whole_tiles), a_loader.load_partial(rest), a_loader.skip(-whole_tiles),
      a_loader.store(stages[0].a);
  b_loader.skip(whole_tiles), b_loader.load_partial(rest), b_loader.skip(-whole_tiles),
      b_loader.store(stages[0].b);
  __syncthreads();

  float sums[THREAD_M][THREAD_N] = {}, a_values[2][THREAD_M], b_values[2][THREAD_N];
  auto load_fragments = [&](int buffer, int stage, int k) {
    load_fragment<16>(a_values[buffer], &stages[stage].a[k][row]);
    load_fragment<32>(b_values[buffer], &stages[stage].b[k][column]);
  };
  load_fragments(0, 0, 0);
  for (int left = whole_tiles, stage = 0; left >= 0; --left) {
    if (left) a_loader.load_whole(), b_loader.load_whole();
#pragma unroll
    for (int k = 0; k < BLOCK_K; ++k) {
      if (k == BLOCK_K - 1) {
        stage ^= 1;
        a_loader.store(stages[stage].a), b_loader.store(stages[stage].b);
        __syncthreads();
      }
      load_fragments((k + 1) % 2, stage, (k + 1) % BLOCK_K);
      add_outer_product(sums, a_values[k % 2], b_values[k % 2]);
    }
  }

  const Epilogue epilogue(output, size, tile.batch);
#pragma unroll
  for (int i = 0; i < THREAD_M; ++i) {
    epilogue.store<4, THREAD_N / 4, 32>(sums[i], tile.m * BLOCK_M + row + i / 4 * 16 + i % 4,
                                        tile.n * BLOCK_N + column);
  }
}
