// GEMM on Hopper: persistent, warp-specialised, with TMA and wgmma.
//   Tile          BLOCK_M x BLOCK_N x 128 bytes of k
//   Launch        at most one block an SM, in clusters of CLUSTER_M x CLUSTER_N. A producer
//                 warpgroup, and one to three consumers.
//   Memory        a ring of STAGES swizzled stages, multicast within the cluster. 16-bit results
//                 leave by TMA through each warp's staging boxes (STAGED); others from registers.
//   Schedule      whole tiles in L2-friendly bands; then the tiles of a short last wave, each split
//                 SPLIT_K ways along k and summed in a fixed order (split_k.cuh)
//   Orientation   with TRANSPOSED the plan exchanges the operands, so this computes Cᵀ and stores
//                 it transposed. A short m is then padded to 16 columns, and not to 64 rows.
//   Accumulation  f32, from f16, bf16, tf32 or e4m3
//   Runs on       sm_90a. Rows of A and B start on 16 bytes (see repack.cu).
#include <kw/tile_pipeline.cuh>

#include "problem.cuh"
#include "split_k.cuh"

using Pipeline = TilePipeline<In, BLOCK_M, BLOCK_N, STAGES, CLUSTER_M, CLUSTER_N, A_MN, B_MN>;

constexpr int BOX_COLUMNS = BLOCK_N % 64 == 0 ? 64 : BLOCK_N % 32 == 0 ? 32 : 16;
constexpr int WARP_STAGING_BYTES = STAGED ? 4096 : 0;
constexpr int STAGING_BYTES = 4 * Pipeline::CONSUMERS * WARP_STAGING_BYTES;

// Counted in clusters' tiles. Units below `whole` are whole tiles; the rest are parts of split
// ones.
struct Schedule {
  Divisor per_matrix, per_band, band, last_band;  // tiles in each; tile rows in each
  u32 full_bands, whole, units;
  int k_blocks;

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

using WarpStaging = Staging<Out, BOX_COLUMNS, WARP_STAGING_BYTES, TRANSPOSED>;
static_assert(!TRANSPOSED || (STAGED && SPLIT_K == 1 && !HAS_BIAS && !HAS_BETA));

// Finishes a warp's strip of 16 rows, and sends it out box by box.
KW_INLINE void store_staged(WarpStaging& staging, float (&sums)[BLOCK_N / 2],
                            const Epilogue& epilogue, const TensorMap& c, int row, int column,
                            int batch) {
  const int lane = threadIdx.x % 32;
  const Epilogue::Cursor rows[2] = {epilogue.cursor(row + lane / 4, column + lane % 4 * 2),
                                    epilogue.cursor(row + lane / 4 + 8, column + lane % 4 * 2)};
#pragma unroll
  for (int first = 0; first < BLOCK_N; first += BOX_COLUMNS) {
    float values[BOX_COLUMNS / 2];
#pragma unroll
    for (int i = 0; i < BOX_COLUMNS / 2; ++i)
      values[i] = epilogue.finish(sums[first / 2 + i], rows[i / 2 % 2], first + i / 4 * 8 + i % 2);
    staging.store(values, c, TRANSPOSED ? row : column + first, TRANSPOSED ? column + first : row,
                  batch);
  }
}

// `warp` counts the consumers' warps.
KW_INLINE void consume(Pipeline& pipeline, int warp, const TensorMap& c, const Size& size,
                       const Schedule& schedule, const Output& output, const SplitSpace& space) {
  constexpr int ROW_TILES = Pipeline::ROW_TILES;
  const int consumer = warp / 4;
  WarpStaging staging{pipeline.stages + Pipeline::BYTES + warp * WARP_STAGING_BYTES};
  Pipeline::Sums sums = {};
  for (u32 unit = schedule.first_unit(); unit < schedule.units; unit += schedule.unit_step()) {
    const TileWork work = schedule.work(unit);
    const Epilogue epilogue(output, size, work.batch);
    pipeline.consume(sums, consumer, work);

    const int row = work.row + consumer * ROW_TILES * 64 + warp % 4 * 16;
    if (row >= size.m || work.column >= size.n) continue;
    if (schedule.is_split(unit)) {
      const int slot =
          (schedule.split_tile(unit) * Pipeline::BLOCKS + blockIdx.x % Pipeline::BLOCKS) * 4 *
              Pipeline::CONSUMERS +
          warp;
      finish_split<SPLIT_K>(sums, space, slot, schedule.part(unit), epilogue, row, work.column);
      break;  // A split unit is a block's last.
    }
#pragma unroll
    for (int i = 0; i < ROW_TILES; ++i) {
      if constexpr (STAGED)
        store_staged(staging, sums[i], epilogue, c, row + 64 * i, work.column, work.batch);
      else
        epilogue.store_fragments<BLOCK_N / 8>(sums[i], row + 64 * i, work.column);
    }
  }
  if (STAGED) staging.drain();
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
    if (STAGED) prefetch(c);
  }
  TileWork work = schedule.work(schedule.first_unit());
  pipeline.start(warp);

  if (warp < 4) {
    Pipeline::become_producer();
    if (warp < 2 && elect_one()) {
      wait_for_previous_launch();
      for (u32 unit = schedule.first_unit(); unit < schedule.units;
           work = schedule.work(unit += schedule.unit_step())) {
        pipeline.produce(warp, a, b, size.m, size.n, work);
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
