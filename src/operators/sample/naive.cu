// Sampling, the baseline: a block for each row finds each cut-off by bisection, a pass for each
// bit. With Real = double it is also the reference for large shapes.
#include "problem.cuh"

template <class Real>
__global__ void __launch_bounds__(THREADS, 1) sample_naive(Problem p, Real* logp) {
  if (PER_ROW) p = for_own_row(p);
  auto rank = [&](int i) { return rank_of(to_float(p.logits[i64(blockIdx.x) * p.vocab + i]), i); };
  u64 best = 0, least = 0;
  for (int i = threadIdx.x; i < p.vocab; i += THREADS) best = greater(best, rank(i));
  const Real top = fmax(value_of(block_max<THREADS>(best)), LOWEST_FLOAT);
  auto exponent = [&](int i) { return below<Real>(value_of(rank(i)), top) / p.temperature; };
  auto total_from = [&](u64 from, bool counting) {
    Real total = 0;
    for (int i = threadIdx.x; i < p.vocab; i += THREADS)
      total += rank(i) < from ? 0 : counting ? 1 : exp(exponent(i));
    return block_sum<THREADS>(total);
  };
  // The highest rank from which the total still reaches `need`.
  auto cut_off = [&](Real need, bool counting) {
    u64 found = 0;
    for (u64 bit = 1ull << 63; bit; bit /= 2)
      found |= total_from(found | bit, counting) >= need ? bit : 0;
    return found;
  };
  if (p.top_k) least = cut_off(p.top_k, true);
  const Real mass = total_from(least, false);
  if (p.top_p < 1 && mass > 0) least = greater(least, cut_off(p.top_p * mass, false));

  best = rank_of(-infinity(), 0);
  for (int i = threadIdx.x; i < p.vocab; i += THREADS) {
    if (rank(i) >= least && !is_under_min_p(p, exponent(i)))
      best = greater(best, rank_of(exponent(i) + gumbel<Real>(row_key(p), i), i));
  }
  best = block_max<THREADS>(best);
  if (threadIdx.x == 0) p.tokens[blockIdx.x] = index_of(best);
  if (HAS_LOGP) store_logp(p, logp, index_of(best), top);
}
