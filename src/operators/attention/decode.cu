// Attention for a few queries and many keys, bound by reading K and V once.
//   Tile          16 rows x BLOCK_N keys a warp. The rows are the queries of all heads that share a
//                 key head, so grouped heads cost no further reads.
//   Launch        `splits` blocks of WARPS warps for each 16 rows; then, if there are several,
//                 `merge_parts`, a block a row
//   Memory        each warp has its own cp.async ring of STAGES, and never waits for another
//   Options       a window leaves out the blocks before it. Keys that a sequence shares with its
//                 neighbours are left to shared_prefix.cu.
//   Accumulation  f32; the warps' parts, and then the splits', are joined in a fixed order
//   Runs on       sm_80 and later, and the cpu device
#include "parts.cuh"

constexpr int TILE_BYTES = BLOCK_N * ROW_BYTES, RING_BYTES = STAGES * 2 * TILE_BYTES,
              MERGE_THREADS = 256;

struct WarpPart {
  float4 outputs[16][TEAM + 2];  // padded against bank conflicts
  float2 masses[16];
};
static_assert(sizeof(WarpPart) <= RING_BYTES);

__global__ void __launch_bounds__(32 * WARPS)
    attention_decode(const __grid_constant__ Problem p, Parts parts) {
  extern __shared__ __align__(128) u8 shared[];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const SharedAddress q = shared_address(shared), ring = q + 16 * ROW_BYTES + warp * RING_BYTES;
  const u32 rows = p.group * p.seq, row_tiles = ceil_div(rows, 16u), kv_heads = p.heads / p.group,
            unit = blockIdx.x / row_tiles;
  const int first_row = blockIdx.x % row_tiles * 16, split = unit % parts.splits;
  const int kv_head = unit / parts.splits % kv_heads, batch = unit / parts.splits / kv_heads;
  wait_for_previous_launch();
  let_next_launch_start();

  // The split's keys go to its warps in turns, so that the block reads one stream.
  const int length = p.keys_in(batch);
  const int skipped = greater(parts.prefix_of(batch), parts.first_seen(p, 0, length)) / BLOCK_N;
  const int blocks = ceil_div(length, BLOCK_N) - skipped;
  const int begin = (skipped + i64(blocks) * split / parts.splits + warp) * BLOCK_N;
  const int end =
      lesser((skipped + i64(blocks) * (split + 1) / parts.splits) * BLOCK_N, i64(length));
  auto page_of = [&](int start) { return !PAGE || start < end ? parts.page_of(batch, start) : 0; };
  auto copy_block = [&](int stage, int start, int page) {
    if (start < end) {
      const i64 found = parts.key_at(p, page, kv_head, start);
      const bool exists = !PAGE || found >= 0;
      const i64 at = exists ? found : 0;
      copy_tile<BLOCK_N, 32>(ring + 2 * stage * TILE_BYTES, p.k + at, p.keys.row,
                             exists ? end - start : 0, lane);
      copy_tile<BLOCK_N, 32>(ring + (2 * stage + 1) * TILE_BYTES, p.v + at, p.keys.row,
                             exists ? end - start : 0, lane);
    }
    commit_copies();
  };
  for (int i = threadIdx.x; i < 16 * ROW_CHUNKS; i += 32 * WARPS) {
    const u32 row = lesser(u32(first_row + i / ROW_CHUNKS), rows - 1);
    const Element* from =
        p.q + p.queries.offset(batch, kv_head * p.group + row / p.seq, row % p.seq);
    copy_async(q + tile_offset<16>(i / ROW_CHUNKS, i % ROW_CHUNKS), from + i % ROW_CHUNKS * 8);
  }
#pragma unroll
  for (int stage = 0, start = begin; stage < STAGES; ++stage, start += WARPS * BLOCK_N)
    copy_block(stage, start, page_of(start));
  wait_for_copies<STAGES - 1>();
  __syncthreads();

  const int own_row = first_row + lane / 4;
  const int visible[2] = {p.visible(own_row % p.seq, length),
                          p.visible((own_row + 8) % p.seq, length)};
  float output[1][DIM / 2] = {}, scores[1][BLOCK_N / 2];
  Softmax softmax;
  softmax.reset();
  for (int start = begin, stage = 0; start < end;
       start += WARPS * BLOCK_N, stage = stage + 1 == STAGES ? 0 : stage + 1) {
    // The table is read before the wait, which hides its latency.
    const int later = start + STAGES * WARPS * BLOCK_N, page = page_of(later);
    wait_for_copies<STAGES - 1>();
    __syncwarp();
    score<16, BLOCK_N>(scores, q, 0, ring + 2 * stage * TILE_BYTES);
    parts.bend(p, scores[0]);
    mask(scores[0], visible[0] - start, visible[1] - start);
    if (WINDOWED)
      mask_before(scores[0], parts.first_seen(p, own_row % p.seq, length) - start,
                  parts.first_seen(p, (own_row + 8) % p.seq, length) - start);
    if (softmax.weigh(scores[0], parts.scale_log2(p))) softmax.rescale(output[0]);
    accumulate<BLOCK_N>(output, scores, ring + (2 * stage + 1) * TILE_BYTES);
    __syncwarp();
    copy_block(stage, later, page);
  }

  // Each warp's ring is free now, and holds its part for the block to join.
  auto part_of = [&](int other) {
    return reinterpret_cast<WarpPart*>(shared + 16 * ROW_BYTES + other * RING_BYTES);
  };
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const float sum = warp_sum<4>(softmax.sum[row]);
    if (own_row + 8 * row >= rows) continue;
    float2* to = reinterpret_cast<float2*>(part_of(warp)->outputs[lane / 4 + 8 * row]) + lane % 4;
#pragma unroll
    for (int i = 2 * row; i < DIM / 2; i += 4) to[i / 4 * 4] = {output[0][i], output[0][i + 1]};
    if (lane % 4 == 0)
      part_of(warp)->masses[lane / 4 + 8 * row] = {softmax.top(row, parts.scale_log2(p)), sum};
  }
  __syncthreads();
  for (int i = threadIdx.x; i < lesser(16, int(rows) - first_row) * TEAM; i += 32 * WARPS) {
    const int row = i / TEAM, column = i % TEAM;
    const u32 packed_row = first_row + row;
    Joined joined;
#pragma unroll
    for (int other = 0; other < WARPS; ++other)
      joined.add(part_of(other)->outputs[row][column], part_of(other)->masses[row]);
    if (parts.count() == 1) {
      joined.store(p, parts, batch, kv_head * p.group + packed_row / p.seq, packed_row % p.seq,
                   column);
      continue;
    }
    const i64 part =
        ((i64(batch) * kv_heads + kv_head) * rows + packed_row) * parts.count() + split;
    reinterpret_cast<float4*>(parts.outputs)[part * TEAM + column] = joined.output;
    if (column == 0) parts.masses[part] = {joined.top, joined.sum};
  }
}

__global__ void __launch_bounds__(MERGE_THREADS)
    merge_parts(const __grid_constant__ Problem p, Parts parts) {
  __shared__ float4 outputs[MERGE_THREADS];
  __shared__ float2 weights[MERGE_THREADS];
  const int column = threadIdx.x % TEAM;
  const int query = blockIdx.x % p.seq, head = blockIdx.x / p.seq % p.heads,
            batch = blockIdx.x / p.seq / p.heads;
  wait_for_previous_launch();
  let_next_launch_start();

  const int written = parts.prefix_of(batch) ? parts.count() : parts.splits;
  Joined own;
#pragma unroll 4
  for (int i = threadIdx.x / TEAM; i < written; i += MERGE_THREADS / TEAM) {
    const i64 part = i64(blockIdx.x) * parts.count() + i;
    own.add(reinterpret_cast<const float4*>(parts.outputs)[part * TEAM + column],
            parts.masses[part]);
  }
  outputs[threadIdx.x] = own.output, weights[threadIdx.x] = {own.top, own.sum};
  __syncthreads();
  if (threadIdx.x >= TEAM) return;
#pragma unroll
  for (int i = TEAM + column; i < MERGE_THREADS; i += TEAM) own.add(outputs[i], weights[i]);
  own.store(p, parts, batch, head, query, column);
}
