// The float64 reference for shapes too large for the host. Tests hold it against reference.ts.
//   Tile    64 queries x 64 keys; 16 x 16 threads, each with 4 queries
#include "problem.cuh"

constexpr int TILE = 64, SPAN = 16, OWN = TILE / SPAN, DEPTH = 8;

__global__ void __launch_bounds__(SPAN* SPAN) attention_reference(ProblemOf<double, double> p) {
  __shared__ double q_part[DEPTH][TILE + 1], k_part[DEPTH][TILE + 1], weights[TILE][TILE + 1];
  const int tiles = ceil_div(p.seq, TILE), first = blockIdx.x % tiles * TILE;
  const int head = blockIdx.x / tiles % p.heads, batch = blockIdx.x / tiles / p.heads,
            length = p.keys_in(batch);
  const int y = threadIdx.x / SPAN, x = threadIdx.x % SPAN;
  double output[OWN][DIM / SPAN] = {}, top[OWN], sum[OWN] = {};
  for (double& value : top) value = -1e300;

  for (int start = 0; start < p.visible(first + TILE - 1, length); start += TILE) {
    double scores[OWN][OWN] = {};
    for (int d = 0; d < DIM; d += DEPTH) {
      for (int i = threadIdx.x; i < TILE * DEPTH; i += SPAN * SPAN) {
        const int row = i / DEPTH, column = i % DEPTH;
        q_part[column][row] =
            first + row < p.seq
                ? to_float(p.q[p.queries.offset(batch, head, first + row) + d + column])
                : 0;
        k_part[column][row] =
            start + row < length
                ? to_float(p.k[p.keys.offset(batch, head / p.group, start + row) + d + column])
                : 0;
      }
      __syncthreads();
#pragma unroll
      for (int i = 0; i < DEPTH * OWN * OWN; ++i) {
        scores[i / OWN % OWN][i % OWN] += q_part[i / OWN / OWN][y + SPAN * (i / OWN % OWN)] *
                                          k_part[i / OWN / OWN][x + SPAN * (i % OWN)];
      }
      __syncthreads();
    }
#pragma unroll
    for (int i = 0; i < OWN; ++i) {
      const int visible = p.visible(first + y + SPAN * i, length) - start - x;
      double next = top[i];
#pragma unroll
      for (int j = 0; j < OWN; ++j)
        next = SPAN * j < visible ? fmax(next, scores[i][j] * p.scale) : next;
      next = warp_reduce<SPAN>(next, [](double a, double b) { return fmax(a, b); });
      const double correction = exp(top[i] - next);
      top[i] = next;
      sum[i] *= correction;
#pragma unroll
      for (double& value : output[i]) value *= correction;
#pragma unroll
      for (int j = 0; j < OWN; ++j)
        sum[i] += weights[y + SPAN * i][x + SPAN * j] =
            SPAN * j < visible ? exp(scores[i][j] * p.scale - next) : 0;
    }
    __syncthreads();
    for (int key = 0; key < lesser(TILE, length - start); ++key) {
      const Element* v = p.v + p.keys.offset(batch, head / p.group, start + key) + x;
#pragma unroll
      for (int i = 0; i < OWN * DIM / SPAN; ++i)
        output[i % OWN][i / OWN] +=
            weights[y + SPAN * (i % OWN)][key] * to_float(v[i / OWN * SPAN]);
    }
  }
#pragma unroll
  for (int i = 0; i < OWN; ++i) {
    const int query = first + y + SPAN * i;
    const double total = warp_sum<SPAN>(sum[i]);
#pragma unroll
    for (int j = 0; j < DIM / SPAN; ++j) {
      if (query < p.seq)
        p.o[p.queries.offset(batch, head, query) + x + SPAN * j] =
            total == 0 ? 0 : output[i][j] / total;
    }
    if (x == 0) p.store_lse(batch, head, query, top[i] + log(total));
  }
}
