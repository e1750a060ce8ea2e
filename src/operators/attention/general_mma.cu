// FlashAttention on mma.sync, for packed and paged sequences and for every option.
//   Tile          64 queries x BLOCK_N keys. Tiles that nothing sees are skipped.
//   Launch        a block of 4 warps for each tile of queries of each head
//   Memory        one shared tile each of Q, K and V, through cp.async. V loads while Q Kᵀ runs.
//   Accumulation  f32, from f16 or bf16
//   Runs on       sm_80 and later, and the cpu device
#include "general_tiles.cuh"

__global__ void __launch_bounds__(THREADS)
    attention_general(const __grid_constant__ General p, OutputsOf<Element, float> out) {
  extern __shared__ __align__(128) u8 shared[];
  const SharedAddress q = shared_address(shared), k = q + OWN * ROW_BYTES,
                      v = k + BLOCK_N * ROW_BYTES;
  const Tile tile = p.tile<OWN>(blockIdx.x, p.seq, p.heads);
  const Sequence& s = tile.sequence;
  if (tile.first >= s.queries) return;
  const Span keys = keys_of(p, tile);
  auto fetch = [&](SharedAddress to, const Element* from, int start) {
    copy_keys<BLOCK_N>(to, from, p, s, tile.head / p.group, start, keys);
    commit_copies();
  };

  float output[1][DIM / 2] = {}, scores[1][BLOCK_N / 2];
  Softmax softmax;
  softmax.reset();
  copy_queries<OWN>(q, p.q, p, s, tile.head, tile.first);
  fetch(k, p.k, keys.begin);
  for (int start = keys.begin; start < keys.end; start += BLOCK_N) {
    wait_for_copies<0>();
    __syncthreads();
    fetch(v, p.v, start);
    score<OWN, BLOCK_N>(scores, q, strip_row(), k);
    wait_for_copies<0>();
    __syncthreads();
    if (start + BLOCK_N < keys.end) fetch(k, p.k, start + BLOCK_N);
#pragma unroll
    for (int i = 0; i < BLOCK_N / 2; ++i)
      scores[0][i] =
          p.score(scores[0][i], s, tile.head, tile.first + row_of(i), start + column_of(i)).value;
    if (softmax.weigh(scores[0], LOG2E)) softmax.rescale(output[0]);
    accumulate<BLOCK_N>(output, scores, v);
  }
  wait_for_copies<0>();

  Softmax::Totals totals = softmax.totals(LOG2E);
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int query = tile.first + row_of(2 * half);
    if (query >= s.queries) continue;
    const float share = p.add_sink(totals.lse[half], tile.head);
    store_row(out.o + p.query_at(s, tile.head, query), output[0], half,
              share * totals.inverse[half]);
    if (out.lse && threadIdx.x % 4 == 0) out.lse[p.row_at(s, tile.head, query)] = totals.lse[half];
  }
}
