// What comes before and after the gradients of queries, keys and values.
#pragma once
#include <kw/rows.cuh>

#include "../attention/general_rows.cuh"

// A warp for each query.
template <class Result, class Real>
__global__ void __launch_bounds__(128)
    find_deltas(const __grid_constant__ General p, GradientsOf<Result, Real> g) {
  const auto [s, head, query] = own_row(p, p.seq, p.heads);
  if (query >= s.queries) return;
  const i64 at = p.query_at(s, head, query);
  const Real delta = Row<Real>(g.o, at).dot({g.d_o, at});
  if (threadIdx.x % 32 == 0) g.deltas[p.row_at(s, head, query)] = delta;
}

// A block for each head. A sink takes weight from every key, and gives no value back.
template <class Result, class Real>
__global__ void __launch_bounds__(128)
    sink_gradients(const __grid_constant__ General p, GradientsOf<Result, Real> g) {
  const Real sink = p.sinks[blockIdx.x];
  Real sum = 0;
  for (int index = 0; index < p.batch && sink > -infinity(); ++index) {
    const Sequence s = p.sequence(index);
    for (int query = threadIdx.x; query < s.queries; query += 128) {
      const i64 row = p.row_at(s, blockIdx.x, query);
      sum -= exp(sink - g.lse[row]) * g.deltas[row];
    }
  }
  sum = block_sum<128>(sum);
  if (threadIdx.x == 0) g.d_sinks[blockIdx.x] = sum;
}
