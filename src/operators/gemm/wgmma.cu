// GEMM on Hopper: persistent, warp-specialised, with TMA and wgmma.
//   Tile          BLOCK_M x BLOCK_N x 128 bytes of k
//   Launch        at most one block an SM, in clusters of CLUSTER_M x CLUSTER_N. A producer
//                 warpgroup, and one to three consumers.
//   Memory        a ring of STAGES swizzled stages, multicast within the cluster. The first loads
//                 are asked of L2 at once (first_lines.cuh). Results leave by TMA (STAGED: see
//                 staged_output.cuh), or unaligned f32 ones from registers.
//   Schedule      whole tiles in L2-friendly bands; then the tiles of a short last wave, each split
//                 SPLIT_K ways along k. Parts are summed in a fixed order: within a cluster
//                 (CLUSTER_SUM: cluster_sum.cuh), or through L2 (split_k.cuh). The consumers finish
//                 a tile in turn (staggered.cuh).
//   Orientation   with TRANSPOSED the plan exchanges the operands, so this computes Cᵀ and stores
//                 it transposed. Then m is padded to 8 columns, and not to 64 rows.
//   Accumulation  f32, from f16, bf16, tf32 or e4m3
//   Runs on       sm_90a. Rows of A and B start on 16 bytes (see repack.cu).
#include <kw/staggered.cuh>

#include "block_scales.cuh"
#include "cluster_sum.cuh"
#include "first_lines.cuh"
#include "split_k.cuh"
#include "staged_output.cuh"
#include "wgmma_schedule.cuh"

using Pipeline = TilePipeline<In, BLOCK_M, BLOCK_N, STAGES, CLUSTER_M, CLUSTER_N, A_MN, B_MN>;
using Staged = StagedOutput<Pipeline::ROW_TILES, TRANSPOSED>;
using Sum = ClusterSum<SPLIT_K, 4 * Pipeline::CONSUMERS, TRANSPOSED ? 4 : 1>;

constexpr int STAGING_BYTES = 4 * Pipeline::CONSUMERS * WARP_STAGING_BYTES;
constexpr int CONSUMER_ROWS = 64 * Pipeline::ROW_TILES;
// The k-blocks for which a consumer has the tensor cores to itself. More would stall the next tile.
constexpr int AHEAD = 2, LAST_AHEAD = BLOCK_M == 128 ? 3 : 2;

static_assert(!TRANSPOSED || (STAGED && !HAS_BIAS && !HAS_BETA && !BLOCK_SCALED));
static_assert(CLUSTER_SUM ? Pipeline::BLOCKS == 1 : !TRANSPOSED || SPLIT_K == 1);

// One consumer's rows of a tile. False if it has none.
KW_INLINE bool multiply(Pipeline& pipeline, Pipeline::Sums& sums, int warp, const TileWork& work,
                        bool is_last, const Size& size, const Output& output, Staged& staged) {
  const int consumer = warp / 4, top = work.row + consumer * CONSUMER_ROWS;
  if (top >= size.m || work.column >= size.n) return pipeline.pass(work), false;
#if BLOCK_SCALED
  pipeline.consume_promoting(
      sums, consumer, work,
      BlockScales<Pipeline::ROW_TILES, 64, BLOCK_N>(output, size, work.batch, top + warp % 4 * 16,
                                                    work.column, work.k_begin));
#else
  const int busy = lesser(Pipeline::CONSUMERS, tiles_in(size.m - work.row, CONSUMER_ROWS));
  const int ahead = Pipeline::CONSUMERS == 1 ? 0 : is_last ? LAST_AHEAD : AHEAD;
  pipeline.consume(sums, consumer, work,
                   Staggered<STAGES, Staged>(staged, consumer, work, ahead, busy));
#endif
  return true;
}

// Stores a warp's whole sums: a strip of 16 rows for each of its row tiles, from `row`.
KW_INLINE void store(const Pipeline::Sums& sums, int row, const TileWork& work,
                     const Epilogue& epilogue, Staged& staged) {
  if constexpr (STAGED) {
    staged.take(sums, epilogue, row, work.column, work.batch);
  } else {
#pragma unroll
    for (int i = 0; i < Pipeline::ROW_TILES; ++i)
      epilogue.store_fragments<BLOCK_N / 8>(sums[i], row + 64 * i, work.column);
  }
}

// `warp` counts the consumers' warps.
KW_INLINE void consume(Pipeline& pipeline, int warp, const TensorMap& c, const Size& size,
                       const Schedule& schedule, const Output& output, const SplitSpace& space,
                       const Sum& sum) {
  Staged staged(pipeline.stages + Pipeline::BYTES, warp, c, output);
  Pipeline::Sums sums = {};
  for (u32 unit = schedule.first_unit(); unit < schedule.units; unit += schedule.unit_step()) {
    const TileWork work = schedule.work(unit);
    const Epilogue epilogue(output, size, work.batch);
    const int row = work.row + warp / 4 * CONSUMER_ROWS + warp % 4 * 16;
    const bool is_last = unit + schedule.unit_step() >= schedule.units;
    const bool has_rows = multiply(pipeline, sums, warp, work, is_last, size, output, staged) &&
                          (TRANSPOSED || row < size.m);
    // A split unit is a block's last.
    if constexpr (CLUSTER_SUM) {
      if (sum.gather(sums, warp, has_rows)) store(sums, row, work, epilogue, staged);
      break;
    } else if (has_rows && schedule.is_split(unit)) {
      const int slot =
          (schedule.split_tile(unit) * Pipeline::BLOCKS + blockIdx.x % Pipeline::BLOCKS) * 4 *
              Pipeline::CONSUMERS +
          warp;
      staged.flush();
      finish_split<SPLIT_K>(sums, space, slot, schedule.part(unit), epilogue, row, work.column);
      break;
    } else if (has_rows) {
      store(sums, row, work, epilogue, staged);
    }
  }
  if (STAGED) staged.drain();
}

__global__ void __launch_bounds__(Pipeline::THREADS, 1)
    gemm_wgmma(const __grid_constant__ Size size, const __grid_constant__ Schedule schedule,
               const __grid_constant__ FirstLines a_first,
               const __grid_constant__ FirstLines b_first, const __grid_constant__ Output output,
               const __grid_constant__ SplitSpace space, const __grid_constant__ OperandMaps a,
               const __grid_constant__ OperandMaps b, const __grid_constant__ TensorMap c) {
  const SharedAddress shared = aligned_dynamic_shared();
  const SharedAddress barriers = shared + Pipeline::BYTES + STAGING_BYTES;
  Pipeline pipeline{shared, {barriers}};
  const Sum sum{shared, barriers + Ring<STAGES>::BARRIER_BYTES};
  const int warp = warp_index();
  if (warp == 1 && elect_one()) {
    prefetch(!B_MN && size.n < BLOCK_N / CLUSTER_M ? b.edge : b.whole);
    prefetch(!A_MN && size.m < BLOCK_M / CLUSTER_N ? a.edge : a.whole);
    if (STAGED && !UNALIGNED) prefetch(c);
  }
  if (warp >= 4) {
    constexpr int PARTS = CLUSTER_SUM ? SPLIT_K : 1;
    a_first.prefetch<PARTS>(warp - 4), b_first.prefetch<PARTS>(warp - 4);
    if (BLOCK_SCALED) prefetch_scales(output, size, FirstLines::piece_of(warp - 4));
  }
  TileWork work = schedule.work(schedule.first_unit());
  if (CLUSTER_SUM) sum.start(warp == 2);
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
    if (CLUSTER_SUM) sum.stand_by();
  } else {
    Pipeline::become_consumer();
    wait_for_previous_launch();
    let_next_launch_start();
    consume(pipeline, warp - 4, c, size, schedule, output, space, sum);
  }
}
