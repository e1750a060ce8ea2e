// FlashAttention on mma.sync.
//   Tile          BLOCK_M queries x BLOCK_N keys; WARP_M queries a warp
//   Launch        one block for each tile of queries of each head, the longest first
//   Memory        one shared tile each of Q, K and V. V loads while Q Kᵀ runs, and the next K while
//                 the weights meet V. Scores never leave the registers.
//   Accumulation  f32, from f16 or bf16
//   Runs on       sm_80 and later, and the cpu device
#include "warp_tiles.cuh"

constexpr int STRIPS = WARP_M / 16, THREADS = 32 * BLOCK_M / WARP_M;

KW_INLINE void store_strip(const Problem& p, const float (&output)[DIM / 2], const Softmax& softmax,
                           int batch, int head, int query) {
  const Softmax::Totals totals = softmax.totals(p.scale * LOG2E);
#pragma unroll
  for (int row = 0; row < 2; ++row, query += 8) {
    if (query >= p.seq) continue;
    u32* to = reinterpret_cast<u32*>(p.o + p.queries.offset(batch, head, query)) + threadIdx.x % 4;
#pragma unroll
    for (int i = 2 * row; i < DIM / 2; i += 4)
      to[i / 4 * 4] =
          pack2<Element>(output[i] * totals.inverse[row], output[i + 1] * totals.inverse[row]);
    if (threadIdx.x % 4 == 0) p.store_lse(batch, head, query, totals.lse[row]);
  }
}

__global__ void __launch_bounds__(THREADS) attention_mma(const __grid_constant__ Problem p) {
  extern __shared__ __align__(128) u8 shared[];
  const SharedAddress q = shared_address(shared), k = q + BLOCK_M * ROW_BYTES,
                      v = k + BLOCK_N * ROW_BYTES;
  const u32 tiles = ceil_div(p.seq, BLOCK_M), heads = p.heads;
  const int first = (tiles - 1 - blockIdx.x % tiles) * BLOCK_M, head = blockIdx.x / tiles % heads,
            batch = blockIdx.x / tiles / heads;
  const int length = p.keys_in(batch), warp_first = threadIdx.x / 32 * WARP_M;
  const int query = first + warp_first + threadIdx.x % 32 / 4;
  const i64 keys = p.keys.offset(batch, head / p.group, 0);
  auto copy_keys = [&](SharedAddress tile, const Element* all, int start) {
    copy_tile<BLOCK_N, THREADS>(tile, all + keys + start * p.keys.row, p.keys.row, length - start,
                                threadIdx.x);
    commit_copies();
  };

  float output[STRIPS][DIM / 2] = {};
  Softmax softmax[STRIPS];
#pragma unroll
  for (Softmax& own : softmax) own.reset();
  // From the diagonal backwards, so that the blocks that need a mask come first.
  int start = greater(p.visible(first + BLOCK_M - 1, length) - 1, 0) / BLOCK_N * BLOCK_N;
  copy_tile<BLOCK_M, THREADS>(q, p.q + p.queries.offset(batch, head, first), p.queries.row,
                              p.seq - first, threadIdx.x);
  copy_keys(k, p.k, start);
  for (; start >= 0; start -= BLOCK_N) {
    wait_for_copies<0>();
    __syncthreads();
    copy_keys(v, p.v, start);
    float scores[STRIPS][BLOCK_N / 2];
    score<BLOCK_M, BLOCK_N>(scores, q, warp_first, k);

    wait_for_copies<0>();
    __syncthreads();
    if (start > 0) copy_keys(k, p.k, start - BLOCK_N);
    if (start + BLOCK_N > p.visible(first, length)) {
#pragma unroll
      for (int i = 0; i < STRIPS; ++i)
        mask(scores[i], p.visible(query + 16 * i, length) - start,
             p.visible(query + 16 * i + 8, length) - start);
    }
    bool moved = false;
#pragma unroll
    for (int i = 0; i < STRIPS; ++i) moved |= softmax[i].weigh(scores[i], p.scale * LOG2E);
    if (moved) {
#pragma unroll
      for (int i = 0; i < STRIPS; ++i) softmax[i].rescale(output[i]);
    }
    accumulate<BLOCK_N>(output, scores, v);
  }
#pragma unroll
  for (int i = 0; i < STRIPS; ++i)
    store_strip(p, output[i], softmax[i], batch, head, query + 16 * i);
}
