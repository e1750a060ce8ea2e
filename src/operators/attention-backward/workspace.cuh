// The kernels before and after the pass over keys. Each has a block of 256 for every STEP queries.
#pragma once
#include <kw/rows.cuh>

#include "passes.cuh"

// The inverse of General::tile.
KW_INLINE u32 step_number(const General& p, const Sequence& s, int head, u32 first) {
  const u32 slots = PACKED ? u32(p.seq) / STEP + p.batch : ceil_div(u32(p.seq), u32(STEP));
  const u32 slot = first / STEP + (PACKED ? u32(s.start) / STEP + s.index : 0);
  return ((PACKED ? 0 : s.index * p.heads) + head + 1) * slots - 1 - slot;
}

__global__ void __launch_bounds__(256)
    take_notes(const __grid_constant__ General p, Gradients g, Workspace space) {
  constexpr int TEAM = DIM / 8;
  const auto [s, head, first] = p.tile<STEP>(blockIdx.x, p.seq, p.heads);
  if (first >= s.queries) return;
#pragma unroll
  for (int pass = 0; pass < STEP * TEAM / 256; ++pass) {
    const int row = (256 * pass + threadIdx.x) / TEAM, query = lesser(first + row, s.queries - 1);
    const i64 at = p.query_at(s, head, query) + threadIdx.x % TEAM * 8;
    float o[8], d_o[8], delta = 0;
    unpack<Element>(o, load_streaming(g.o + at)), unpack<Element>(d_o, load_streaming(g.d_o + at));
#pragma unroll
    for (int i = 0; i < 8; ++i) delta += o[i] * d_o[i];
    delta = warp_sum<TEAM>(delta);
    if (threadIdx.x % TEAM) continue;
    const bool exists = first + row == query;
    Notes& notes = space.notes[blockIdx.x];
    notes.offsets[row] = exists ? offset_of(g.lse[p.row_at(s, head, query)]) : infinity();
    notes.deltas[row] = exists ? delta : 0;
    if (exists) g.deltas[p.row_at(s, head, query)] = delta;
  }
#pragma unroll
  for (int i = 0; i < (FUSED ? STEP * DIM / 4 : 0); i += 256)
    reinterpret_cast<float4*>(
        space.query_sums)[i64(blockIdx.x) * STEP * DIM / 4 + i + threadIdx.x] = {};
}

// A thread takes what four lanes held: eight columns of two rows.
__global__ void __launch_bounds__(256)
    finish_query_sums(const __grid_constant__ General p, Gradients g, Workspace space) {
  const auto [s, head, first] = p.tile<STEP>(blockIdx.x, p.seq, p.heads);
  const int chunk = threadIdx.x % 8, group = threadIdx.x / 8 % 8, warp = threadIdx.x / 64;
#pragma unroll
  for (int consumer = 0; consumer < CONSUMERS; ++consumer) {
    const int query = first + (DIM == 64 ? 64 * consumer : 0) + 16 * warp + group,
              column = (DIM == 64 ? 0 : 64 * consumer) + 8 * chunk;
    if (query >= s.queries) continue;
    const float4* from = reinterpret_cast<const float4*>(space.query_sums) +
                         i64(blockIdx.x) * STEP * DIM / 4 + (4 * consumer + warp) * 256 +
                         32 * chunk + 4 * group;
    u32 rows[2][4];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float4 sums = from[i];
      rows[0][i] = pack2<Element>(sums.x * p.scale, sums.y * p.scale);
      rows[1][i] = pack2<Element>(sums.z * p.scale, sums.w * p.scale);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (query + 8 * half < s.queries)
        *reinterpret_cast<uint4*>(g.d_q + p.query_at(s, head, query + 8 * half) + column) = {
            rows[half][0], rows[half][1], rows[half][2], rows[half][3]};
    }
  }
}
