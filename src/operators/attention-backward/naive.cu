// Attention's gradients, the baseline: a warp for each query, and then for each key, walks the
// other side. With doubles it is also the reference for large shapes. It runs on any GPU.
#include "deltas.cuh"

template <class Result, class Real>
__global__ void __launch_bounds__(128, 1)
    query_gradients_naive(const __grid_constant__ General p, GradientsOf<Result, Real> g) {
  const auto [s, head, query] = own_row(p, p.seq, p.heads);
  if (query >= s.queries) return;
  const i64 at = p.query_at(s, head, query), row = p.row_at(s, head, query);
  const Row<Real> q(p.q, at), d_o(g.d_o, at);
  Row<Real> d_q;
  const Span keys = p.keys_seen_by(s, query);
  for (int key = keys.begin; key < keys.end; ++key) {
    const i64 other = p.key_at(s, head / p.group, key);
    const Row<Real> k(p.k, other);
    const Slopes<Real> slopes(p.score(q.dot(k), s, head, query, key), g.lse[row],
                              d_o.dot({p.v, other}), g.deltas[row]);
    d_q.add(slopes.d_product, k);
  }
  d_q.store(g.d_q + at);
}

template <class Result, class Real>
__global__ void __launch_bounds__(128, 1)
    key_gradients_naive(const __grid_constant__ General p, GradientsOf<Result, Real> g) {
  const auto [s, kv_head, key] = own_row(p, p.kv_seq, p.heads / p.group);
  if (key >= (PACKED ? s.keys : p.kv_seq)) return;
  const i64 at = p.key_at(s, kv_head, key);
  const Row<Real> k(p.k, at), v(p.v, at);
  Row<Real> d_k, d_v;
  const Span queries = key < s.keys ? p.queries_that_see(s, key) : Span{};
  for (int head = kv_head * p.group; head < (kv_head + 1) * p.group; ++head) {
    for (int query = queries.begin; query < queries.end; ++query) {
      const i64 other = p.query_at(s, head, query), row = p.row_at(s, head, query);
      const Row<Real> q(p.q, other), d_o(g.d_o, other);
      const Slopes<Real> slopes(p.score(q.dot(k), s, head, query, key), g.lse[row], d_o.dot(v),
                                g.deltas[row]);
      d_k.add(slopes.d_product, q), d_v.add(slopes.weight, d_o);
    }
  }
  d_k.store(g.d_k + at), d_v.store(g.d_v + at);
}
