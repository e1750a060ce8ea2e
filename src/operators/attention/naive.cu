// Attention, the baseline: a warp for each query walks the keys one by one.
//   Launch        4 warps a block; a lane holds DIM / 32 of the head
//   Accumulation  f32, with a running maximum
//   Runs on       any GPU, and the cpu device
#include "problem.cuh"

constexpr int PER_LANE = DIM / 32;

__global__ void __launch_bounds__(128) attention_naive(Problem p) {
  const i64 index = i64(blockIdx.x) * 4 + threadIdx.x / 32;
  if (index >= i64(p.batch) * p.heads * p.seq) return;
  const int query = index % p.seq, head = index / p.seq % p.heads, batch = index / p.seq / p.heads;
  const i64 own = p.queries.offset(batch, head, query) + threadIdx.x % 32 * PER_LANE;

  float output[PER_LANE] = {}, top = -infinity(), sum = 0;
  for (int key = 0, visible = p.visible(query, p.keys_in(batch)); key < visible; ++key) {
    const i64 at = p.keys.offset(batch, head / p.group, key) + threadIdx.x % 32 * PER_LANE;
    float score = 0;
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i) score += to_float(p.q[own + i]) * to_float(p.k[at + i]);
    score = warp_sum(score) * p.scale;
    const float next = fmaxf(top, score), correction = expf(top - next),
                weight = expf(score - next);
#pragma unroll
    for (int i = 0; i < PER_LANE; ++i)
      output[i] = output[i] * correction + weight * to_float(p.v[at + i]);
    sum = sum * correction + weight;
    top = next;
  }
#pragma unroll
  for (int i = 0; i < PER_LANE; ++i)
    p.o[own + i] = from_float<Element>(sum == 0 ? 0 : output[i] / sum);
  if (threadIdx.x % 32 == 0) p.store_lse(batch, head, query, top + logf(sum));
}
