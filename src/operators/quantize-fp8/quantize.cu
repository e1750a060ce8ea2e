// Rounds a matrix to e4m3, with a scale for each block of BLOCK_ROWS x 128 that takes the block's
// largest magnitude to 448.
//   Launch    256 threads, in teams of 16. A team holds SEGMENTS runs of 128 values, 8 a lane.
//   Memory    each value is read once, and waits in a register for its scale
//   Runs on   any GPU, and the cpu device
#include <kw/rows.cuh>
using namespace kw;

constexpr int THREADS = 256, TEAM = 16, TEAMS = THREADS / TEAM, WIDTH = 8, BLOCK = TEAM * WIDTH;
constexpr int SEGMENTS = BLOCK_ROWS == 1 ? 2 : BLOCK_ROWS / TEAMS;
constexpr float LARGEST = 448, LEAST_MAGNITUDE = 1e-10f;

KW_INLINE u32 pack_e4m3(float low, float high) {
#if __CUDA_ARCH__ >= 890 && !defined(KW_CPU)
  u16 packed;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(packed) : "f"(high), "f"(low));
  return packed;
#else
  return from_float<e4m3>(low).bits | from_float<e4m3>(high).bits << 8;
#endif
}

// A lane's part of a segment.
struct Piece {
  i64 at;
  u32 scale_at;
  int count;
  float values[WIDTH] = {};

  KW_INLINE void load(const ELEMENT* x, int segment, int rows, int columns) {
    const u32 across = ceil_div(columns, BLOCK), team = threadIdx.x / TEAM;
    scale_at = BLOCK_ROWS == 1 ? (blockIdx.x * SEGMENTS + segment) * TEAMS + team : blockIdx.x;
    const int row = scale_at / across * BLOCK_ROWS + (BLOCK_ROWS == 1 ? 0 : segment * TEAMS + team);
    const int column = scale_at % across * BLOCK + threadIdx.x % TEAM * WIDTH;
    at = i64(row) * columns + column;
    count = row < rows ? columns - column : 0;
#pragma unroll
    for (int i = 0; i < WIDTH; i += ALIGNED ? PER_CHUNK<ELEMENT> : 1) {
      if (i >= count) continue;
      if constexpr (ALIGNED)
        unpack<ELEMENT>(values + i, load_streaming(x + at + i));
      else
        values[i] = to_float(x[at + i]);
    }
  }

  KW_INLINE float magnitude(float most) const {
#pragma unroll
    for (const float value : values) most = fmaxf(most, fabsf(value));
    return most;
  }

  KW_INLINE void store(e4m3* q, float scale) const {
    u32 words[2] = {};
#pragma unroll
    for (int i = 0; i < WIDTH; i += 2)
      words[i / 4] |= pack_e4m3(values[i] / scale, values[i + 1] / scale) << i % 4 * 8;
    if (ALIGNED && count > 0) *reinterpret_cast<uint2*>(q + at) = {words[0], words[1]};
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) {
      if (!ALIGNED && i < count) q[at + i].bits = words[i / 4] >> i % 4 * 8;
    }
  }
};

__global__ void __launch_bounds__(THREADS)
    quantize_fp8(const ELEMENT* x, e4m3* q, float* scales, int rows, int columns) {
  let_next_launch_start();
  wait_for_previous_launch();
  Piece pieces[SEGMENTS];
#pragma unroll
  for (int i = 0; i < SEGMENTS; ++i) pieces[i].load(x, i, rows, columns);

  float most = LEAST_MAGNITUDE;
  if constexpr (BLOCK_ROWS > 1) {
#pragma unroll
    for (const Piece& piece : pieces) most = piece.magnitude(most);
    most = block_max<THREADS>(most);
    if (threadIdx.x == 0) scales[blockIdx.x] = most / LARGEST;
  }
#pragma unroll
  for (const Piece& piece : pieces) {
    if constexpr (BLOCK_ROWS == 1) {
      most = warp_max<TEAM>(piece.magnitude(LEAST_MAGNITUDE));
      if (threadIdx.x % TEAM == 0 && piece.count > 0) scales[piece.scale_at] = most / LARGEST;
    }
    piece.store(q, most / LARGEST);
  }
}
