// Sums a tile that several blocks computed parts of. Each warp writes its partial sums to L2, meets
// the same warp of the other blocks at a counter, and then finishes its share of the columns. The
// order of the sum is fixed, so results repeat bit for bit. All the parts must be resident at once,
// which a grid of at most one block an SM provides.
#pragma once
#include "problem.cuh"

struct SplitSpace {
  float4* partials;
  u32* counters;  // zero before and after the launch
};

// Returns once all PARTS warps have arrived, with their earlier writes visible.
template <int PARTS>
KW_INLINE void meet(u32* counter) {
  __syncwarp();
  if (threadIdx.x % 32 == 0) {
    asm volatile(
        "{ .reg .pred p; .reg .u32 seen, tries;\n"
        "red.release.gpu.global.add.u32 [%0], 1; mov.u32 tries, 0;\n"
        "AGAIN: ld.acquire.gpu.global.u32 seen, [%0]; setp.ge.u32 p, seen, %1; @p bra DONE;\n"
        "add.u32 tries, tries, 1; setp.lt.u32 p, tries, 0x4000000; @p bra AGAIN; trap;\n"
        "DONE: }" ::"l"(counter),
        "n"(PARTS)
        : "memory");
    // Leaving counts too, and the last to leave wraps the counter to zero.
    atomicInc(counter, 2 * PARTS - 1);
  }
  __syncwarp();
}

// `sums` are ROW_TILES strips of 16 rows, 64 apart, from (row, column). `slot` numbers the warp's
// tile.
template <int PARTS, int ROW_TILES, int COUNT>
KW_INLINE void finish_split(float (&sums)[ROW_TILES][COUNT], const SplitSpace& space, int slot,
                            int part, const Epilogue& epilogue, int row, int column) {
  constexpr int PER_STRIP = COUNT / 4, FRAGMENTS = ROW_TILES * PER_STRIP,
                SHARE = ceil_div(FRAGMENTS, PARTS);
  float4* const partials = space.partials + i64(slot) * PARTS * FRAGMENTS * 32 + threadIdx.x % 32;
  const bool has_rows = row + int(threadIdx.x % 32 / 4) < epilogue.m;
  if (has_rows) {
#pragma unroll
    for (int i = 0; i < FRAGMENTS; ++i) {
      const float* own = sums[i / PER_STRIP] + i % PER_STRIP * 4;
      __stcg(partials + (part * FRAGMENTS + i) * 32, float4{own[0], own[1], own[2], own[3]});
    }
  }
  meet<PARTS>(space.counters + slot);
  if (!has_rows) return;

  // Every load is issued before the first sum, so that their latencies overlap.
  float4 loaded[SHARE][PARTS];
#pragma unroll
  for (int i = 0; i < SHARE * PARTS; ++i) {
    const int fragment = lesser(part * SHARE + i / PARTS, FRAGMENTS - 1);
    loaded[i / PARTS][i % PARTS] = __ldcg(partials + (i % PARTS * FRAGMENTS + fragment) * 32);
  }
#pragma unroll
  for (int i = 0; i < SHARE; ++i) {
    const int fragment = part * SHARE + i;
    float total[4] = {};
#pragma unroll
    for (const float4& one : loaded[i])
      total[0] += one.x, total[1] += one.y, total[2] += one.z, total[3] += one.w;
    if (fragment < FRAGMENTS)
      epilogue.store_fragments<1>(total, row + fragment / PER_STRIP * 64,
                                  column + fragment % PER_STRIP * 8);
  }
}
