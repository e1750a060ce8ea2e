// The 4-bit product for up to 32 rows of x and groups of 128, in blocks so tall that each SM reads
// x about once.
//   Tile          TILES x 16 weight rows a block, against TOKEN_TILES x 8 rows of x
//   Launch        a block's WARPS warps take the steps of 128 of k in turns, and sum through shared
//                 memory
//   Memory        each warp has its own cp.async ring, of one step: x, and then the tiles, BUNCH
//                 at a time. A part is asked for again as soon as it is read.
//   Accumulation  f32
//   Runs on       sm_80 and later, and the cpu device
#include "warp_products.cuh"

static_assert(GROUP == 128);
constexpr int BUNCHES = ceil_div(TILES, BUNCH);

// ring.ts sizes it.
struct WarpRing {
  uint4 x[8 * TOKEN_TILES][16];  // an odd row swaps its fours of chunks, against bank conflicts
  struct Tile {
    uint4 words[2][32];
    uint2 scales[8];
  } tiles[TILES];
};
static_assert(sizeof(WarpRing) >= sizeof(float) * SUMS * 32);

// Asks for the parts of one step. Each call is a group of copies, which is empty beyond the last
// step.
struct Loader {
  const Problem& p;
  const SharedAddress ring;
  const bool exists;
  const u32 lane = threadIdx.x % 32, step;
  // Among all tiles' steps.
  const u32 last = u32(p.n - 1) / 16 * p.steps() + step;
  u32 at = blockIdx.x * TILES * p.steps() + step;

  // Each block starts at another step, so that they do not all queue for the same lines of x.
  KW_INLINE Loader(const Problem& p, SharedAddress ring, u32 turn, u32 start)
      : p(p),
        ring(ring),
        exists(turn < p.steps()),
        step(turn + start - (turn + start < p.steps() ? 0 : p.steps())) {}

  // Rows beyond the last become zeros.
  KW_INLINE void ask_for_x() const {
    const int odd = lane / 16, rows = p.m - odd;
    const Element* own = p.x + (rows > 0 ? odd * p.k : 0) + 128 * step + lane % 16 * 8;
#pragma unroll
    for (int token = 0; token < 8 * TOKEN_TILES && exists; token += 2) {
      copy_async(ring + 256 * token + 16 * (lane ^ 4 * odd), own, token < rows ? 16 : 0);
      if (token + 2 < rows) own += 2 * u32(p.k);
    }
    commit_copies();
  }

  // In order. Tiles beyond the last read it again, and their rows are never stored.
  KW_INLINE void ask_for_bunch(int bunch) {
#pragma unroll
    for (int t = bunch * BUNCH; t < lesser((bunch + 1) * BUNCH, TILES) && exists; ++t) {
      const SharedAddress to =
          ring + 16 * lane + int(sizeof(WarpRing::x) + t * sizeof(WarpRing::Tile));
      const uint4* words = reinterpret_cast<const uint4*>(p.weights) + lane + 64 * u64(at);
      copy_async(to, words), copy_async(to + 512, words + 32);
      if (lane < 4)
        copy_async(to + 1024, reinterpret_cast<const uint4*>(p.scales) + lane + 4 * u64(at));
      at = lesser(at + p.steps(), last);
    }
    commit_copies();
  }
};

KW_INLINE void wait_for_oldest() {
  wait_for_copies<BUNCHES>();
  __syncwarp();
}

// A step's x as B operands, and its sums.
struct Columns {
  u32 pairs[TOKEN_TILES][8][2];
  float totals[TOKEN_TILES][4] = {};

  KW_INLINE explicit Columns(const WarpRing& ring) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int j = 0; j < TOKEN_TILES; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const uint4 four = ring.x[8 * j + lane / 4][(4 * i + lane % 4) ^ (lane & 4)];
        pairs[j][2 * i][0] = four.x, pairs[j][2 * i][1] = four.y;
        pairs[j][2 * i + 1][0] = four.z, pairs[j][2 * i + 1][1] = four.w;
      }
#pragma unroll
      for (const auto& pair : pairs[j]) add_columns(totals[j], pair[0], pair[1]);
    }
  }

  // A bunch's products are interleaved, since each tile's depend on one another.
  KW_INLINE void multiply(Sums& sums, const WarpRing& ring, int bunch) const {
    const int lane = threadIdx.x % 32, first = bunch * BUNCH, count = lesser(BUNCH, TILES - first);
    Codes codes[BUNCH];
#pragma unroll
    for (int t = 0; t < count; ++t)
      codes[t] = {{ring.tiles[first + t].words[0][lane], ring.tiles[first + t].words[1][lane]}};
    float products[BUNCH][TOKEN_TILES][4] = {};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
#pragma unroll
      for (int at = 0; at < count * TOKEN_TILES; ++at) {
        const int t = at / TOKEN_TILES, j = at % TOKEN_TILES;
        codes[t].multiply(products[t][j], i, pairs[j][i][0], pairs[j][i][1]);
      }
    }
#pragma unroll
    for (int t = 0; t < count; ++t) {
      const uint2 own = ring.tiles[first + t].scales[lane / 4];
#pragma unroll
      for (int i = 0; i < 4 * TOKEN_TILES; ++i) {
        const auto [scale, bias] = unpack2<Element>(i % 4 < 2 ? own.x : own.y);
        const float total = totals[i / 4][i % 2];
        float& sum = sums[first + t][i / 4][i % 4];
        sum = fmaf(scale, fmaf(-OFFSET, total, products[t][i / 4][i % 4]), fmaf(bias, total, sum));
      }
    }
  }
};

__global__ void __launch_bounds__(32 * WARPS, 1)
    matvec_ring(const __grid_constant__ Problem p, Element* y) {
  extern __shared__ __align__(128) u8 shared[];
  const u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0), start = blockIdx.x % p.steps();
  WarpRing& ring = reinterpret_cast<WarpRing*>(shared)[warp];
  Loader earliest(p, shared_address(&ring), warp, start);
  earliest.ask_for_x();
#pragma unroll
  for (int bunch = 0; bunch < BUNCHES; ++bunch) earliest.ask_for_bunch(bunch);

  Sums sums = {};
#pragma unroll 1
  for (u32 turn = warp; turn < p.steps(); turn += WARPS) {
    Loader next(p, shared_address(&ring), turn + WARPS, start);
    wait_for_oldest();
    const Columns columns(ring);
    __syncwarp();
    next.ask_for_x();
#pragma unroll
    for (int bunch = 0; bunch < BUNCHES; ++bunch) {
      wait_for_oldest();
      columns.multiply(sums, ring, bunch);
      __syncwarp();
      next.ask_for_bunch(bunch);
    }
  }
  join_warps(sums, reinterpret_cast<float*>(shared), sizeof(WarpRing) / sizeof(float), warp, p, y);
}
