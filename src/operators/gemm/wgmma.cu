// GEMM on Hopper: persistent, warp-specialised, with TMA and wgmma.
//   Tile          BLOCK_M x BLOCK_N x 128 bytes of k
//   Launch        at most one block an SM, in clusters of CLUSTER_M x CLUSTER_N. A producer
//                 warpgroup, and one to three consumers.
//   Memory        a ring of STAGES swizzled stages, multicast within the cluster. 16-bit results
//                 leave by TMA (STAGED: see staged_output.cuh); others from registers.
//   Schedule      whole tiles in L2-friendly bands; then the tiles of a short last wave, each split
//                 SPLIT_K ways along k and summed in a fixed order (split_k.cuh)
//   Orientation   with TRANSPOSED the plan exchanges the operands, so this computes Cᵀ and stores
//                 it transposed. Then m is padded to 8 columns, and not to 64 rows.
//   Accumulation  f32, from f16, bf16, tf32 or e4m3
//   Runs on       sm_90a. Rows of A and B start on 16 bytes (see repack.cu).
#include <kw/tile_pipeline.cuh>

#include "block_scales.cuh"
#include "split_k.cuh"
#include "staged_output.cuh"

using Pipeline = TilePipeline<In, BLOCK_M, BLOCK_N, STAGES, CLUSTER_M, CLUSTER_N, A_MN, B_MN>;

constexpr int STAGING_BYTES = 4 * Pipeline::CONSUMERS * WARP_STAGING_BYTES;

// Counted in clusters' tiles. Units below `whole` are whole tiles; the rest are parts of split
// ones.
struct Schedule {
  Divisor per_matrix, per_band, band, last_band;  // tiles in each; tile rows in each
  u32 full_bands, whole, units;
  int k_blocks;
  bool winding;  // every other wave goes back along k, and so starts on what L2 still holds
  bool a_read_once, b_read_once;

  static KW_INLINE u32 first_unit() { return blockIdx.x / Pipeline::BLOCKS; }
  static KW_INLINE u32 unit_step() { return gridDim.x / Pipeline::BLOCKS; }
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

static_assert(!TRANSPOSED || (STAGED && SPLIT_K == 1 && !HAS_BIAS && !HAS_BETA && !BLOCK_SCALED));

// `warp` counts the consumers' warps.
KW_INLINE void consume(Pipeline& pipeline, int warp, const TensorMap& c, const Size& size,
                       const Schedule& schedule, const Output& output, const SplitSpace& space) {
  constexpr int ROW_TILES = Pipeline::ROW_TILES;
  const int consumer = warp / 4;
  StagedOutput<ROW_TILES, TRANSPOSED> staged(pipeline.stages + Pipeline::BYTES, warp, c, output);
  Pipeline::Sums sums = {};
  for (u32 unit = schedule.first_unit(); unit < schedule.units; unit += schedule.unit_step()) {
    const TileWork work = schedule.work(unit);
    const Epilogue epilogue(output, size, work.batch);
    const int top = work.row + consumer * ROW_TILES * 64, row = top + warp % 4 * 16;
    if (top >= size.m || work.column >= size.n) {
      pipeline.pass(work);
      continue;
    }
#if BLOCK_SCALED
    pipeline.consume_promoting(sums, consumer, work,
                               BlockScales<ROW_TILES, 64, BLOCK_N>(output, size, work.batch, row,
                                                                   work.column, work.k_begin));
#else
    pipeline.consume(sums, consumer, work, staged);
#endif
    if (!TRANSPOSED && row >= size.m) continue;
    if (schedule.is_split(unit)) {
      const int slot =
          (schedule.split_tile(unit) * Pipeline::BLOCKS + blockIdx.x % Pipeline::BLOCKS) * 4 *
              Pipeline::CONSUMERS +
          warp;
      staged.flush();
      finish_split<SPLIT_K>(sums, space, slot, schedule.part(unit), epilogue, row, work.column);
      break;  // A split unit is a block's last.
    }
    if constexpr (STAGED) {
      staged.take(sums, epilogue, row, work.column, work.batch);
    } else {
#pragma unroll
      for (int i = 0; i < ROW_TILES; ++i)
        epilogue.store_fragments<BLOCK_N / 8>(sums[i], row + 64 * i, work.column);
    }
  }
  if (STAGED) staged.drain();
}

__global__ void __launch_bounds__(Pipeline::THREADS, 1)
    gemm_wgmma(const __grid_constant__ Size size, const __grid_constant__ Schedule schedule,
               const __grid_constant__ Output output, const __grid_constant__ SplitSpace space,
               const __grid_constant__ OperandMaps a, const __grid_constant__ OperandMaps b,
               const __grid_constant__ TensorMap c) {
  const SharedAddress shared = aligned_dynamic_shared();
  Pipeline pipeline{shared, {shared + Pipeline::BYTES + STAGING_BYTES}};
  const int warp = warp_index();
  if (warp == 1 && elect_one()) {
    prefetch(!B_MN && size.n < BLOCK_N / CLUSTER_M ? b.edge : b.whole);
    prefetch(!A_MN && size.m < BLOCK_M / CLUSTER_N ? a.edge : a.whole);
    if (STAGED && !UNALIGNED) prefetch(c);
  }
  TileWork work = schedule.work(schedule.first_unit());
  pipeline.start(warp);

  if (warp < 4) {
    Pipeline::become_producer();
    if (warp < 2 && elect_one()) {
      wait_for_previous_launch();
      bool backwards = false;
      for (u32 unit = schedule.first_unit(); unit < schedule.units;
           work = schedule.work(unit += schedule.unit_step())) {
        work.backwards = backwards;
        pipeline.produce(warp, a, b, size.m, size.n, work,
                         warp ? schedule.a_read_once : schedule.b_read_once);
        backwards ^= schedule.winding;
      }
      pipeline.finish();
    }
  } else {
    Pipeline::become_consumer();
    wait_for_previous_launch();
    let_next_launch_start();
    consume(pipeline, warp - 4, c, size, schedule, output, space);
  }
}
