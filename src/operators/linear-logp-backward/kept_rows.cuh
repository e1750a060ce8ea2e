// Moving the tokens that count together, so that the others cost no arithmetic, and back.
//   Launch   one block lists the tokens; the other kernels have a warp for each row
//   Runs on  any GPU, and the cpu device
#pragma once
#include "exponentials.cuh"

// The tokens that count, in order, and how many each chunk has.
struct List {
  int *tokens, *total;
  int *counts, *repeats;  // `repeats` are the counts of the chunks whose logits are made again
  int chunks, chunk_rows;

  KW_INLINE int count_below(int token) const {
    int low = 0;
    for (int high = *total; low < high;) {
      const int middle = (low + high) / 2;
      tokens[middle] < token ? low = middle + 1 : high = middle;
    }
    return low;
  }
};

template <class Batch>
__global__ void __launch_bounds__(1024) list_tokens(Batch batch, int tokens, List list) {
  __shared__ int of_warps[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int total = 0;
  for (int i = threadIdx.x; i - int(threadIdx.x) < tokens; i += 1024) {
    const bool counts = i < tokens && batch.counts(i);
    const u32 lanes = __ballot_sync(~0u, counts);
    __syncthreads();
    if (lane == 0) of_warps[warp] = __popc(lanes);
    __syncthreads();
    const int before = warp_sum(lane < warp ? of_warps[lane] : 0);
    if (counts) list.tokens[total + before + __popc(lanes & ((1u << lane) - 1))] = i;
    total += warp_sum(of_warps[lane]);
  }
  if (threadIdx.x == 0) *list.total = total;
  for (int i = threadIdx.x; i < list.chunks; i += 1024)
    list.counts[i] = lesser(greater(total - i * list.chunk_rows, 0), list.chunk_rows),
    list.repeats[i] = 0;
}

struct Kept {
  const int* tokens;  // one chunk's part of the list
  bf16* states;       // its hidden states
  int hidden;
};

KW_INLINE int own_row() { return blockIdx.x * 4 + threadIdx.x / 32; }

KW_INLINE uint4& eight(const bf16* matrix, i64 row, int width, int column) {
  return *reinterpret_cast<uint4*>(const_cast<bf16*>(matrix) + row * width + column);
}

KW_INLINE uint4 packed(const float (&v)[8], float factor = 1) {
  const auto pair = [&](int i) { return pack2<bf16>(factor * v[i], factor * v[i + 1]); };
  return {pair(0), pair(2), pair(4), pair(6)};
}

__global__ void __launch_bounds__(128) gather_rows(Rows rows, Kept kept, const INDEX* targets,
                                                   const bf16* states, const bf16* weights) {
  const int row = own_row();
  if (row >= *rows.count) {
    // The last tile loads these too.
    for (int column = threadIdx.x % 32 * 8; column < kept.hidden; column += 256)
      eight(kept.states, row, kept.hidden, column) = {};
    return;
  }
  const int token = kept.tokens[row], target = targets[token];
  float chosen = 0;
#pragma unroll 4
  for (int column = threadIdx.x % 32 * 8; column < kept.hidden; column += 256) {
    const uint4 own = eight(states, token, kept.hidden, column);
    float x[8], w[8];
    unpack<bf16>(x, own), unpack<bf16>(w, eight(weights, target, kept.hidden, column));
    eight(kept.states, row, kept.hidden, column) = own;
#pragma unroll
    for (int i = 0; i < 8; ++i) chosen += x[i] * w[i];
  }
  chosen = warp_sum(chosen);
  if (threadIdx.x % 32 == 0) rows.row(row) = {chosen, 0, 0, chosen, 0, target};
}

// Rounds the kept rows' sums, once, into their tokens' rows of dHidden.
__global__ void __launch_bounds__(128)
    scatter_rows(Rows rows, Kept kept, const float* sums, bf16* d_hidden, bool needs_factor) {
  const i64 row = own_row();
  if (row >= *rows.count) return;
  const float factor = needs_factor ? rows.row(row).factor : 1;
#pragma unroll 2
  for (int column = threadIdx.x % 32 * 8; column < kept.hidden; column += 256) {
    const float4* own = reinterpret_cast<const float4*>(sums + row * kept.hidden + column);
    const float4 a = own[0], b = own[1];
    eight(d_hidden, kept.tokens[row], kept.hidden, column) =
        packed({a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}, factor);
  }
}
