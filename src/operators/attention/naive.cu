// Attention with every option, the baseline: a warp for each query walks its keys one by one.
// With doubles it is also the reference for large shapes. It runs on any GPU, and the cpu device.
#include "general_rows.cuh"

template <class Result, class Real>
__global__ void __launch_bounds__(128)
    attention_naive(const __grid_constant__ General p, OutputsOf<Result, Real> out) {
  const auto [s, head, query] = own_row(p, p.seq, p.heads);
  if (query >= s.queries) return;
  const Row<Real> q(p.q, p.query_at(s, head, query));
  Row<Real> output;
  Real top = LOWEST_FLOAT, sum = 0;
  const Span keys = p.keys_seen_by(s, query);
  for (int key = keys.begin; key < keys.end; ++key) {
    const i64 at = p.key_at(s, head / p.group, key);
    const Real score = p.score(q.dot({p.k, at}), s, head, query, key).value;
    const Real next = fmax(top, score), keep = exp(top - next), weight = exp(score - next);
    output.add(weight, {p.v, at}, keep);
    sum = sum * keep + weight, top = next;
  }
  Real lse = top + log(sum);
  const Real share = p.add_sink(lse, head);
  output.store(out.o + p.query_at(s, head, query), sum == 0 ? 0 : share / sum);
  if (out.lse && threadIdx.x % 32 == 0) out.lse[p.row_at(s, head, query)] = lse;
}
