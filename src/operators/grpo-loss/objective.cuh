// GRPO's objective for one token, from its log-probability.
#pragma once
#include <kw/rows.cuh>
using namespace kw;

// In the order of NORMALISATIONS in operator.ts.
enum Normalisation { BY_TOKEN, BY_SEQUENCE, BY_CONSTANT };
// What is summed over each sequence.
enum Sum { KEPT, LOSS, DIVERGENCE, CLIPPED, ENTROPY, INVALID, SUMS };

template <class Real>
struct Batch {
  const INDEX* targets;
  const float *old_logp, *ref_logp, *advantages;  // `ref_logp` is null where there is no KL term
  const bool* mask;
  Real *logp, *entropies, *upstream, *sums;
  int sequences, length, vocab, normalisation;
  float clip_low, clip_high, beta, divisor;

  KW_INLINE bool is_invalid(i64 i) const { return u64(targets[i]) >= u64(vocab); }
  KW_INLINE bool counts(i64 i) const { return mask[i] && !is_invalid(i); }
};

// `upstream` is the loss's gradient by the log-probability. Neither is divided by anything yet.
template <class Real>
struct Objective {
  Real loss, upstream, divergence;
  bool clipped;

  KW_INLINE Objective(const Batch<Real>& b, i64 i, Real logp) {
    const Real ratio = exp(logp - b.old_logp[i]), advantage = b.advantages[i],
               low = 1 - Real(b.clip_low), high = 1 + Real(b.clip_high);
    const Real gap = b.ref_logp ? b.ref_logp[i] - logp : 0;
    clipped = advantage < 0 ? ratio < low : advantage > 0 && ratio > high;
    divergence = expm1(gap) - gap;
    upstream = (clipped ? 0 : -advantage * ratio) - b.beta * expm1(gap);
    loss = b.beta * divergence - advantage * (!clipped ? ratio : advantage < 0 ? low : high);
  }
};
