// Which tiles a block of the Hopper GEMM takes. wgmma-schedule.ts is the host's side.
#pragma once
#include <kw/tile_pipeline.cuh>

#include "problem.cuh"

// Counted in clusters' tiles. Units below `whole` are whole tiles; the rest are parts of split
// ones.
struct Schedule {
  static constexpr int BLOCKS = CLUSTER_M * CLUSTER_N;

  Divisor per_matrix, per_band, band, last_band;  // tiles in each; tile rows in each
  u32 full_bands, whole, units;
  int k_blocks;
  bool winding;  // every other wave goes back along k, and so starts on what L2 still holds
  bool a_read_once, b_read_once;

  static KW_INLINE u32 first_unit() { return blockIdx.x / BLOCKS; }
  static KW_INLINE u32 unit_step() { return gridDim.x / BLOCKS; }
  KW_INLINE bool is_split(u32 unit) const { return SPLIT_K > 1 && unit >= whole; }
  KW_INLINE int part(u32 unit) const { return (unit - whole) % SPLIT_K; }
  KW_INLINE int split_tile(u32 unit) const { return (unit - whole) / SPLIT_K; }

  // The order of `tile_at`, without its divisions: they would delay the first load.
  KW_INLINE TileIndex tile(u32 index) const {
    const u32 batch = per_matrix.quotient(index), in_matrix = index - batch * per_matrix.value;
    const u32 bands = per_band.quotient(in_matrix), in_band = in_matrix - bands * per_band.value;
    const Divisor height = bands < full_bands ? band : last_band;
    const u32 column = height.quotient(in_band);
    return {int(bands * band.value + in_band - column * height.value), int(column), int(batch)};
  }

  KW_INLINE TileWork work(u32 unit) const {
    const bool split = is_split(unit);
    const TileIndex tile = this->tile(split ? whole + split_tile(unit) : unit);
    return {int(tile.m * CLUSTER_M + blockIdx.x % CLUSTER_M) * BLOCK_M,
            int(tile.n * CLUSTER_N + blockIdx.x % CLUSTER_N) * BLOCK_N, tile.batch,
            split ? part(unit) * k_blocks / SPLIT_K : 0,
            split ? (part(unit) + 1) * k_blocks / SPLIT_K : k_blocks};
  }
};
